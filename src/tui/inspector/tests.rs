//! The side pane, the inspector and the settings screen on one simulated session, with a clock that stands still.

use std::sync::Arc;

use crossterm::event::KeyCode;
use jiff::SignedDuration;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::Inspector;
use crate::accounting::simulation::{LIFETIME_S, Simulation};
use crate::agent::{Delta, Event, State};
use crate::session::{Body, Cause, Change, Notice, UserMessage};
use crate::settings::{Layers, Places};
use crate::tui::calls::CallList;
use crate::tui::meter::SidePane;
use crate::tui::pane::{Ctx, Pane};
use crate::tui::session_view::SessionView;
use crate::tui::settings_screen::SettingsScreen;
use crate::tui::ui::Ui;

/// A large result, a warning that is stripped, and a pause in which the cache expires.
fn session() -> (SessionView, Ui) {
    let mut run = Simulation::default();
    for words in [300, 9000, 40, 1200, 80] {
        run.step(words);
    }
    let Some(Body::ToolResult(result)) = run.log.entries.last().map(|entry| &entry.body) else { panic!() };
    let (measure, call_id) = ("budget_warnings".to_owned(), Some(result.call_id.clone()));
    let warning =
        run.push(Body::Notice(Notice { measure, call_id, text: "[BUDGET: Iteration 5/7.]".into() }));
    run.step(10);
    run.push(Body::User(UserMessage::new("and now the tests")));
    run.rewrite(Cause::of("strip_budget_warnings"), Change::Strip(vec![warning]));
    run.step(500);
    run.pause(LIFETIME_S * 2);
    run.step(20);
    run.step(20);

    let folder = tempfile::tempdir().unwrap();
    let [config, data, cwd] = ["config", "data", "project"].map(|name| folder.path().join(name));
    let flags = ["model=some/model", "max_cost_usd=2.0"].map(|flag| flag.parse().unwrap());
    let layers = Layers::load(Places::at(config, data, cwd), &flags).unwrap();
    let state = State {
        setup_inputs: run.setup_inputs,
        context_window: Some(32_000),
        compact_at: Some(27_000),
        ..State::idle(layers)
    };
    let mut ui = Ui::default();
    ui.now = run.now;
    (SessionView::new(run.log.header, folder.path().join("log"), &run.log.entries, Arc::new(state)), ui)
}

fn drawn(pane: &mut dyn Pane, (width, height): (u16, u16), ctx: &Ctx) -> String {
    let mut buf = Buffer::empty(Rect::new(0, 0, width, height));
    pane.draw(buf.area, &mut buf, ctx);
    text_of(&buf)
}

fn text_of(buf: &Buffer) -> String {
    let Rect { width, height, .. } = buf.area;
    let row = |y| (0..width).map(|x| buf[(x, y)].symbol()).collect::<String>().trim_end().to_owned();
    (0..height).map(row).collect::<Vec<_>>().join("\n")
}

fn press(pane: &mut dyn Pane, keys: &str, ctx: &Ctx) {
    for key in keys.chars() {
        let code = match key {
            '\t' => KeyCode::Tab,
            '\n' => KeyCode::Enter,
            other => KeyCode::Char(other),
        };
        pane.on_key(code.into(), ctx);
    }
}

/// Waits for the replays that the pane has started.
fn settled(pane: &mut dyn Pane, size: (u16, u16), ctx: &Ctx) -> String {
    loop {
        let screen = drawn(pane, size, ctx);
        if !screen.contains("replaying") {
            return screen;
        }
        std::thread::yield_now();
    }
}

#[test]
fn the_side_pane_and_the_folded_meter() {
    let (session, ui) = session();
    let ctx = Ctx { ui: &ui, session: &session };
    let (mut side, mut folded) = (SidePane::new(&ctx), Buffer::empty(Rect::new(0, 0, 78, 2)));
    side.draw_folded(folded.area, &mut folded, &ctx);
    insta::assert_snapshot!([drawn(&mut side, (38, 26), &ctx), text_of(&folded)].join("\n\n"));
}

#[test]
fn the_meter_moves_with_a_stream_and_needs_no_timer_once_the_cache_is_cold() {
    let (session, mut ui) = session();
    let mut side = SidePane::new(&Ctx { ui: &ui, session: &session });
    drawn(&mut side, (40, 12), &Ctx { ui: &ui, session: &session });
    assert!(ui.take_next_frame().is_some());
    side.on_event(&Event::Delta(Delta::Text("word".repeat(3000))), &Ctx { ui: &ui, session: &session });
    ui.now += SignedDuration::from_secs(LIFETIME_S);
    let shown = drawn(&mut side, (40, 12), &Ctx { ui: &ui, session: &session });
    assert!(["output ~3,180", "cache cold"].iter().all(|part| shown.contains(part)), "{shown}");
    assert_eq!(ui.take_next_frame(), None);
}

#[test]
fn the_inspector() {
    let (session, ui) = session();
    let (ctx, mut inspector) = (Ctx { ui: &ui, session: &session }, Inspector::default());
    let screens = [("", (80, 21)), ("j\n", (120, 36)), ("2[", (80, 21)), ("3 j ", (80, 21))];
    let screens = screens.map(|(keys, size)| {
        press(&mut inspector, keys, &ctx);
        settled(&mut inspector, size, &ctx)
    });
    insta::assert_snapshot!(screens.join("\n"));
}

#[test]
fn any_keys_at_any_size() {
    let (session, ui) = session();
    let empty = SessionView::new(session.header.clone(), session.path.clone(), &[], session.state.clone());
    let mut rng = fastrand::Rng::with_seed(5);
    for session in [&session, &empty] {
        let ctx = Ctx { ui: &ui, session };
        let panes: [&mut dyn Pane; 4] = [
            &mut SidePane::new(&ctx),
            &mut CallList::new(&ctx),
            &mut Inspector::default(),
            &mut SettingsScreen::new(&ctx),
        ];
        for pane in panes {
            for round in 0..400 {
                press(
                    pane,
                    &rng.choice("jjkgGhlHL[]123asdbcv \t\n".chars().collect::<Vec<_>>()).unwrap().to_string(),
                    &ctx,
                );
                let size = if round % 2 == 0 {
                    (rng.u16(..12), rng.u16(..6))
                } else {
                    (rng.u16(..150), rng.u16(..40))
                };
                assert!(drawn(pane, size, &ctx).lines().count() <= size.1.into());
            }
        }
    }
}

#[test]
fn only_a_request_that_lost_cache_has_advice_about_its_miss() {
    let (session, ui) = session();
    let ctx = Ctx { ui: &ui, session: &session };
    let requests = session.ledger.requests();
    assert!(requests.iter().any(|request| request.cache_break.is_some() && request.miss().is_none()));
    for (at, request) in requests.iter().enumerate() {
        let mut inspector = Inspector { pinned: Some(at), tab: super::REQUESTS, ..Inspector::default() };
        let screen = drawn(&mut inspector, (100, 30), &ctx);
        assert_eq!(screen.contains("About the miss"), request.miss().is_some(), "{screen}");
    }
}
