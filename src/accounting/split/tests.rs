//! The split against a simulated provider, and which calls count as alike.

use std::path::Path;

use serde_json::json;

use super::calls::Topic;
use super::*;
use crate::accounting::simulation::{LIFETIME_S, Simulation};
use crate::message::ToolCall;

fn topic(tool: &str, arguments: serde_json::Value) -> String {
    let call =
        ToolCall { id: String::new(), name: tool.into(), arguments: arguments.to_string(), echo: None };
    Topic::of(&call, Path::new("/p")).0.name
}

#[test]
fn calls_are_alike_by_folder_program_or_host() {
    for path in ["logs/a.log", "./logs/b.log", "/p/logs/c.log"] {
        assert_eq!(topic("read", json!({ "path": path })), "read logs/");
    }
    assert_eq!(topic("Read", json!({ "file_path": "/p/a.rs" })), "Read ./");
    assert_eq!(topic("grep", json!({ "pattern": "x", "path": "src" })), "grep src/");
    assert_eq!(topic("fetch", json!({ "url": "https://example.org/a" })), "fetch example.org");
    for (command, name) in [
        ("cd web && CI=1 timeout 60 cargo test -q 2>&1 | tail", "bash cargo test"),
        ("sed -n '1,200p' src/tui/meter.rs", "bash sed src/tui/"),
        ("cat > notes/a.md <<'END'\nx\nEND", "bash cat"),
        ("rg -n walnut src", "bash rg"),
        ("", "bash"),
    ] {
        assert_eq!(topic("bash", json!({ "command": command })), name);
    }
}

#[test]
fn a_miss_is_paid_for_once_and_leaves_the_other_parts_as_they_were() {
    let [warm, cold] = [0, LIFETIME_S].map(|pause| {
        let mut run = Simulation::default();
        run.step(4000);
        run.step(2000);
        run.pause(pause);
        run.step(10);
        run.ledger
    });
    let split = cold.split(&cold.spending(), Path::new(""));
    let extra = cold.known_cost_usd() - warm.known_cost_usd();
    assert!(extra > 0.02 && (split.shares[BillPart::CacheMisses].usd - extra).abs() < 1e-5);
    for part in [BillPart::ToolResults, BillPart::ModelOutput, BillPart::Other] {
        assert!((split.shares[part].usd - warm.shares()[part].usd).abs() < 1e-5, "{part:?}");
    }
    let reads = &split.groups(BillPart::ToolResults)[0];
    assert_eq!((&*reads.name, reads.count), ("read ./", 2));
    let by_request: Amount =
        cold.by_request(|block| reads.blocks.contains(&block)).into_iter().map(|(cost, _)| cost).sum();
    assert!((by_request.usd - reads.amount.usd).abs() < 1e-9);
}
