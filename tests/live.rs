//! What the agent does on commands from the full screen.

use serde_json::json;

use crate::mcp::Notes;
use crate::support::*;

fn exchange(project: &Project, screen: &Terminal, prompt: &str) {
    let answer = format!("Answer {}.", project.server.requests().len());
    project.server.script([say(&answer)]);
    screen.enter(prompt);
    screen.expect(&answer);
}

#[test]
fn reload_reads_the_instructions_again_and_is_the_cause_of_the_break() {
    let project = Project::new();
    project.write("AGENTS.md", "Prefer tabs.");
    let screen = project.screen(&[]);
    exchange(&project, &screen, "one");
    project.write("AGENTS.md", "Prefer spaces.");
    exchange(&project, &screen, "two");
    assert_has(&project.server.last().system, "Prefer tabs.");
    screen.enter("/reload");
    exchange(&project, &screen, "three");
    let requests = project.server.requests();
    assert_eq!(requests[2].system, requests[0].system.replace("Prefer tabs.", "Prefer spaces."));
    assert_eq!(project.run(&["inspect", "--json"]).json()["requests"][2]["cache_break"]["cause"], "reload");
}

#[test]
fn a_change_on_the_screen_outlasts_a_resume_unless_the_command_line_names_it() {
    let project = Project::new();
    let mut screen = project.screen(&[]);
    screen.enter("/set code_mode_rubric=true");
    screen.enter("/model anthropic/other");
    exchange(&project, &screen, "one");
    screen.enter("/quit");
    assert_eq!(screen.exit_code(), 0);
    let rubric =
        |flags: &[&str]| project.turn(flags, [say("Done.")]).result()["steering"]["code_mode_rubric"].clone();
    assert_eq!(
        [rubric(&["-c", "go"]), rubric(&["-c", "--set", "code_mode_rubric=false", "go"])],
        [true, false]
    );
    assert_eq!(
        (&*project.server.last().path, &project.server.last().body["model"]),
        ("/v1/messages", &json!("other"))
    );
}

#[test]
fn a_key_that_is_set_on_the_screen_is_sent_but_not_logged() {
    let project = Project::new();
    let screen = project.screen(&[]);
    screen.enter("/set providers.openai-chat.headers.x-api-key=walnut-pecan-77");
    exchange(&project, &screen, "one");
    assert_eq!(project.server.last().headers["x-api-key"], "walnut-pecan-77");
    assert_lacks(&project.read(project.log()), "walnut-pecan-77");
}

#[test]
fn the_status_line_follows_a_change_of_sandbox() {
    let project = Project::new();
    let screen = project.screen(&[]);
    screen.enter("/set sandbox.kind=none");
    screen.expect("sandbox: none");
}

#[test]
fn compact_asks_for_a_summary_with_its_focus() {
    let project = Project::new();
    let screen = project.screen(&[]);
    exchange(&project, &screen, &format!("one {}", "word ".repeat(60)));
    exchange(&project, &screen, "two");
    project.server.script([say("Notes on walnuts.")]);
    screen.enter("/compact the walnuts");
    wait_for("the request for a summary", || project.server.requests().len() == 3);
    assert_has(&project.server.last().messages.last().unwrap().text, "the walnuts");
    exchange(&project, &screen, "three");
    let history = project.server.last().history();
    assert!(
        history.starts_with("[Earlier work") && history.ends_with("Answer 0.\ntwo\nAnswer 1.\nthree"),
        "{history}"
    );
    assert_has(&history, "Notes on walnuts.");
}

#[test]
fn mcp_shows_each_server_and_a_scripts_calls_are_approved_once() {
    let project = Project::new();
    project.configure(&format!(
        "mcp_exposure = 'code'\n[mcp.broken]\ncommand = 'false'\n{}",
        Notes::new(0).stdio()
    ));
    let screen = project.screen(&["--set", "permissions.allow=['bash']"]);
    let sweep =
        r#"for i in 1 2 3 4; do tiller call mcp__notes__record "{\"id\": $i}" & done | grep -c state"#;
    project.server.script([bash(sweep), say("Swept.")]);
    screen.enter("go");
    screen.expect("y once");
    screen.press("a");
    screen.expect("Swept.");
    assert!(project.server.last().results()[0].starts_with("4\n"));
    screen.enter("/mcp");
    for text in [
        "broken: failed, it ended [exit status 1]",
        "notes: ready, 9 tools, ",
        "mcp__notes__odd_name  On the second page.",
    ] {
        screen.expect(text);
    }
}

