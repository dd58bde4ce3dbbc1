//! The set-up screen and the demo.

use std::fs;
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;

use super::{overlay, sent};
use crate::support::{Project, Terminal, assert_has, assert_lacks, wait_for};

const FLIP_SCENE: usize = 2;
const TYPED_KEY: &str = "sk-typed-0123456789";

fn without_a_model() -> (Project, Terminal) {
    let project = Project::new();
    fs::write(project.config.join("config.toml"), "# mine\nfind_local_servers = false\n").unwrap();
    let screen = Terminal::start(&project, &[], (80, 24));
    screen.expect("Gemini");
    (project, screen)
}

#[test]
fn a_provider_is_tested_saved_and_used() {
    let (project, screen) = without_a_model();
    insta::assert_snapshot!("providers", overlay(&screen));
    ["end", "up", "enter", "enter"].iter().for_each(|key| screen.press(key));
    screen.enter(&format!("{}x", project.server.url));
    screen.paste(&format!(" {TYPED_KEY}\r\n"));
    screen.press("enter");
    // The address is wrong, so the test fails, and nothing is stored.
    screen.expect("404");
    assert!(!project.config.join("keys.toml").exists());

    ["up", "backspace", "enter", "enter"].iter().for_each(|key| screen.press(key));
    screen.expect("Choose a model");
    insta::assert_snapshot!("first_models", overlay(&screen));
    screen.enter("scr");
    screen.expect("custom/scripted");
    screen.send("hello");
    sent(&project, &screen);
    assert_eq!(project.server.last().headers["authorization"], format!("Bearer {TYPED_KEY}"));

    let settings = fs::read_to_string(project.config.join("config.toml")).unwrap();
    assert_has(&settings, "# mine");
    assert_lacks(&settings, TYPED_KEY);
    assert_lacks(&screen.raw(), "0123456789");
    assert_eq!(project.config.join("keys.toml").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    project.screen(&[]).expect("custom/scripted");
}

#[test]
fn the_providers_narrow_as_one_types_and_take_a_click() {
    let (_project, screen) = without_a_model();
    screen.send("olla");
    screen.expect_gone("Gemini");
    screen.click("Ollama");
    screen.expect("Address");
}

#[test]
fn a_provider_can_be_added_during_a_session_without_a_test() {
    let project = Project::new();
    let screen = project.screen(&[]);
    screen.enter("/connect");
    ["end", "up", "enter", "enter"].iter().for_each(|key| screen.press(key));
    screen.press("ctrl+s");
    screen.expect("give the server's address");
    insta::assert_snapshot!("form", overlay(&screen));
    screen.send(&project.server.url.replace("http://", ""));
    screen.press("ctrl+s");
    screen.enter("unlisted");
    screen.expect("custom/unlisted · auto");
    screen.send("hello");
    sent(&project, &screen);
    assert_eq!(project.server.last().body["model"], "unlisted");
}

/// Plays these scenes. Where there is no sandbox, the demo's commands ask first.
pub fn play_demo(screen: &Terminal, scenes: Range<usize>) {
    for scene in scenes {
        screen.expect(&format!("Demo {scene}/"));
        screen.expect("SCRIPTED DEMO");
        if scene == FLIP_SCENE {
            screen.press("f2");
            screen.expect("Press Space.");
            screen.press("space");
            screen.expect("Press Esc.");
            screen.press("esc");
            screen.expect("Press Enter.");
            continue;
        }
        screen.press("enter");
        wait_for("the next scene", || {
            if screen.text().contains("y once") {
                screen.press("y");
                screen.expect_gone("y once");
            }
            screen.text().contains(&format!("Demo {}/", scene + 1))
        });
    }
}

#[test]
fn the_demo_goes_through_the_real_tools_and_leaves_nothing() {
    let (project, mut screen) = without_a_model();
    screen.resize(140, 70);
    screen.press("enter");
    play_demo(&screen, 1..4);
    screen.expect("13 calls, ");
    screen.expect("1 call, ");
    play_demo(&screen, 4..7);
    for shown in ["Rubric injected", "Enforcement injected", "pool_size = 16", "1 warning stripped"] {
        screen.expect(shown);
    }
    screen.press("enter");
    screen.expect("Iteration 4/5");
    screen.expect("Demo 7/");
    screen.press("esc");
    screen.expect("› /inspect");
    screen.press("enter");
    screen.expect("Press Esc.");
    screen.press("esc");
    screen.expect("› /quit");
    screen.press("enter");
    screen.expect("Welcome to tiller");
    screen.press("esc");
    assert_eq!(screen.exit_code(), 0);
    assert!([&project.data, &project.dir].iter().all(|folder| folder.read_dir().unwrap().next().is_none()));
}
