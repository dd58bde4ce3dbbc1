//! Layers, mistakes and trust.

use std::fs;

use crate::support::*;

fn has_rubric(project: &Project, flags: &[&str]) -> bool {
    project.turn(&[flags, &["go"]].concat(), [say("Done.")]).result()["steering"]["code_mode_rubric"] == true
}

#[test]
fn each_layer_beats_the_one_before() {
    let project = Project::new();
    assert!(!has_rubric(&project, &[]));
    project.configure("code_mode_rubric = true");
    assert!(has_rubric(&project, &[]));
    project.write(".tiller/config.toml", "code_mode_rubric = false");
    assert!(!has_rubric(&project, &[]));
    assert!(has_rubric(&project, &["--set", "code_mode_rubric=false", "--set", "code_mode_rubric=true"]));
}

#[test]
fn a_file_works_however_it_was_saved() {
    let project = Project::new();
    let text = "\u{feff}# café\r\ncode_mode_rubric = true\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16, b"# caf\xe9\ncode_mode_rubric = true"] {
        project.write(".tiller/config.toml", bytes);
        assert!(has_rubric(&project, &[]));
    }
}

#[test]
fn a_mistake_is_named_with_its_line_and_the_nearest_word() {
    let project = Project::new();
    for (line, advice) in [
        ("code_mode_rubrik = true", "did you mean `code_mode_rubric`?"),
        ("permission_mode = \"aks\"", "did you mean `ask`?"),
        ("tool_use_enforcement = \"atuo\"", "did you mean `auto`?"),
        ("code_mode_rubric = \"yes\"", "did you mean `true`"),
        ("code_mode_rubric = ture", "`true`"),
        ("tools = [\"raed\"]", "did you mean `read`?"),
        ("providers.x.base_ulr = \"a\"", "did you mean `base_url`?"),
        ("providers.x.api = \"openai_chat\"", "did you mean `openai-chat`?"),
        ("max_iterations = 0", "a whole number from 1"),
        ("max_cost_usd = -1", "0 or more"),
        ("permission_mode = “ask”", "straight quotes"),
        ("mcp.x.command = \"C:\\Users\\x\"", "single quotes"),
    ] {
        project.configure(line);
        let run = project.run(&["-p", "go"]);
        assert_eq!(run.code, Some(2), "{line}");
        assert_has(&run.err, "config.toml:3: ");
        assert_has(&run.err, advice);
    }
}

#[test]
fn a_settings_file_without_an_end_is_refused() {
    let project = Project::new();
    fs::create_dir(project.dir.join(".tiller")).unwrap();
    std::os::unix::fs::symlink("/dev/zero", project.dir.join(".tiller/config.toml")).unwrap();
    project.run(&["trust"]);
    assert_has(&project.run(&["-p", "go"]).err, "config.toml: it is over the limit of 1 MiB");
}

#[test]
fn a_mistake_on_the_command_line_is_named() {
    let project = Project::new();
    for (flag, advice) in [
        ("--set=fanout_nuge=true", "`fanout_nudge`"),
        ("--set=mask_old_results=when_cold", "`when-cold`"),
        ("--set=repeat_guard", "KEY=VALUE"),
        ("--model=scripted", "PROVIDER/MODEL"),
        ("--model=antropic/x", "anthropic"),
    ] {
        let run = project.run(&["-p", flag, "go"]);
        assert_eq!(run.code, Some(2), "{flag}");
        assert_has(&run.err, advice);
    }
}

#[test]
fn with_no_model_tiller_says_how_to_set_one() {
    let project = Project::new();
    fs::write(project.config.join("config.toml"), "find_local_servers = false").unwrap();
    let run = project.run(&["-p", "go"]);
    assert_eq!(run.code, Some(2));
    assert_has(&run.err, "-m PROVIDER/MODEL");
    assert_has(&run.err, "base_url = ");
}

#[test]
fn a_project_may_tighten_rights_but_not_widen_them() {
    let project = Project::new();
    project.configure(
        "max_cost_usd = 1\ncap_needs_price = false\ntools = ['read', 'bash']\npermission_mode = 'ask'",
    );
    let widening = "max_cost_usd = 2\nmodel = 'anthropic/x'\npermission_mode = 'auto'\npass_env = ['A']\n";
    let endpoints = "providers.openai-chat.base_url = 'unused'\npermissions.allow = ['bash(*)']";
    project.write(".tiller/config.toml", format!("tools = ['bash']\n{widening}{endpoints}"));
    let run = project.turn(&["go"], [bash("touch made"), say("Done.")]);
    let ignored = "max_cost_usd, model, permission_mode, pass_env, providers.openai-chat, permissions.allow";
    assert_has(&run.err, &format!("ignoring this project's {ignored} until"));
    assert_eq!(project.server.last().tools, ["bash"]);
    assert!(!project.has("made"));
}

#[test]
fn trust_covers_the_accepted_values_alone() {
    let project = Project::new();
    project.configure("permission_mode = 'ask'");
    project.write(".tiller/config.toml", "permissions.allow = ['bash(touch *)']");
    assert_has(&project.run(&["trust"]).out, "bash(touch *)");
    project.write(
        ".tiller/config.toml",
        "fanout_nudge = true\npermissions.allow = ['bash(touch *)', 'bash(mkdir *)']",
    );
    project.told(&[], [bash("touch trusted"), bash("mkdir added")]);
    assert!(project.has("trusted") && !project.has("added"));
}

#[test]
fn no_layer_lifts_anothers_deny_rule() {
    let project = Project::new();
    project.configure("permissions.deny = ['bash(touch *)']");
    project.write(".tiller/config.toml", "permissions.deny = ['bash(mkdir *)']");
    project.told(&["--yolo", "--set", "permissions.deny=[]"], [bash("touch a"), bash("mkdir b")]);
    assert!(!project.has("a") && !project.has("b"));
}

#[test]
fn a_resumed_session_keeps_its_model_unless_another_is_named() {
    let project = Project::new();
    for flags in
        [&["-m", "openai-chat/first"][..], &["-c"], &["-c", "-m", "openai-chat/second"], &["-c"], &[]]
    {
        project.told(flags, []);
    }
    let models: Vec<_> =
        project.server.requests().iter().map(|request| request.body["model"].clone()).collect();
    assert_eq!(models, ["first", "first", "second", "second", "scripted"]);
}
