//! The meter, the inspector, the settings screen and masking, through the real program.

use std::fs;

use serde_json::json;

use crate::mcp::Notes;
use crate::support::read;
use crate::support::*;

const PRICED: &str = r#"[models."openai-chat/scripted"]
context_window = 100000
price = { input = 4.0, output = 20.0, cache_read = 0.4, cache_write = 5.0 }"#;

/// The keys that lead to a setting, by way of the tab that has them all.
fn to_setting(key: &str) -> String {
    format!("5{}", "j".repeat(tiller::internals::TABLE.iter().position(|row| row.key == key).unwrap()))
}

/// A priced project with a large file.
fn orchard() -> Project {
    let project = Project::new();
    project.configure(PRICED);
    project.write("big.txt", "walnut pecan almond\n".repeat(1100));
    project.write("small.txt", "plum\n");
    project
}

/// Says `answer` after the calls, and waits for it.
fn turn(project: &Project, screen: &Terminal, calls: impl IntoIterator<Item = Reply>, answer: &str) {
    project.server.script(calls.into_iter().chain([say(answer)]));
    screen.enter("go");
    screen.expect(answer);
    // The answer shows while it streams, which is before it is billed.
    wait_for("the turn to end", || {
        fs::read_to_string(project.log()).unwrap().trim_end().ends_with(r#""outcome":"done"}"#)
    });
}

#[test]
fn the_meter_equals_the_reported_usage() {
    let project = orchard();
    let screen = project.screen(&["--set", "max_cost_usd=2"]);
    project.server.script([read("small.txt").billed(1000, 0, 50), say("Ripe.").billed(1000, 2000, 50)]);
    screen.enter("go");
    for figure in ["input 4,000", "output 100", "Bill 1.1¢ of $2", "Model output", "warm 4:", "next "] {
        screen.expect(figure);
    }
    screen.resize(80, 24);
    screen.expect("in 4.0k out 100");
    screen.click("1.1¢ of $2");
    screen.expect("of the bill");
}

#[test]
fn the_inspector_shows_a_request_its_body_and_what_changed() {
    let project = orchard();
    project.write("AGENTS.md", "Prefer tabs.");
    let screen = project.screen(&["--set", "code_mode_rubric=true"]);
    turn(&project, &screen, [read("big.txt")], "Nuts.");
    screen.enter("/inspect");
    screen.click("Requests");
    for part in ["Request 2 of 2", "AGENTS.md", "code_mode_rubric", "read big.txt"] {
        screen.expect(part);
    }
    screen.send("j\r");
    screen.expect("walnut pecan almond");
    screen.press("esc");
    screen.send("c");
    screen.expect("What changed in request 2");
    screen.expect("Tool results: read big.txt");
    screen.press("esc");
    screen.press("left");
    screen.expect("Request 1 of 2");
    screen.send("B");
    screen.expect(&project.server.requests()[0].raw[..20]);
    assert_lacks(&screen.text(), KEY);
}

#[test]
fn a_fan_out_is_the_headline_and_its_advice_turns_the_rubric_on() {
    let project = orchard();
    let screen = project.screen(&[]);
    let reads = (0..12).map(|n| {
        project.write(format!("logs/{n}.log"), format!("line {n} walnut pecan\n").repeat(300));
        read(&format!("logs/{n}.log"))
    });
    turn(&project, &screen, reads, "Read.");
    screen.expect("▾ turn 1");
    screen.press("f3");
    screen.expect("mostly from 12 reads in logs/");
    screen.expect("a Rubric: one script, not 12 calls");
    screen.send("a");
    screen.expect("✓ on");
    screen.press("esc");
    turn(&project, &screen, [], "Again.");
    assert_eq!(project.run(&["inspect", "--json"]).json()["measures"]["code_mode_rubric"]["fired"], 1);
}

#[test]
fn marked_results_are_dropped_at_one_stated_price_and_restored() {
    let project = orchard();
    project.write("other.txt", "fig date\n".repeat(900));
    let screen = project.screen(&[]);
    turn(&project, &screen, [read("big.txt"), read("other.txt"), read("small.txt")], "First.");
    let whole = project.server.last().results();
    screen.press("f3");
    screen.send("3 j ");
    screen.expect("d drops 2 results: costs ");
    screen.send("d");
    screen.expect("[masked] read big.txt");
    screen.press("esc");
    turn(&project, &screen, [], "Second.");
    let results = project.server.last().results();
    results[..2].iter().for_each(|result| assert_has(result, "To see it again, read "));
    assert_eq!(results[2], whole[2]);
    screen.expect("masked");

    screen.press("f3");
    screen.send("2");
    screen.expect("After a drop");
    screen.press("left");
    screen.click("[dropped] read big.txt");
    screen.expect("d restores it");
    screen.send("d");
    screen.press("esc");
    turn(&project, &screen, [], "Third.");
    assert_eq!(project.server.last().results()[0], whole[0]);
}

#[test]
fn a_flip_has_a_price_applies_at_once_and_flips_back_exactly() {
    let project = orchard();
    let screen = project.screen(&["--set=keep_cache_on_flip=false"]);
    turn(&project, &screen, [read("big.txt")], "First.");
    screen.press("f2");
    screen.expect("[○ ] Code-mode rubric");
    screen.expect("in lost cache");
    screen.expect("--flag code_mode_rubric");
    screen.press("space");
    screen.expect("free: no cache is lost");
    screen.press("esc");
    turn(&project, &screen, [], "Second.");
    screen.press("f2");
    screen.expect("used 1 time");
    screen.send("   ");
    screen.press("esc");
    turn(&project, &screen, [], "Third.");
    let systems: Vec<_> = project.server.requests().iter().map(|request| request.system.clone()).collect();
    assert!(systems[2].len() > systems[1].len());
    assert_eq!(systems[3], systems[1]);
}

#[test]
fn a_value_is_typed_checked_and_saved_beside_the_comments() {
    let project = Project::new();
    project.write(".tiller/config.toml", "# Ours.\nmax_iterations = 9 # for now\n");
    let screen = project.screen(&[]);
    screen.press("f2");
    screen.send(&to_setting("max_iterations"));
    screen.send("\rx\r");
    screen.expect("number from 1");
    screen.press("backspace");
    screen.send("5\rp");
    wait_for("the project's file", || {
        project.read(".tiller/config.toml") == "# Ours.\nmax_iterations = 95 # for now\n"
    });
    screen.send("g s");
    let own = project.config.join("config.toml");
    wait_for("the user's file", || fs::read_to_string(&own).unwrap().contains("code_mode_rubric = true"));
}

#[test]
fn the_settings_screen_lists_what_was_stripped_and_hides_secrets() {
    let project = Project::new();
    project.configure("[providers.other]\nheaders = { authorization = 'open-sesame' }");
    project.write("a.txt", "plum\n");
    let screen = project.screen(&["-m", "openai-chat/scripted-gpt", "--set", "max_iterations=5"]);
    let calls = [read("a.txt"), read("b.txt"), read("c.txt"), call("glob", json!({ "pattern": "*.txt" }))];
    turn(&project, &screen, calls, "First.");
    turn(&project, &screen, [], "Second.");
    screen.press("f2");
    screen.expect("turn 1 · 1 warning");
    screen.expect("after glob *.txt");
    screen.expect("Iteration 4/5.");
    screen.press("j");
    screen.expect("injected: name contains gpt");
    screen.send(&to_setting("providers"));
    screen.press("v");
    screen.expect("(hidden)");
    assert_lacks(&screen.raw(), "sesame");
}

#[test]
fn masking_follows_its_mode() {
    for (mode, lifetime_s, masked) in
        [("off", 0, false), ("when-cold", 300, false), ("when-cold", 0, true), ("always", 300, true)]
    {
        let project = orchard();
        project.configure(&format!(
            "mask_old_results = '{mode}'\nrepeat_guard = false\n{PRICED}\ncache_lifetime_s = {lifetime_s}"
        ));
        let told = project.told(&[], [read("big.txt")].into_iter().chain((0..4).map(|_| read("small.txt"))));
        assert_eq!(told[0].starts_with("[Result removed"), masked, "{mode} {lifetime_s}");
        assert_has(&told[1], "plum");
        let report = project.run(&["inspect", "--json"]).json();
        let is_blamed = report["requests"][5]["cache_break"]["cause"] == "mask_old_results";
        assert_eq!(is_blamed, masked && lifetime_s > 0);
    }
}

#[test]
fn another_log_opens_alone_or_beside_a_session_and_is_only_read() {
    let project = orchard();
    project.told(&[], [read("big.txt")]);
    let log = project.log().display().to_string();
    let before = fs::read(&log).unwrap();
    let mut alone = Terminal::start(&project, &["inspect", &log, "--browse"], (80, 24));
    alone.expect("mostly from read big.txt");
    alone.send("2jd");
    alone.expect("only being read");
    alone.send("q");
    assert_eq!(alone.exit_code(), 0);

    let screen = project.screen(&[]);
    screen.enter(&format!("/inspect {log}"));
    screen.expect("mostly from read big.txt");
    assert_eq!(fs::read(&log).unwrap(), before);
}

#[test]
fn each_exposure_has_its_cost_and_the_meter_counts_what_scripts_kept_out() {
    let (project, server) = (Project::new(), Notes::new(60));
    project.configure(&format!("{PRICED}\n{}", server.stdio()));
    let screen = project.screen(&["--yolo", "--set", "mcp_exposure=code"]);
    turn(&project, &screen, [bash(r#"tiller call mcp__notes__record '{"id": 1}' | wc -c"#)], "Counted.");
    screen.expect("scripts kept out");
    screen.press("f2");
    screen.send(&to_setting("mcp_exposure"));
    screen.expect("direct: ~");
    screen.expect("code: ~");
    let text = screen.text().replace(',', "");
    let tokens =
        |way: &str| text.split(way).nth(1).unwrap().split(' ').next().unwrap().parse::<u64>().unwrap();
    assert!(tokens("direct: ~") > 10 * tokens("code: ~") && tokens("code: ~") > 0, "{text}");
}
