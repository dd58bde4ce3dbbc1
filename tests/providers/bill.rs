//! What a run reports as spent.

use serde_json::{Value, json};
use tiller::internals::{Bill, Body, Log};

use super::{chat_chunk, chat_stream, scripted, sse};
use crate::support::{APIS, Project, Reply, Run, Usage, assert_has, bash, say};

pub fn priced(more: &str) -> Project {
    let project = Project::new();
    let price = "price = { input = 10, output = 20, cache_read = 1, cache_write = 12.5 }";
    project.configure(
        &(more.to_owned() + &APIS.map(|api| format!("\n[models.'{}']\n{price}", scripted(api))).concat()),
    );
    project
}

#[track_caller]
fn assert_cost(run: &Run, usd: f64) {
    let cost = run.result()["total_cost_usd"].as_f64().unwrap();
    assert!((cost - usd).abs() < 1e-9, "{cost} is not {usd}");
}

pub fn bills(project: &Project) -> Vec<Option<Bill>> {
    let log = Log::read(&project.log()).unwrap();
    let bill = |body: &Body| if let Body::Reply(reply) = body { Some(reply.bill) } else { None };
    log.entries.iter().filter_map(|entry| bill(&entry.body)).collect()
}

fn done(usage: Value) -> Reply {
    Reply::raw(200, &chat_stream([json!({"content": "Done."})], usage))
}

#[test]
fn the_same_usage_costs_the_same_on_every_protocol() {
    let usage = Some(Usage { fresh: 100, cache_read: 900, cache_write: 400, output: 50 });
    for api in APIS {
        let run = priced("").turn(&["-m", &scripted(api), "go"], [Reply { usage, ..say("Done.") }]);
        assert_cost(&run, 0.0079);
        let counts = json!({
            "input_tokens": 100, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 400, "output_tokens": 50,
        });
        assert_eq!(run.result()["usage"], counts);
    }
}

#[test]
fn a_providers_own_cost_beats_any_price() {
    let usage = |byok| {
        let details = json!({"upstream_inference_cost": 2});
        json!({"prompt_tokens": 9, "completion_tokens": 9, "cost": 0.5, "is_byok": byok, "cost_details": details})
    };
    assert_cost(&priced("").turn(&["go"], [done(usage(false))]), 0.5);
    assert_cost(&Project::new().turn(&["go"], [done(usage(true))]), 2.5);
}

#[test]
fn cached_tokens_count_towards_a_price_tier() {
    let cost = |cached| {
        let run = Project::new()
            .turn(&["-m", "anthropic/claude-haiku-5-5", "go"], [say("Done.").billed(1, cached, 0)]);
        run.result()["total_cost_usd"].as_f64().unwrap()
    };
    assert!((cost(100_000) / cost(99_999) - 5.0).abs() < 0.001);
}

#[test]
fn a_later_price_leaves_earlier_requests_as_they_were_billed() {
    let project = priced("");
    project.turn(&["go"], [say("Done.").billed(1000, 0, 0)]);
    project.configure("");
    let run = project.turn(&["-c", "go"], [say("Done.")]);
    assert_eq!(run.result()["total_cost_usd"], Value::Null);
    assert_eq!(
        bills(&project).iter().map(|bill| bill.unwrap().cost_usd).collect::<Vec<_>>(),
        [Some(0.01), None]
    );
}

#[test]
fn a_failed_attempt_counts_if_it_used_anything() {
    let project = priced("");
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 100});
    let failed =
        sse([chat_chunk(json!({"content": "Half"})), json!({"usage": usage, "error": {"message": "lost"}})]);
    let refused = Reply::error(503, "busy").header("retry-after", "0");
    let run = project.turn(&["go"], [Reply::raw(200, &failed), refused, say("Done.").billed(1000, 0, 0)]);
    assert_cost(&run, 0.022);
    assert_eq!(bills(&project)[1], None);
}

#[test]
fn missing_usage_is_estimated_and_marked() {
    let project = priced("");
    project.turn(&["go"], [done(Value::Null)]);
    let cut = Reply { cut_after: Some(6), ..say(&"word ".repeat(99)).billed(700, 0, 99) };
    project.turn(&["-c", "-m", "anthropic/scripted", "go"], [cut, say("Done.")]);
    let [silent, cut, whole] = <[_; 3]>::try_from(bills(&project)).unwrap().map(Option::unwrap);
    assert!(
        silent.estimated && silent.usage.input_tokens > 300 && silent.usage.output_tokens > 0,
        "{silent:?}"
    );
    assert!(cut.estimated && cut.usage.input_tokens == 700 && cut.usage.output_tokens > 10, "{cut:?}");
    assert!(!whole.estimated);
}

#[test]
fn an_estimate_allows_for_a_warm_cache() {
    let project = Project::new();
    project.turn(&["go"], [bash("true").billed(100, 600, 5), done(Value::Null)]);
    let bill = bills(&project)[1].unwrap();
    assert_eq!((bill.estimated, bill.usage.cache_read_input_tokens), (true, 700));
}

#[test]
fn a_server_that_says_nothing_of_its_cache_has_not_missed_it() {
    let project = Project::new();
    project.turn(&["go"], [bash("true"), done(json!({"prompt_tokens": 2000, "completion_tokens": 1}))]);
    assert_eq!(
        bills(&project).iter().map(|bill| bill.unwrap().cache_reported).collect::<Vec<_>>(),
        [true, false]
    );
}

#[test]
fn the_cap_stops_the_run_before_the_next_request() {
    let project = priced("max_cost_usd = 0.015");
    let run = project.try_turn(&["go"], ["echo 1", "echo 2"].map(|command| bash(command).billed(1000, 0, 0)));
    assert_eq!((run.code, &run.result()["subtype"]), (Some(1), &json!("error_max_budget_usd")));
    assert_eq!(project.server.requests().len(), 2);
}

#[test]
fn a_cap_without_a_price_stops_the_run_before_anything_is_spent() {
    let project = Project::new();
    let run = project.try_turn(&["--set", "max_cost_usd=1", "go"], []);
    assert_eq!((run.code, &run.result()["subtype"]), (Some(1), &json!("error_max_budget_usd")));
    assert_has(&run.err, "set `price` under [models.\"openai-chat/scripted\"]");
    assert!(project.server.requests().is_empty());
    let run = project.turn(&["--set=max_cost_usd=1", "--set=cap_needs_price=false", "go"], [say("Done.")]);
    assert_has(&run.err, "cannot hold");
}

#[test]
fn a_request_that_a_kill_cut_short_is_billed_once_by_its_estimate() {
    let project = priced("");
    project.server.script([Reply { stall_after: Some(0), ..say("never") }]);
    let mut tiller = project.spawn(&["-p", &"walnut ".repeat(10_000)]);
    crate::support::wait_for("the request", || project.server.requests().len() == 1);
    tiller.kill().unwrap();
    tiller.wait().unwrap();
    let costs = || {
        let [inspected, summed, listed] =
            ["inspect", "usage", "sessions"].map(|report| project.run(&[report, "--json"]).json());
        [&inspected, &summed, &listed[0]].map(|report| report["cost_usd"].as_f64().unwrap())
    };
    let before = costs();
    assert!(before[0] > 0.1 && before == [before[0]; 3], "{before:?}");
    assert_has(&project.run(&["inspect"]).out, "estimated");
    for _ in 0..2 {
        let run = project.try_turn(&["-c", "--set", "max_cost_usd=0.1", "more"], []);
        assert_eq!((&run.result()["subtype"], costs()), (&json!("error_max_budget_usd"), before));
    }
}