#[test]
fn a_command_waits_for_the_turn_until_esc_cancels_it() {
    let project = Project::new();
    let screen = project.screen(&[]);
    exchange(&project, &screen, "one");
    project.server.script([Reply { stall_after: Some(0), ..say("Never.") }]);
    screen.enter("two");
    wait_for("the request", || project.server.requests().len() == 2);
    screen.enter("/continue");
    screen.expect("the turn is still running");
    screen.expect("unknown");
    screen.enter("!echo $((6 * 7))nuts");
    screen.expect("waits for the turn to end");
    screen.press("esc");
    screen.expect("cancelled 1 queued command");
    assert_lacks(&screen.text(), "42nuts");
}

#[test]
fn a_reload_replaces_or_withdraws_a_subfolders_instructions() {
    let project = Project::new();
    for folder in ["web", "api"] {
        project.write(format!("{folder}/AGENTS.md"), format!("Use tabs in {folder}."));
        project.write(format!("{folder}/a"), "one");
    }
    project.told(&[], [read("web/a"), read("api/a")]);
    let screen = project.screen(&["-c"]);
    project.write("web/AGENTS.md", "Use spaces in web.");
    std::fs::remove_file(project.dir.join("api/AGENTS.md")).unwrap();
    screen.enter("/reload");
    exchange(&project, &screen, "again");
    let history = project.server.last().history();
    assert_has(&history, "Use spaces in web.");
    assert_has(&history, "The instructions from api/AGENTS.md no longer apply");
}

#[test]
fn a_resumed_session_is_told_once_of_a_new_date_and_a_new_branch() {
    let mut project = Project::new();
    let git = |args: &[&str]| {
        assert!(
            std::process::Command::new("git")
                .args(args)
                .current_dir(&project.dir)
                .status()
                .unwrap()
                .success()
        );
    };
    git(&["init", "-qb", "trunk"]);
    // These two zones are never on the same day.
    project.env.push(("TZ".into(), "AAA+12".into()));
    project.told(&[], []);
    project.told(&["-c"], []);
    assert_lacks(&project.server.last().history(), "is now");
    git(&["checkout", "-qb", "walnut"]);
    project.env.push(("TZ".into(), "AAA-13".into()));
    project.told(&["-c"], []);
    project.told(&["-c"], []);
    let (requests, history) = (project.server.requests(), project.server.last().history());
    assert_eq!(
        ["The git branch is now walnut.", "The date is now 2"].map(|text| history.matches(text).count()),
        [1, 1]
    );
    assert_eq!(requests[3].system, requests[0].system);
}

#[test]
fn a_replaced_key_is_used_after_a_reload() {
    let project = Project::new();
    project.configure(&format!("[providers.deepseek]\nbase_url = '{}'", project.server.url));
    let store =
        |key: &str| std::fs::write(project.config.join("keys.toml"), format!("deepseek = '{key}'")).unwrap();
    store("sk-the-old-key-0123456789");
    let screen = project.screen(&["-m", "deepseek/scripted"]);
    exchange(&project, &screen, "one");
    store("sk-the-new-key-0123456789");
    screen.enter("/reload");
    exchange(&project, &screen, "two");
    assert_eq!(project.server.last().headers["authorization"], "Bearer sk-the-new-key-0123456789");
}

#[test]
fn a_resumed_session_is_told_once_that_its_job_is_gone() {
    let project = Project::new();
    let job = call("bash", json!({ "command": "sleep 60", "background": true }));
    project.server.script([job, Reply { stall_after: Some(0), ..say("Started.") }]);
    let mut killed = project.spawn(&["-p", "--yolo", "go"]);
    wait_for("the job's start", || project.server.requests().len() == 2);
    killed.kill().unwrap();
    killed.wait().unwrap();
    project.told(&["-c"], []);
    project.told(&["-c"], []);
    assert_eq!(project.server.last().history().matches("is no longer running").count(), 1);
}
