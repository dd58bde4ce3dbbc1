//! Rewrites and what-ifs against a server that caches, and seals reasoning, as the makers do.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::inspect::inspect;
use crate::support::*;

pub const CLAUDE: &str = "anthropic/claude-sonnet-5-5";
pub const GPT: &str = "openai-responses/gpt-6.2-sol";
pub const MINUTE: Duration = Duration::from_mins(1);

pub fn project(model: &str, settings: &str) -> Project {
    let project = Project::new();
    project.configure(settings);
    let config = project.config.join("config.toml");
    project.write(&config, project.read(&config).replace("openai-chat/scripted", model));
    project.server.simulate(Cache::default());
    project.write("AGENTS.md", "Keep every function short and plain.\n".repeat(200));
    for page in 0..30 {
        project.write(format!("page-{page}"), format!("walnut {page} pecan almond hazel\n").repeat(150));
    }
    project
}

pub fn thinks_and_reads(pages: impl IntoIterator<Item = usize>) -> Vec<Reply> {
    let step = |page| Reply { reasoning: format!("thought-{page}."), ..read(&format!("page-{page}")) };
    pages.into_iter().map(step).chain([say("Done.")]).collect()
}

fn thoughts(request: &Request) -> Vec<usize> {
    (0..30).filter(|page| request.raw.contains(&format!("thought-{page}."))).collect()
}

/// As if all so far had happened this much earlier.
pub fn pause(project: &Project, time: Duration) {
    let earlier = |line: &str| {
        let mut entry: Value = serde_json::from_str(line).unwrap();
        if let Some(then) = entry.get_mut("time") {
            *then = (then.as_str().unwrap().parse::<Timestamp>().unwrap() - time).to_string().into();
        }
        format!("{entry}\n")
    };
    let log = project.log();
    project.write(&log, String::from_iter(project.read(&log).lines().map(earlier)));
    project.server.skip(time);
}

fn input(project: &Project, request: usize) -> Usage {
    project.server.charged()[request].1
}

/// Warnings come after steps 21 to 29 of 30, which is too far back for the last mark to look.
const WARNED: &str = "max_iterations = 30\nrepeat_guard = false";

#[test]
fn stripping_warnings_keeps_the_reasoning_and_the_cache_before_the_first() {
    for model in [CLAUDE, GPT, "openai-chat/claude-sonnet-5-5"] {
        let project = project(model, WARNED);
        project.turn(&["go"], thinks_and_reads(0..29));
        project.turn(&["-c", "more"], [say("Done.")]);
        assert_lacks(&project.server.last().raw, "Steps left");
        assert!(input(&project, 30).cache_read >= input(&project, 20).input(), "{model}");
        if !model.starts_with("openai-chat") {
            assert_eq!(thoughts(&project.server.last()), Vec::from_iter(0..21), "{model}");
        }
    }
}

#[test]
fn the_prefix_before_the_warnings_is_kept_alive_however_long_they_last() {
    let project = std::sync::Arc::new(project(CLAUDE, WARNED));
    for reply in thinks_and_reads(0..29) {
        let running = std::sync::Arc::downgrade(&project);
        project.server.then(move |_| {
            running.upgrade().unwrap().server.skip(2 * MINUTE);
            reply.clone()
        });
    }
    project.turn(&["go"], []);
    project.turn(&["-c", "more"], [say("Done.")]);
    assert!(input(&project, 30).cache_read > input(&project, 20).input());
}

#[test]
fn on_a_cold_cache_all_earlier_reasoning_goes() {
    let project = project(CLAUDE, "max_iterations = 5");
    project.turn(&["go"], thinks_and_reads(0..4));
    pause(&project, 6 * MINUTE);
    project.turn(&["-c", "more"], [say("Done.")]);
    assert_eq!(thoughts(&project.server.last()), [0; 0]);
}

