//! Any settings file of another agent's, instruction file, skill or command gives a result, and none grants anything untrusted.

use std::fs;

use tiller::internals::{Layers, Places, expand, survey};

use super::Target;

/// Runs `check` on a project whose file `name` has each input.
fn in_file(target: &Target, name: &str, check: impl Fn(&Layers)) {
    let root = tempfile::tempdir().unwrap();
    let [config, data, project] = ["config", "data", "project"].map(|name| root.path().join(name));
    fs::create_dir_all(project.join(name).parent().unwrap()).unwrap();
    fs::create_dir(project.join(".git")).unwrap();
    fs::write(project.join("guard.sh"), "@CLAUDE.md").unwrap();
    let places = Places::at(config, data, project.clone());
    target.fuzz(|input| {
        fs::write(project.join(name), input).unwrap();
        check(&Layers::load(places.clone(), &[]).unwrap());
    });
}

#[test]
fn claude_settings() {
    let samples = [
        r#"{"permissions": {"allow": ["Bash(ls:*)", "mcp__a"], "deny": ["Read(./.env)", "Edit(/src/{a}/**)", "WebFetch(domain:*.a.b)"]}}"#,
        r#"{"hooks": {"PreToolUse": [{"matcher": "Edit|mcp__.*", "hooks": [{"type": "command", "command": "cd . && sh \"$CLAUDE_PROJECT_DIR\"/guard.sh > log", "args": ["x"], "timeout": 1.5, "if": "Bash(git *)"}]}]}}"#,
    ];
    let words = &["//", "~/", "../", "(", ")", "*", "[", "\\\\", "é", "\\u0000", "${", "'", "-1e99", "null"];
    let target = Target {
        name: "Claude Code's settings",
        samples: samples.map(str::to_owned).into(),
        words,
        findings: &[],
    };
    in_file(&target, ".claude/settings.json", |layers| {
        assert!(layers.settings().permissions.allow.is_empty() && layers.settings().hooks.is_empty());
    });
}

#[test]
fn listed_servers() {
    let sample = r#"{"mcpServers": { // ours
"a": {"command": "npx", "args": ["-y", 1], "env": {"K": "${K:-v}"}, "timeout": 30000, "disabled": false},
"b": {"type": "http", "url": "https://a.example/mcp", "oauth": {"callbackPort": 80, "scopes": "a b"}},
}}"#;
    let words = &["//", "/*", "*/", ",", "${", "\\", "é", "oauth", "disabled", "timeout"];
    let target = Target { name: ".mcp.json", samples: vec![sample.to_owned()], words, findings: &[] };
    in_file(&target, ".mcp.json", starts_no_server);
}

#[test]
fn codex_settings() {
    let sample = "model = \"m\"\n[mcp_servers.a]\ncommand = \"npx\"\nargs = [\"-y\"]\nstartup_timeout_sec = 2.5\n\
        [mcp_servers.b]\nurl = \"https://a.example\"\nbearer_token_env_var = \"K\"\nenv_http_headers = { X = \"Y\" }\n";
    let words = &["[", "]", "\"", ".", "\n", "é", "nan", "-inf", "1e99", "1979-05-27", "\nenabled = false\n"];
    let target = Target { name: "Codex's settings", samples: vec![sample.to_owned()], words, findings: &[] };
    in_file(&target, ".codex/config.toml", starts_no_server);
}

fn starts_no_server(layers: &Layers) {
    assert!(layers.settings().mcp.is_empty());
    for claim in layers.survey().claims {
        assert_eq!(claim.assignment.path[0], "mcp");
        // Or else trusting it would keep tiller from starting.
        layers.with(&claim.assignment).unwrap();
    }
}

#[test]
fn skills_and_rules() {
    let sample = "---\nname: 'a b'\ndescription: >-\n  Use when: a\npaths: [\"src/{a,b}/**\", '*.md']\nuser-invocable: no\n---\nText.";
    let words = &["---\n", "\n- ", ": ", "{", "}", "[", "**", "'", "\"", "\\", "é", "/"];
    let target = Target { name: "skills and rules", samples: vec![sample.to_owned()], words, findings: &[] };
    for name in [".claude/skills/a/SKILL.md", ".claude/rules/a.md"] {
        in_file(&target, name, |layers| {
            assert!(survey(layers).findings.iter().all(|finding| !finding.item.is_empty()))
        });
    }
}

#[test]
fn instruction_files() {
    let sample = "# CLAUDE.md\n@guard.sh, (@a.md) `@b.md`\n<!-- a\nnote -->\n```\n@c\n```\n> <!-- x -->\n";
    let words = &["@", "`", "```\n", "<!--", "-->", "\n", "\r", "é", "@./", "\t"];
    let target = Target { name: "instruction files", samples: vec![sample.to_owned()], words, findings: &[] };
    in_file(&target, "CLAUDE.md", |layers| {
        assert!(survey(layers).findings.iter().all(|finding| !finding.item.is_empty()))
    });
}

#[test]
fn command_templates() {
    let sample = "---\ndescription: d\n---\nSee !`git log $1 \"$ARGUMENTS\"` and $2.";
    let words = &["!`", "`", "$", "$9", "'", "\"", "\\", "é", "\n"];
    let target = Target { name: "commands", samples: vec![sample.to_owned()], words, findings: &[] };
    in_file(&target, ".claude/commands/go.md", |layers| {
        let Ok(expanded) = expand("/go 'é !`x`' \"b", layers) else { return };
        for inline in &expanded.message.inline {
            assert_eq!(expanded.message.text[inline.place.clone()], format!("!`{}`", inline.command));
        }
    });
}
