//! The layout, the status line, help, keys and themes.

use std::fs;

use super::{PRICED, overlay, sent, settled, small};
use crate::support::{Project, Terminal, assert_has, call, say, wait_for};

#[test]
fn the_empty_screen_folds_its_side_panes_when_narrow() {
    let mut project = Project::new();
    project.configure(&format!("tools = []\n{}", PRICED.replace("context_window = 100000", "")));
    project.env.push(("HOME".to_owned(), project.dir.parent().unwrap().into()));
    for (name, size) in [("narrow", (80, 24)), ("wide", (120, 24)), ("tiny", (30, 6))] {
        let screen = Terminal::start(&project, &["--yolo"], size);
        screen.expect("scripted");
        // The estimates move with the folder's name, and the version with each release.
        let figures = settled(&screen).replace(|c: char| c.is_ascii_digit(), "#");
        insta::assert_snapshot!(name, figures);
    }
}

#[test]
fn at_80_columns_the_meter_is_in_view_and_the_panes_open_on_a_key() {
    let project = Project::new();
    project.server.script([say("Ripe.").billed(731, 0, 10)]);
    let screen = small(&project, &["go"]);
    screen.expect("in 731");
    screen.press("alt+p");
    screen.expect("Tool calls");
}

#[test]
fn a_key_cycles_the_permission_mode() {
    let project = Project::new();
    let screen = project.screen(&[]);
    for mode in ["ask", "plan"] {
        screen.press("shift+tab");
        screen.expect(&format!("scripted · {mode}"));
    }
    project.server.script([call("write", serde_json::json!({"path": "a", "content": ""})), say("Refused.")]);
    screen.enter("write");
    screen.expect("Refused.");
    assert!(!project.has("a"));
    screen.press("shift+tab");
    screen.expect("scripted · auto");
}

#[test]
fn help_lists_keys_as_they_are_bound() {
    let project = Project::new();
    project.configure("keys = { help = ['ctrl+q'], send = ['ctrl+j'], new_line = ['enter'] }");
    let screen = small(&project, &[]);
    screen.expect("Ctrl+Q Help");
    screen.press("ctrl+q");
    screen.expect("Keys and commands");
    insta::assert_snapshot!("help", overlay(&screen));
    screen.send("rewind");
    screen.expect("/rewind");
    screen.press("esc");
    project.server.script([say("Got it.")]);
    screen.send("one\rtwo\n");
    screen.expect("Got it.");
    assert_has(&project.server.last().history(), "one\ntwo");
}

#[test]
fn a_mistake_in_keys_or_theme_is_named_before_the_screen_opens() {
    let mistakes = [
        ("keys.hlep=['f1']", "did you mean `help`?"),
        ("keys.help=['ctl+x']", "\"ctl+x\" is no key"),
        ("theme=dsuk", "choose one of default, dusk"),
    ];
    for (setting, complaint) in mistakes {
        let project = Project::new();
        let mut screen = Terminal::start(&project, &["--set", setting], (200, 10));
        assert_eq!(screen.exit_code(), 2);
        screen.expect(complaint);
    }
}

fn colours(screen: &Terminal) -> Vec<vt100::Color> {
    let state = screen.screen();
    let cells = (0..24).flat_map(|row| (0..80).map(move |column| (row, column)));
    let cells = cells.filter_map(|(row, column)| state.cell(row, column));
    cells
        .flat_map(|cell| [cell.fgcolor(), cell.bgcolor()])
        .filter(|colour| *colour != vt100::Color::Default)
        .collect()
}

#[test]
fn the_default_uses_16_colours_and_no_color_uses_none() {
    let mut project = Project::new();
    let screen = small(&project, &[]);
    let used = colours(&screen);
    assert!(!used.is_empty() && used.iter().all(|colour| matches!(colour, vt100::Color::Idx(0..16))));
    assert!(!screen.raw().contains("38;5;"), "a terminal with 16 colours does not know that sequence");

    project.env.push(("NO_COLOR".to_owned(), "1".into()));
    let screen = small(&project, &[]);
    screen.send("hello");
    sent(&project, &screen);
    assert_eq!(colours(&screen), []);
    assert_eq!(colours(&small(&project, &["demo"])), []);
}

#[test]
fn a_theme_of_ones_own_is_picked_used_and_saved() {
    let project = Project::new();
    fs::create_dir(project.config.join("themes")).unwrap();
    fs::write(project.config.join("themes/own.toml"), "\u{feff}accent = '#010203'\r\n").unwrap();
    let screen = small(&project, &[]);
    screen.enter("/theme");
    screen.expect("Themes");
    insta::assert_snapshot!("themes", overlay(&screen));
    screen.enter("own");
    screen.expect("own (in use)");
    assert!(colours(&screen).contains(&vt100::Color::Rgb(1, 2, 3)));
    assert_has(&fs::read_to_string(project.config.join("config.toml")).unwrap(), "theme = \"own\"");
}

#[test]
fn the_project_the_branch_and_the_sessions_name_stay_in_view_and_in_the_title() {
    let project = Project::new();
    project.write(".git/HEAD", "ref: refs/heads/pecan\n");
    project.server.script([say(&format!("{}Over.", "line\n\n".repeat(40)))]);
    let mut screen = small(&project, &["Shell the \x1b]2;nuts"]);
    screen.expect("Over.");
    screen.expect("project · pecan · Shell the");
    assert_has(&screen.raw(), "\x1b]2;project · pecan · Shell the");
    assert!(!screen.raw().contains("\x1b]2;nuts"));
    project.write(".git/HEAD", "ref: refs/heads/walnut\n");
    screen.send("more");
    sent(&project, &screen);
    screen.expect("project · walnut");
    screen.press("ctrl+d");
    assert_eq!(screen.exit_code(), 0);
    wait_for("the old title", || screen.raw().contains("\x1b[23;2t"));
}

#[test]
fn the_terminals_background_chooses_the_theme_unless_one_is_set() {
    let (light, dark) = ("\x1b]11;rgb:ffff/ffff/dddd\x1b\\", "\x1b]11;rgb:1d/1f/21\x07");
    let (paper, dusk) = (vt100::Color::Rgb(0x0b, 0x6e, 0x85), vt100::Color::Rgb(0x6c, 0xc5, 0xd9));
    let (blue, cyan) = (vt100::Color::Idx(4), vt100::Color::Idx(6));
    let set = &["--set=theme=default"][..];
    for (depth, args, answer, accent) in [
        ("truecolor", &[][..], light, paper),
        ("24bit", &[], dark, dusk),
        ("", &[], light, blue),
        ("truecolor", set, dark, cyan),
    ] {
        let mut project = Project::new();
        project.env.push(("COLORTERM".to_owned(), depth.into()));
        let screen = small(&project, args);
        assert_has(&screen.raw(), "\x1b]11;?");
        screen.send(&format!("a{answer}b"));
        screen.expect("› ab");
        let mark = screen.text().lines().position(|row| row.contains("› ab")).unwrap();
        wait_for("the theme", || screen.screen().cell(mark as u16, 2).unwrap().fgcolor() == accent);
    }
}

#[test]
fn a_chip_flips_its_measure_and_the_model_opens_its_picker() {
    let project = Project::new();
    let screen = project.screen(&[]);
    screen.click("Rubric off");
    screen.expect("Rubric injected");
    screen.send("hello");
    sent(&project, &screen);
    assert_has(
        &project.server.last().system,
        include_str!("../../assets/prompts/code_mode_rubric.md").trim(),
    );
    screen.click("openai-chat/scripted");
    screen.expect("switch and make default");
}