#[test]
fn reasoning_that_an_earlier_release_dropped_stays_dropped() {
    let project = project(CLAUDE, "max_iterations = 5");
    project.turn(&["go"], thinks_and_reads(0..4));
    project.turn(&["-c", "more"], [say("Done.")]);
    assert_eq!(thoughts(&project.server.last()), [0, 1, 2, 3]);
    project.write(project.log(), project.read(project.log()).replace(r#","voids":"later""#, ""));
    project.turn(&["-c", "more"], thinks_and_reads([9]));
    assert_eq!(thoughts(&project.server.last()), [9]);
}

#[test]
fn whatever_changes_a_body_is_logged_with_the_request() {
    let project = project(CLAUDE, "");
    let own = |field: &str| format!("--set=models.'{CLAUDE}'.{field}");
    project.turn(&["go"], thinks_and_reads([0]));
    for (change, shown) in [
        ("--set=long_cache=true".to_owned(), r#""ttl":"1h""#),
        (own("max_output_tokens=4321"), r#""max_tokens":4321"#),
        (own("body.top_k=7"), r#""top_k":7"#),
    ] {
        project.turn(&[&change, "-c", "more"], [say("Done.")]);
        assert_has(&project.server.last().raw, shown);
        let log = project.read(project.log());
        let request = log.lines().rfind(|line| line.contains(r#""type":"request""#)).unwrap();
        assert_has(
            serde_json::from_str::<Value>(request).unwrap()["conditions"]["frame"].as_str().unwrap(),
            shown,
        );
    }
    assert_eq!(project.read(project.log()).matches(r#""conditions""#).count(), 4);
}

/// Three turns, with pauses that outlast a short cache. The first ends with budget warnings.
fn paused_session(model: &str, change: &str) -> Project {
    let project = project(model, "max_iterations = 12");
    let steps = std::sync::Mutex::new([0..10, 10..18, 18..26].into_iter().flat_map(thinks_and_reads));
    project.server.otherwise(move |request| {
        if request.messages.last().unwrap().text.contains("Write a summary") {
            // As long as a replay supposes.
            return Reply { piece: 4096, ..say(&"far ".repeat(2000)) };
        }
        steps.lock().unwrap().next().unwrap()
    });
    project.turn(&["--set", change, "go"], []);
    for minutes in [1, 40] {
        pause(&project, minutes * MINUTE);
        project.turn(&["--set", change, "-c", "more"], []);
    }
    project
}

fn usd(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn a_what_if_is_what_the_same_script_costs_when_run_so() {
    const USUAL: &str = "max_iterations=12";
    let claude =
        ["long_cache=true", "mask_old_results=always", "compact_at=20000", "model=anthropic/claude-opus-5"];
    let gpt = ["mask_old_results=always", "strip_budget_warnings=false"];
    for (model, changes) in [(CLAUDE, &claude[..]), (GPT, &gpt)] {
        let usual = paused_session(model, USUAL);
        for change in changes {
            let changed = paused_session(model, change);
            let back = match change.split_once('=').unwrap().0 {
                "long_cache" => "long_cache=false",
                "mask_old_results" => "mask_old_results=when-cold",
                "compact_at" => "compact_at=auto",
                "strip_budget_warnings" => "strip_budget_warnings=true",
                _ => &format!("model={model}"),
            };
            let there = inspect(&usual, &["--what-if", change]);
            let here = inspect(&changed, &["--what-if", back]);
            for (from, to) in [(&there, &here), (&here, &there)] {
                let guess = usd(&from["what_if"]["cost_usd"]) - usd(&from["what_if"]["allowance_usd"]);
                let (was, real) = (usd(&from["cost_usd"]), usd(&to["cost_usd"]));
                let what = &from["what_if"]["settings"];
                let is_close = (guess - real).abs() < (0.03 * real).min(0.2 * (real - was).abs());
                assert!(is_close, "{model} {what}: from {was} to {real}, not {guess}");
            }
        }
    }
}

#[test]
fn a_what_if_that_changes_nothing_saves_nothing() {
    let project = paused_session(CLAUDE, "compact_at=20000");
    let report = inspect(&project, &[]);
    assert!(project.read(project.log()).contains(r#""compact":"#));
    for change in [
        "compact_at=20000",
        "mask_old_results=when-cold",
        "strip_budget_warnings=true",
        "max_iterations=12",
        "long_cache=false",
        &format!("model={CLAUDE}"),
        // These differ, or may, and have nothing to act on: a headless run cannot ping between turns.
        "compact_at=20001",
        "keep_cache_warm=always",
        "code_mode_rubric=false",
        "repeat_guard=false",
    ] {
        let what_if = &inspect(&project, &["--what-if", change])["what_if"];
        assert_eq!(what_if["usage"], report["usage"], "{change}");
        assert!((usd(&what_if["cost_usd"]) - usd(&report["cost_usd"])).abs() < 1e-9, "{change}");
    }
}

#[test]
fn no_advice_names_a_setting_that_was_on_or_cannot_work() {
    let advised = |change: &str| {
        let report = inspect(&paused_session(CLAUDE, change), &[]);
        let settings =
            report["findings"].as_array().unwrap().iter().filter_map(|one| one["setting"].as_str());
        settings
            .filter(|key| ["long_cache", "keep_cache_warm"].contains(key))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    assert_eq!(advised("mask_old_results=off"), ["long_cache"]);
    assert_eq!(advised("long_cache=true"), [""; 0]);
}
