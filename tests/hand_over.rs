//! A cheaper model or effort finishes a turn, against a server that caches and seals reasoning as the makers do.

use serde_json::{Value, json};

use crate::cache::{CLAUDE, GPT, MINUTE, pause, project};
use crate::support::*;

const SONNET: &str = "claude-sonnet-5-5";
const HAIKU: &str = "claude-haiku-5-5";
const TO_HAIKU: &str = "hand_over = { model = 'anthropic/claude-haiku-5-5' }";
const TO_CHEAP: &str = "hand_over = { model = 'openai-chat/cheap' }";
const CHECK: &str = "check = 'cat f; grep -q right f'";

fn thinking(thought: &str, reply: Reply) -> Reply {
    Reply { reasoning: format!("{thought}."), ..reply }
}

/// Six reads and an edit, and then `later` commands and the answer.
fn work(turn: usize, later: usize) -> Vec<Reply> {
    let reads = (0..6).map(|page| read(&format!("page-{}", turn * 6 + page)));
    let first = reads.chain([write(&format!("file-{turn}"), "new")]);
    let rest = (0..later).map(|step| bash(&format!("echo {turn} {step}"))).chain([say("Done.")]);
    let first = first.map(|reply| thinking(&format!("strong-{turn}"), reply));
    first.chain(rest.map(|reply| thinking(&format!("cheap-{turn}"), reply))).collect()
}

fn plain(settings: &str) -> Project {
    let project = Project::new();
    project.configure(settings);
    project
}

fn models(project: &Project) -> Vec<String> {
    project
        .server
        .requests()
        .iter()
        .map(|request| request.body["model"].as_str().unwrap().to_owned())
        .collect()
}

/// Each request has read from the cache all of the last one to its model.
#[track_caller]
fn assert_each_finds_its_cache(project: &Project) {
    let charged = project.server.charged();
    for (at, (request, usage)) in charged.iter().enumerate() {
        let before =
            charged[..at].iter().rfind(|(earlier, _)| earlier.body["model"] == request.body["model"]);
        let cached = before.map_or(0, |(_, usage)| usage.cache_read + usage.cache_write);
        assert_eq!(usage.cache_read, cached, "request {at}");
    }
}

#[track_caller]
fn assert_no_break_is_reported(project: &Project) {
    for request in project.run(&["inspect", "--json"]).json()["requests"].as_array().unwrap() {
        assert_eq!(request.get("cache_break"), Some(&Value::Null), "{request}");
    }
}

#[test]
fn each_model_finds_its_own_cache_and_reasoning_in_the_next_turn() {
    let (haiku, luna) = ("anthropic/claude-haiku-5-5", "openai-responses/gpt-6-luna");
    for (strong, cheap) in [(CLAUDE, haiku), (GPT, luna), (CLAUDE, luna), (GPT, haiku)] {
        let project = project(strong, &format!("hand_over.model = '{cheap}'"));
        // Too many blocks for the last mark to look back over.
        project.turn(&["one"], work(0, 12));
        project.turn(&["-c", "two"], work(1, 1));
        let [strong, cheap] = [strong, cheap].map(|model| model.split_once('/').unwrap().1);
        assert_eq!(models(&project), [&[strong; 7][..], &[cheap; 13], &[strong; 7], &[cheap; 2]].concat());
        assert_each_finds_its_cache(&project);

        let requests = project.server.requests();
        assert_has(&requests[7].results()[0], "walnut 0");
        for (request, own, other) in [(20, "strong-0.", "cheap-0."), (27, "cheap-0.", "strong-0.")] {
            assert_has(&requests[request].raw, own);
            assert_lacks(&requests[request].raw, other);
        }
        assert_eq!(project.run(&["inspect", "--json"]).json()["measures"]["hand_over"]["fired"], 2);
        assert_no_break_is_reported(&project);
    }
}

#[test]
fn an_appended_flip_stays_where_it_is_for_both() {
    let project = project(CLAUDE, TO_HAIKU);
    project.turn(&["one"], work(0, 1));
    project.turn(&["-c", "--set=code_mode_rubric=true", "two"], work(1, 1));
    project.turn(&["-c", "--set=code_mode_rubric=true", "three"], work(2, 1));
    assert_has(&project.server.last().history(), "applies from now on");
    assert_each_finds_its_cache(&project);
}

