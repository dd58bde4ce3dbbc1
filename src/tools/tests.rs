//! A tool that exists only here, to show what adding one takes.

use std::fs;
use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::watch;

use super::SessionFiles;
use super::action::{Action, Revision};
use super::tool::Tool;
use super::*;
use crate::message::{ToolCall, ToolKind, ToolSpec};
use crate::secrets::store_key;
use crate::session::{Body, ToolResult};
use crate::settings::{BUILTIN_TOOLS, Places, Settings};

#[derive(Deserialize)]
struct Input {
    path: String,
    items: Vec<String>,
}

fn list_tool() -> Tool {
    let parameters = json!({
        "path": { "type": "string" },
        "items": { "type": "array", "items": { "type": "string" } },
    });
    let spec = ToolSpec::new("list", ToolKind::Edit, "Save a list.", parameters, &["path", "items"]);
    Tool::new(spec, plan)
}

fn plan(Input { path, items }: Input) -> Result<Action> {
    let bytes = Some(items.join("\n").into_bytes());
    let revision = Revision { bytes, needs_read: true, summary: format!("Saved {items:?}.") };
    Ok(Action::edit(path, |_| Ok(revision)))
}

#[tokio::test]
async fn a_new_tool_is_checked_permitted_logged_and_redacted_without_asking_for_it() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let places = Places::at(root.join("config"), root.join("data"), root.join("project"));
    store_key(&places, "openai", "sk-7d41c09be2a6f358").unwrap();
    let settings: Settings = toml::from_str("permissions.deny = ['edit(locked)']").unwrap();
    let settings = watch::Sender::new(Arc::new(settings));
    let (reporter, mut reports) = Reporter::channel();
    let shared = Shared::new(
        &places,
        SessionFiles { folder: root.join("data/session"), ..SessionFiles::default() },
        false,
        &reporter,
    );
    let toolbox = Toolbox::new(shared, vec![list_tool()], settings.subscribe(), reporter);

    let arguments = [
        json!({ "path": "made", "items": ["a", 2] }),
        json!({ "path": "locked", "items": [] }),
        json!({ "path": "made", "items": ["a", "sk-7d41c09be2a6f358"] }),
    ];
    let calls = Vec::from_iter(arguments.iter().enumerate().map(|(id, arguments)| ToolCall {
        id: id.to_string(),
        name: "list".to_owned(),
        arguments: arguments.to_string(),
        echo: None,
    }));
    let seen_files = SeenFiles::default();
    tokio::spawn(toolbox.run(Batch { calls, seen_files, takes_images: false, cancel: Default::default() }));

    let mut events = Vec::new();
    while events.len() < 4 {
        match reports.recv().await.unwrap() {
            Report::Starting { entry: Body::ToolStarted { call_id }, logged } => {
                assert!(!places.cwd.join("made").exists());
                events.push(format!("started {call_id}"));
                logged.send(()).unwrap();
            }
            Report::Finished(result) => events.push(result.text),
            _ => {}
        }
    }
    let expected = [
        "Nothing was run: `items[1]` must be a string.",
        "Refused: the user's rule `edit(locked)` denies this.",
        "started 2",
        r#"Saved ["a", "[redacted]"]."#,
    ];
    assert_eq!(events, expected);
    assert_eq!(fs::read_to_string(places.cwd.join("made")).unwrap(), "a\nsk-7d41c09be2a6f358");
}

#[test]
fn the_settings_know_each_built_in_tool_and_the_schemas_are_lean() {
    let mut specs: Vec<_> = builtin_tools().into_iter().map(|tool| tool.spec).collect();
    Settings::default().retain_offered(&mut specs, None);
    assert!(specs.iter().map(|spec| &spec.name).eq(BUILTIN_TOOLS));
    assert!(serde_json::to_string(&specs).unwrap().len() < 3000);
}

#[tokio::test]
async fn a_panic_in_a_tool_ends_its_call_alone() {
    let folder = tempfile::tempdir().unwrap();
    let places =
        Places::at(folder.path().join("config"), folder.path().join("data"), folder.path().to_owned());
    let settings = watch::Sender::new(Arc::default());
    let (reporter, mut reports) = Reporter::channel();
    let shared = Shared::new(
        &places,
        SessionFiles { folder: places.data.join("session"), ..SessionFiles::default() },
        false,
        &reporter,
    );
    let fragile = Tool::unchecked(ToolSpec::new("fragile", ToolKind::Read, "", json!({}), &[]), |given| {
        assert!(!given.contains_key("planning"), "while planning");
        Ok(Action::read(".".to_owned(), move |_| {
            assert!(!given.contains_key("running"), "while running");
            Ok(ToolResult::text("fine"))
        }))
    });
    let calls = ["planning", "running", "neither"].map(|when| ToolCall {
        id: when.to_owned(),
        name: "fragile".to_owned(),
        arguments: json!({ when: true }).to_string(),
        echo: None,
    });
    let batch = Batch {
        calls: calls.into(),
        seen_files: SeenFiles::default(),
        takes_images: false,
        cancel: Default::default(),
    };
    tokio::spawn(Toolbox::new(shared, vec![fragile], settings.subscribe(), reporter).run(batch));
    for expected in ["a bug in tiller (while planning)", "a bug in tiller (while running)", "fine"] {
        let result = loop {
            match reports.recv().await.unwrap() {
                Report::Starting { logged, .. } => logged.send(()).unwrap(),
                Report::Finished(result) => break result,
                _ => {}
            }
        };
        assert!(result.text.contains(expected), "{}", result.text);
    }
}
