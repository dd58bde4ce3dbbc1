//! Every screen, at every awkward size, under random keys.

use std::sync::Arc;

use crossterm::event::{Event as Input, KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::*;
use crate::agent::{Activity, Command, State};
use crate::context::SetupInputs;
use crate::session::{Body, Log, UserMessage};
use crate::settings::{Assignment, Layers, Places};
use crate::tools::{Job, Question, QuestionId, Subject};
use crate::tui::app::run_command;
use crate::tui::slash::SlashCommand;

const SIZES: [u16; 11] = [0, 1, 2, 3, 4, 5, 8, 11, 21, 40, 101];

fn busy_app(folder: &std::path::Path, ui: &Ui) -> Stack {
    let places = Places::at(folder.join("config"), folder.join("data"), folder.to_owned());
    let settings = ["model=none/scripted", "find_local_servers=false", "max_cost_usd=0.0"];
    let settings: Vec<Assignment> = settings.iter().map(|setting| setting.parse().unwrap()).collect();
    let layers = Layers::load(places, &settings).unwrap();
    let state = State {
        setup_inputs: SetupInputs::default(),
        sandbox: "none".to_owned(),
        context_window: Some(1000),
        compact_at: Some(800),
        ..State::idle(layers)
    };
    let mut log = Log::new("id".to_owned(), folder.to_owned());
    log.push(ui.now, Body::User(UserMessage::new("日本語 \x1b[2J")));
    let mut app =
        Stack::with_main(SessionView::new(log.header, folder.join("id"), &log.entries, Arc::new(state)), ui);
    let question = Question {
        subagent: None,
        call_id: "1".to_owned(),
        tool: "bash".to_owned(),
        reason: String::new(),
        subject: Subject::Command("ls".to_owned()),
        rules: Vec::new(),
    };
    let events = [
        Event::Activity(Activity::Running { step: 1 }),
        Event::Waiting(vec![UserMessage::new("👩‍💻\n\x07"); 5]),
        Event::Jobs(vec![Job {
            id: 1,
            command: "serve\n\x07".to_owned(),
            output: folder.join("out"),
            servers: Vec::new(),
            failure: None,
        }]),
        Event::Remark(Level::Error, "a long complaint \x1b ".repeat(9)),
        Event::Question { id: QuestionId(1), question },
    ];
    for event in events.iter() {
        app.on_event(event, ui);
    }
    app
}

/// Never Enter, which could write a file or test a provider.
fn random_input(random: &mut fastrand::Rng) -> Input {
    use KeyCode::{Backspace, Char, Delete, Down, End, Home, Left, PageDown, Right, Tab, Up};
    let chord = |c, modifiers| Input::Key(KeyEvent::new(Char(c), modifiers));
    match random.u8(..10) {
        0 => {
            Input::Paste(random.choice(["\t👩‍💻\r\n", "\u{301}\x1b", &"long ".repeat(300)]).unwrap().to_owned())
        }
        1 => chord(random.choice(*b"ajkuwy_").unwrap().into(), KeyModifiers::CONTROL),
        2 => chord(random.choice(*b"bdfp").unwrap().into(), KeyModifiers::ALT),
        3..6 => chord(random.choice(['/', 'e', ' ', '日', '\u{200d}', '!']).unwrap(), KeyModifiers::NONE),
        _ => Input::Key(
            random
                .choice([Backspace, Delete, Down, End, Home, Left, PageDown, Right, Tab, Up])
                .unwrap()
                .into(),
        ),
    }
}

/// The screen once an approval takes keys.
fn settled_screen(app: &mut Stack, (width, height): (u16, u16), ui: &mut Ui) -> String {
    let mut buf = Buffer::empty(Rect::new(0, 0, width, height));
    for _ in 0..2 {
        buf.reset();
        app.draw(buf.area, &mut buf, ui);
        ui.now += jiff::SignedDuration::from_secs(1);
    }
    let rows = buf.content.chunks(width.into()).map(|row| row.iter().map(|cell| cell.symbol()).collect());
    Vec::<String>::from_iter(rows).join("\n")
}

fn ask_instead(app: &mut Stack, command: &str, ui: &Ui) {
    let question = Question {
        subagent: None,
        call_id: "2".to_owned(),
        tool: "bash".to_owned(),
        reason: "Each command needs your approval in this mode, unless it only reads.".to_owned(),
        subject: Subject::Command(command.to_owned()),
        rules: vec![format!("bash({command})")],
    };
    app.on_event(&Event::QuestionClosed(QuestionId(1)), ui);
    app.on_event(&Event::Question { id: QuestionId(2), question }, ui);
}

#[tokio::test]
async fn a_long_command_shows_its_start_also_after_the_screen_shrinks() {
    let (folder, mut ui) = (tempfile::tempdir().unwrap(), Ui::default());
    let mut app = busy_app(folder.path(), &ui);
    ask_instead(&mut app, &format!("start{}", " more".repeat(300)), &ui);
    for size in [80, 40, 30].into_iter().flat_map(|width| (2..30).rev().map(move |height| (width, height))) {
        let text = settled_screen(&mut app, size, &mut ui);
        assert!(text.contains("$ start"), "at {size:?}:\n{text}");
    }
}

#[tokio::test]
async fn always_saves_only_a_rule_that_was_shown() {
    let (folder, mut ui) = (tempfile::tempdir().unwrap(), Ui::default());
    for size in [80, 30].into_iter().flat_map(|width| (2..16).map(move |height| (width, height))) {
        let mut app = busy_app(folder.path(), &ui);
        ask_instead(&mut app, "make", &ui);
        let was_shown = settled_screen(&mut app, size, &mut ui).contains("bash(make)");
        app.on_input(Input::Key(KeyCode::Char('a').into()), &ui);
        let is_answer = |command: &_| matches!(command, LoopCommand::Agent(Command::Answer { .. }));
        assert_eq!(app.loop_commands.iter().any(is_answer), was_shown, "at {size:?}");
        assert_eq!(settled_screen(&mut app, size, &mut ui).contains("Always: bash(make)"), !was_shown);
    }
}

#[tokio::test]
async fn an_approval_keeps_its_keys_in_view_at_any_size() {
    let (folder, mut ui) = (tempfile::tempdir().unwrap(), Ui::default());
    for (width, height) in SIZES[3..].iter().flat_map(|width| (1..16).map(|height| (*width, height))) {
        let mut app = busy_app(folder.path(), &ui);
        let text = settled_screen(&mut app, (width, height), &mut ui);
        let words = Vec::from_iter(text.split_whitespace());
        assert!(words.contains(&"y") && words.contains(&"n"), "at {width}x{height}:\n{text}");
        assert!(width < 5 || height < 2 || words.contains(&"ls"), "at {width}x{height}:\n{text}");
    }
}

#[tokio::test]
async fn every_screen_draws_at_any_size_and_keeps_the_cursor_inside() {
    use SlashCommand::{Connect, Continue, Help, Jobs, Model, Resume, Rewind, Theme};
    let (folder, ui) = (tempfile::tempdir().unwrap(), Ui::default());
    let mut random = fastrand::Rng::with_seed(7);
    for slash in
        [Connect, Continue, Help, Jobs, Model, Resume, Rewind, Theme].map(Some).into_iter().chain([None; 4])
    {
        let mut app = busy_app(folder.path(), &ui);
        app.tell_main(&ui, |_, ctx| slash.map(|slash| run_command(slash, ctx)).unwrap_or_default());
        assert_eq!(app.layers.len(), usize::from(slash.is_some()), "{slash:?}");
        for (width, height) in SIZES.into_iter().flat_map(|width| SIZES.map(|height| (width, height.min(30))))
        {
            app.on_input(random_input(&mut random), &ui);
            let area = Rect::new(0, 0, width, height);
            let mut buf = Buffer::empty(area);
            app.draw(area, &mut buf, &ui);
            assert!(ui.cursor.take().is_none_or(|cursor| area.contains(cursor)), "{slash:?} at {area}");
            assert!(buf.content.iter().all(|cell| !cell.symbol().contains(char::is_control)));
        }
    }
}