#[test]
fn a_cheaper_model_whose_cache_is_cold_costs_the_other_nothing() {
    let project = project(GPT, TO_HAIKU);
    project.turn(&["one"], work(0, 1));
    pause(&project, 10 * MINUTE);
    project.turn(&["-c", "two"], work(1, 1));
    project.turn(&["-c", "three"], [say("Done.")]);
    let charged = project.server.charged();
    assert_eq!((charged[16].1.cache_read, charged[18].1.cache_read), (0, charged[15].1.input()));
}

#[test]
fn the_switch_takes_the_providers_cheap_model_unless_a_file_names_one() {
    for (settings, cheap) in [("", HAIKU), (TO_CHEAP, "cheap")] {
        let project = project(CLAUDE, settings);
        project.turn(&["--set=hand_over=true", "one"], [write("f", "new"), say("Done.")]);
        assert_eq!(models(&project), [SONNET, cheap]);
    }
}

#[test]
fn only_an_edit_that_was_made_hands_over() {
    let project = plain(TO_CHEAP);
    let missing = call("edit", json!({ "path": "none", "old_string": "a", "new_string": "b" }));
    project.turn(&["one"], [bash("touch made"), missing, say("Done.")]);
    project.turn(&["--set=permission_mode=plan", "two"], [write("f", "new"), say("A plan.")]);
    assert_eq!(models(&project), ["scripted"; 5]);
}

#[test]
fn the_effort_alone_can_be_lowered() {
    let project = plain("reasoning_effort = 'high'\nhand_over.reasoning_effort = 'low'");
    project.turn(&["one"], [write("f", "new"), bash("true"), say("Done.")]);
    project.turn(&["-c", "two"], [say("Yes.")]);
    let efforts =
        Vec::from_iter(project.server.requests().iter().map(|one| one.body["reasoning_effort"].clone()));
    assert_eq!(efforts, ["high", "low", "low", "high"]);
}

