//! `tiller tools` and `tiller call`.

use super::Notes;
use crate::support::*;
use crate::tools::sandbox::{KINDS, works};

const SWEEP: &str =
    r#"for i in $(seq 12); do tiller call mcp__notes__record "{\"id\": $i}"; done | grep -c state=down"#;

fn project(rules: &str, server: &Notes) -> Project {
    let project = Project::new();
    project.configure(&format!("mcp_exposure = 'code'\npermissions = {{ {rules} }}\n{}", server.stdio()));
    project
}

#[test]
fn a_sweep_keeps_schemas_and_records_out_of_the_context_in_every_sandbox() {
    for kind in KINDS.into_iter().filter(|kind| works(kind)).chain(["none"]) {
        let project = project("allow = ['mcp__notes__*', 'bash']", &Notes::new(60));
        let told = project
            .told(&["--set", &format!("sandbox.kind={kind}")], [bash("tiller tools RECORD"), bash(SWEEP)]);
        assert!(
            told[0].starts_with("mcp__notes__record\nDoes record things.\nParameters: {"),
            "{kind}: {told:?}"
        );
        assert!(told[1].starts_with("3\n"), "{kind}: {told:?}");
        assert!(project.server.requests()[0].raw.len() < 5400);
        assert_lacks(&project.server.last().raw, "padding");
        assert_eq!(project.read(project.log()).matches(r#""type":"script_call""#).count(), 12);
    }
}

#[test]
fn a_script_gets_whole_results_and_a_status() {
    let project = project("", &Notes::new(60));
    let commands = [
        "echo '{}' | tiller call mcp__notes__huge - | wc -l",
        "tiller call mcp__notes__fail",
        "tiller call mcp__notes__record '{broken'",
        "tiller tools nothing-like-this",
        "tiller tools | wc -l",
    ];
    let told = project.told(&["--yolo"], commands.map(bash));
    for (told, expected) in
        told.iter().zip(["50002\n", "no such note\n[exit status 1]", "JSON", "[exit status 1]", "70\n"])
    {
        assert_has(told, expected);
    }
}

#[test]
fn the_screen_shows_a_scripts_calls_under_it() {
    let project = project("", &Notes::new(0));
    project.server.script([bash(SWEEP), say("Swept.")]);
    let screen = project.screen(&["--yolo", "go"]);
    for shown in ["Swept.", "its script made 12 tool calls", "  ✓ notes__"] {
        screen.expect(shown);
    }
    ["ctrl+t", "home", "down", "down", "down", "enter"].into_iter().for_each(|key| screen.press(key));
    screen.expect("kept out of the context");
    screen.expect("id: 2");
}

#[test]
fn calls_run_side_by_side() {
    let told = project("", &Notes::new(0))
        .told(&["--yolo"], [bash("tiller call mcp__notes__meet & tiller call mcp__notes__meet; wait")]);
    assert_eq!(told[0].matches("met").count(), 2);
}

#[test]
fn a_script_has_no_more_rights_than_the_model() {
    let server = Notes::new(0);
    let unasked = project("allow = ['bash']", &server).turn(&["go"], [bash(SWEEP), say("Done.")]);
    assert_eq!(unasked.err.matches("refused mcp__notes__record").count(), 1, "{}", unasked.err);
    assert_has(
        &project("deny = ['mcp__notes__record']", &server).told(&["--yolo"], [bash(SWEEP)])[0],
        "denies",
    );
    assert_eq!(server.heard("tools/call"), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn only_the_agents_own_commands_can_use_the_channel() {
    let server = Notes::new(0);
    let mut project = project("", &server);
    assert_eq!(project.run(&["call", "mcp__notes__record"]).code, Some(2));
    let leak = "TILLER_TOKEN=guess tiller call mcp__notes__fail; echo $TILLER_SOCKET $TILLER_TOKEN > leak; echo $$ > pid";
    project
        .server
        .script([bash(&format!("{leak}; while [ ! -e tried ]; do sleep 0.01; done")), say("Done.")]);
    let mut tiller = project.spawn(&["-p", "--yolo", "go"]);
    project.pid_in("pid");
    let leaked = project.read("leak");
    project.env.extend(
        ["TILLER_SOCKET", "TILLER_TOKEN"]
            .map(str::to_owned)
            .into_iter()
            .zip(leaked.split_whitespace().map(Into::into)),
    );
    let outsider = project.run(&["call", "mcp__notes__fail"]);
    project.write("tried", "");
    assert!(tiller.wait().unwrap().success());
    assert_has(&outsider.err, "own commands");
    assert_has(&project.server.last().results()[0], "own commands");
    assert_eq!(server.heard("tools/call"), 0);
}

#[test]
fn a_scripts_call_is_logged_before_it_runs() {
    let project = project("", &Notes::new(0));
    project.told(&["--yolo"], [bash("tiller call mcp__notes__record '{\"id\": 1}'")]);
    let log = project.read(project.log());
    assert!(log.find(r#""action":"script_call""#).unwrap() < log.find(r#""type":"script_call""#).unwrap());
}

#[test]
fn a_question_whose_command_has_ended_frees_the_way_for_the_next() {
    let server = Notes::new(0);
    let project = project("allow = ['bash'], ask = ['edit(later)']", &server);
    project.server.script([
        bash("tiller call mcp__notes__record > told 2>&1 & until [ -e leave ]; do sleep 0.01; done"),
        call("write", serde_json::json!({ "path": "later", "content": "x" })),
    ]);
    let screen = project.screen(&["go"]);
    screen.expect("Allow mcp__notes__record?");
    project.write("leave", "");
    screen.expect("Make this change?");
    wait_for("the script to hear", || project.read("told").contains("ended before the user answered"));
    assert_eq!(server.heard("tools/call"), 0);
}