#[test]
fn a_lower_effort_keeps_the_one_cache_where_the_model_takes_it_in_the_history() {
    for model in [CLAUDE, GPT] {
        let project = project(model, "reasoning_effort = 'high'\nhand_over.reasoning_effort = 'low'");
        project.turn(&["one"], work(0, 1));
        project.turn(&["-c", "two"], work(1, 1));
        let lowered =
            |request: usize| project.server.requests()[request].raw.matches(r#""effort":"low""#).count();
        assert_eq!([6, 7, 15, 16].map(lowered), [0, 1, 1, 2], "{model}");
        assert_each_finds_its_cache(&project);
    }
}

#[test]
fn an_escalation_masks_nothing_even_where_it_loses_the_cache() {
    let project = project("openai-chat/scripted", &format!("{CHECK}\nescalate.reasoning_effort = 'high'"));
    project.turn(&["one"], (0..6).map(|page| read(&format!("page-{page}"))).chain([say("Read.")]));
    project.write("f", "wrong");
    let mut script = work(1, 0);
    script.extend([bash("echo right > f"), say("Mended.")]);
    project.turn(&["-c", "two"], script);
    assert_lacks(&project.server.last().raw, "Result removed");
}

#[test]
fn a_failed_check_takes_the_turn_back_without_the_cheaper_models_steps() {
    let project = project(CLAUDE, &format!("{TO_HAIKU}\n{CHECK}"));
    let mut script = work(0, 0);
    script.splice(7.., [write("f", "walnut"), bash("echo a wrong lead > g"), say("All is well.")]);
    script.extend([write("f", "right"), say("Mended.")]);
    project.turn(&["Crack the nut."], script);
    assert_eq!(project.server.requests()[9].results().last().unwrap(), "[exit status 0]");
    assert_eq!(models(&project)[6..], [SONNET, HAIKU, HAIKU, HAIKU, SONNET, SONNET]);
    let back = &project.server.requests()[10];
    for part in ["Crack the nut.", "strong-0.", "Changed in this turn: f, file-0, g", "grep -q right f"] {
        assert_has(&back.raw, part);
    }
    assert_lacks(&back.raw, "a wrong lead");
    assert_lacks(&back.raw, "All is well.");
    assert_each_finds_its_cache(&project);
}

#[test]
fn a_third_model_gets_the_task_and_the_files_of_sub_agents_but_no_step_of_the_turn() {
    let project = plain(&format!("{TO_CHEAP}\n{CHECK}\nescalate.model = 'openai-chat/strong'"));
    project.turn(&["Remember pecans."], [say("Noted.")]);
    let delegation = [call("agent", json!({ "prompt": "Help." })), write("g", "new"), say("Helped.")];
    let script =
        delegation.into_iter().chain([write("f", "walnut"), say("All is well."), write("f", "right")]);
    project.turn(&["-c", "Crack the nut."], script.chain([say("Mended.")]));
    assert_eq!(models(&project), [&["scripted"; 5][..], &["cheap", "strong", "strong"]].concat());
    let escalated = &project.server.requests()[6];
    assert_eq!((escalated.texts(Role::Assistant), escalated.results()), (vec!["Noted.".to_owned()], vec![]));
    assert_has(&escalated.history(), "Crack the nut.");
    assert_has(&escalated.history(), "Changed in this turn: f, g");
}

#[test]
fn a_turn_goes_on_when_the_cheaper_model_cannot() {
    let refused = || Some(Reply::error(404, "no such model"));
    let too_long = || Some(Reply::error(400, "prompt is too long: 9000 tokens > 8000 maximum"));
    let capped = format!("{TO_CHEAP}\nmax_cost_usd = 5");
    for (settings, failure, words) in [
        ("hand_over.model = 'mistral/mistral-small-latest'", None, "MISTRAL_API_KEY"),
        (TO_CHEAP, refused(), "no such model"),
        (TO_CHEAP, too_long(), "too long"),
        (&capped, None, "the price of openai-chat/cheap is unknown"),
    ] {
        let project = project(CLAUDE, settings);
        let script = [write("f", "new")].into_iter().chain(failure).chain([write("g", "new"), say("Done.")]);
        let run = project.turn(&["one"], script);
        assert_eq!(run.err.matches(words).count(), 1, "{}", run.err);
        assert!(models(&project).ends_with(&[SONNET; 2].map(str::to_owned)));
    }
}

#[test]
fn a_smaller_window_gives_the_turn_back_and_compacts_nothing() {
    let project = project(CLAUDE, &format!("{TO_CHEAP}\nmodels.'openai-chat/cheap'.context_window = 9000"));
    let reads = (0..6).map(|page| read(&format!("page-{page}")));
    project.turn(&["one"], [write("f", "new")].into_iter().chain(reads).chain([say("Done.")]));
    project.turn(&["-c", "--set=mask_old_results=off", "two"], [write("g", "new"), say("Done.")]);
    let mut models = models(&project);
    models.dedup();
    assert_eq!(models, [SONNET, "cheap", SONNET]);
    assert_lacks(&project.read(project.log()), "compaction");
}

#[test]
fn what_the_cheaper_model_cannot_take_is_learnt_once_and_leaves_the_other_alone() {
    let project = project(CLAUDE, TO_HAIKU);
    let mut script = work(0, 0);
    script.insert(7, Reply::error(400, "Invalid `signature` in `thinking` block"));
    project.turn(&["one"], script);
    project.turn(&["-c", "two"], [say("Done.")]);
    assert_has(&project.server.last().raw, "strong-0.");
}

#[test]
fn a_session_that_was_killed_during_a_hand_over_resumes_strong_and_warm() {
    let project = project(CLAUDE, TO_HAIKU);
    let mut script = work(0, 0);
    script[7] = bash("echo $$ > pid; sleep 60");
    project.server.script(script);
    let mut tiller = project.spawn(&["-p", "one"]);
    project.pid_in("pid");
    tiller.kill().unwrap();
    tiller.wait().unwrap();
    project.turn(&["-c", "two"], work(1, 0));
    assert_eq!(models(&project)[6..9], [SONNET, HAIKU, SONNET]);
    assert_each_finds_its_cache(&project);
}

#[test]
fn a_project_needs_trust_for_it() {
    let project = plain("");
    project.write(".tiller/config.toml", TO_CHEAP);
    let run = project.turn(&["one"], [write("f", "new"), say("Done.")]);
    assert_has(&run.err, "hand_over");
    assert_eq!(models(&project), ["scripted"; 2]);
}

#[test]
fn the_screen_shows_who_is_at_work_and_the_users_choice_takes_the_turn() {
    let project = project(CLAUDE, TO_HAIKU);
    project.server.script([write("f", "new"), bash("until [ -e go ]; do sleep 0.1; done")]);
    project.server.script([write("g", "new"), say("All done.")]);
    let screen = Terminal::start(&project, &[], (140, 40));
    screen.expect(SONNET);
    screen.enter("one");
    screen.expect("handed over to anthropic/claude-haiku-5-5");
    screen.expect("until [ -e go ]");
    screen.expect("▸ claude-haiku-5-5");
    screen.enter(&format!("/model {CLAUDE}"));
    screen.expect("▸ claude-sonnet-5-5");
    project.write("go", "");
    screen.expect("All done.");
    assert_eq!(models(&project), [SONNET, HAIKU, SONNET, SONNET]);
    assert_each_finds_its_cache(&project);
}

#[test]
fn the_model_that_waits_is_kept_warm_and_the_other_goes_on_from_its_own_cache() {
    let project = project(CLAUDE, &format!("{TO_HAIKU}\nmodels.'{CLAUDE}'.cache_lifetime_s = 8"));
    let mut script = work(0, 0);
    script.truncate(7);
    project.server.script(script.into_iter().chain([bash("until [ -e pinged ]; do sleep 0.1; done")]));
    let sign = project.dir.join("pinged");
    project.server.then(move |_| {
        std::fs::write(&sign, "").unwrap();
        say("")
    });
    project.turn(&["one"], [say("Done.")]);
    assert_eq!(models(&project)[6..], [SONNET, HAIKU, SONNET, HAIKU]);
    let requests = project.server.requests();
    assert_eq!(requests[8].body["messages"], requests[6].body["messages"]);
    assert_each_finds_its_cache(&project);
    assert_no_break_is_reported(&project);
}

#[test]
fn a_what_if_says_what_the_run_with_the_other_setting_costs() {
    let report = |settings: &str, what_if: &str| {
        let project = project(CLAUDE, &format!("{settings}\n{CHECK}"));
        project.write("f", "right");
        project.turn(&["one"], work(0, 12));
        project.turn(&["-c", "two"], work(1, 3));
        pause(&project, 10 * MINUTE);
        let mut failing = work(2, 0);
        failing.splice(7.., [bash("echo wrong > f"), read("page-29"), say("Done.")]);
        project.turn(&["-c", "three"], failing.into_iter().chain([bash("echo right > f"), say("Mended.")]));
        project.run(&["inspect", "--json", "--what-if", what_if]).json()
    };
    let (alone, paired) = (report("", "hand_over=true"), report(TO_HAIKU, "hand_over=false"));
    let usd = |value: &Value| value.as_f64().unwrap();
    assert!(usd(&paired["cost_usd"]) < 0.9 * usd(&alone["cost_usd"]));
    for (from, to) in [(&alone, &paired), (&paired, &alone)] {
        let guess = usd(&from["what_if"]["cost_usd"]) - usd(&from["what_if"]["allowance_usd"]);
        assert!((guess / usd(&to["cost_usd"]) - 1.0).abs() < 0.02, "{guess} for {}", to["cost_usd"]);
    }
}

#[test]
fn it_is_offered_with_its_risk_only_where_the_provider_has_a_far_cheaper_model() {
    for (model, is_offered) in [(CLAUDE, true), ("anthropic/claude-haiku-5-5", false)] {
        let project = project(model, "");
        project.turn(&["one"], work(0, 12));
        let report = project.run(&["inspect"]).out;
        for words in ["quality may fall", "tiller ab --flag hand_over"] {
            assert_eq!(report.contains(words), is_offered, "{report}");
        }
    }
}

#[test]
fn a_what_if_refuses_what_it_cannot_price() {
    let project = project(CLAUDE, "");
    project.turn(&["one"], work(0, 0));
    for (change, words) in [
        ("hand_over.reasoning_effort=low", "tiller ab"),
        ("hand_over.model=openai-chat/cheap", "no price is known"),
    ] {
        assert_has(&project.run(&["inspect", "--what-if", change]).err, words);
    }
}

#[test]
fn an_interrupt_ends_it_until_the_turn_goes_on_and_a_narrow_screen_names_both() {
    let project = project(CLAUDE, TO_HAIKU);
    project.server.script([write("f", "new"), bash("echo $$ > pid; sleep 60"), say("All done.")]);
    let screen = Terminal::start(&project, &[], (80, 24));
    screen.expect(SONNET);
    screen.enter("one");
    project.pid_in("pid");
    screen.expect("▸ haiku-5-5");
    screen.expect("· sonnet-5-5");
    screen.press("esc");
    screen.expect("interrupted");
    screen.enter("/continue");
    screen.expect("All done.");
    screen.expect("▸ sonnet-5-5");
    assert_eq!(models(&project), [SONNET, HAIKU, HAIKU]);
    assert_each_finds_its_cache(&project);
}

#[test]
fn an_experiment_does_not_start_without_a_cheaper_model() {
    let project = plain("");
    for (flag, words) in [
        ("hand_over", "no cheaper model is known"),
        ("hand_over.model=mistral/mistral-small-latest", "MISTRAL_API_KEY"),
    ] {
        assert_has(&project.run(&["ab", "-s", "small", "--flag", flag]).err, words);
    }
    assert!(project.server.requests().is_empty());
}

#[test]
fn the_stronger_model_overwrites_only_what_it_has_seen_itself() {
    let project = plain(&format!("{TO_CHEAP}\n{CHECK}"));
    let strong = [write("own", "one"), write("g", "one")].map(|reply| reply.calls).concat();
    let strong = Reply { calls: strong, ..say("Two files.") };
    project.write("h", "the user's");
    let cheap = [write("g", "cheap"), read("h"), write("f", "wrong"), say("Done.")];
    let again = [write("own", "two"), write("g", "blind"), write("h", "blind"), write("f", "right")];
    project.turn(&["one"], [strong].into_iter().chain(cheap).chain(again).chain([say("Mended.")]));
    assert_eq!(
        ["own", "g", "h", "f"].map(|file| project.read(file)),
        ["two", "cheap", "the user's", "right"]
    );
}

#[test]
fn the_stronger_model_hears_what_the_user_refused_the_cheaper() {
    let rules = "[permissions]\nallow = ['edit', 'bash(cat *)', 'bash(grep *)']";
    let project = plain(&format!("{TO_CHEAP}\n{CHECK}\npermission_mode = 'ask'\n{rules}"));
    let script = [write("f", "wrong"), bash("rm -r data"), say("Done."), write("f", "right"), say("Mended.")];
    project.server.script(script);
    let screen = project.screen(&["one"]);
    screen.expect("Run this command?");
    screen.answer("r");
    screen.enter("that is my only copy");
    screen.expect("Mended.");
    let back = project.server.requests()[3].history();
    assert_has(&back, "said no to `bash rm -r data`: that is my only copy");
    assert_lacks(&back, "Done.");
}

#[test]
fn an_effort_is_offered_and_priced_for_the_model_that_it_will_go_to() {
    let project = project(CLAUDE, TO_HAIKU);
    let mut script = work(0, 0);
    script.insert(7, bash("echo $$ > pid; sleep 60"));
    project.server.script(script);
    let screen = Terminal::start(&project, &["-m", CLAUDE, "one"], (140, 40));
    project.pid_in("pid");
    screen.enter("/effort");
    screen.expect("Effort of claude-sonnet-5-5");
    let text = screen.text();
    let cents = |level: &str| {
        let row = text.lines().find(|row| row.contains(&format!("│   {level} "))).unwrap();
        let price = row.split_once(level).unwrap().1.split('│').next().unwrap().split_whitespace().last();
        price.unwrap().trim_matches(['<', '¢']).parse().unwrap_or(0.0)
    };
    // Only the one loses the stronger model's cache, of about 9,000 tokens.
    assert!(cents("off") > 1.5 && cents("high") < 0.2, "{text}");
}

#[test]
fn the_screens_say_how_to_test_it_and_when_it_cannot_act() {
    let project = project(CLAUDE, "");
    project.turn(&["one"], work(0, 20));
    let screen = Terminal::start(&project, &["-c", "--set=hand_over=false"], (120, 36));
    screen.expect("Done.");
    screen.press("f3");
    screen.expect("Let a cheaper model finish");
    screen.expect("tiller ab --flag hand_over");

    let project = plain(&format!("{TO_CHEAP}\ntools = ['bash']"));
    let screen = project.screen(&[]);
    screen.press("f2");
    screen.expect("Saving");
    screen.press("2");
    screen.expect("no tool for edits");
}
