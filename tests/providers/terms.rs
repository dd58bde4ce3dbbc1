//! A model's terms: which price holds when, under which name, and at which tier.

use serde_json::json;
use tiller::internals::{Effort, Settings};

use super::{playing, sse};
use crate::inspect::causes;
use crate::support::{Project, Reply, assert_has, bash, say};

fn input_price(settings: &str, model: &str, time: &str) -> Option<f64> {
    let terms = toml::from_str::<Settings>(settings).unwrap().terms(&model.parse().unwrap());
    terms.rates(0, time.parse().unwrap()).map(|rates| rates.input)
}

#[test]
fn a_price_holds_from_its_date() {
    for (model, time, price) in [
        ("gemini/gemini-3.8-flash", "2026-12-31T23:59Z", 0.75),
        ("gemini/gemini-3.8-flash", "2027-01-01T00:00Z", 1.5),
        ("gemini/gemini-2.5-pro", "2026-03-10T12:00Z", 1.25),
        ("openai/gpt-5", "2026-03-10T12:00Z", 1.25),
    ] {
        assert_eq!(input_price("", model, time), Some(price), "{model} at {time}");
    }
}

#[test]
fn deepseek_charges_half_outside_the_peak_hours_of_working_days() {
    let model = "deepseek/deepseek-v4-pro";
    for (time, price) in [
        ("2026-12-21T03:59Z", 1.32),
        ("2026-12-21T04:00Z", 0.66),
        ("2026-12-19T09:55Z", 0.66),
        ("2026-10-01T09:55Z", 0.66),
        ("2026-07-01T12:00Z", 0.435),
    ] {
        assert_eq!(input_price("", model, time), Some(price), "{time}");
    }
    let own = format!("models.'{model}'.price = {{ input = 7, output = 9 }}");
    assert_eq!(input_price(&own, model, "2026-12-19T09:55Z"), Some(7.0));
}

#[test]
fn a_known_model_has_its_price_under_another_name_but_not_on_the_users_own_server() {
    let settings = "providers.here = { api = 'openai-chat', base_url = 'http://localhost:4000/v1' }";
    for (model, price) in [
        ("cloud/us.anthropic.claude-sonnet-4-5-20250929-v1:0", Some(3.0)),
        ("cloud/global.anthropic.claude-opus-4-6-v1", Some(5.0)),
        ("cloud/claude-sonnet-4-5@20250929", Some(3.0)),
        ("cloud/anthropic/claude-sonnet-4.5", Some(3.0)),
        ("cloud/anthropic/claude-sonnet-4", Some(3.0)),
        ("cloud/claude-opus-4-6[1m]", Some(5.0)),
        ("cloud/azure/gpt-5.5-2026-04-23", Some(5.0)),
        ("cloud/databricks-claude-sonnet-4-5", Some(3.0)),
        ("cloud/anthropic--claude-4.5-opus", Some(5.0)),
        ("cloud/claude-4-opus", Some(15.0)),
        ("cloud/claude-opus-4-5-thinking", Some(5.0)),
        ("cloud/anthropic/claude-3.7-sonnet:thinking", Some(3.0)),
        ("cloud/openai/gpt-5.5:nitro", Some(5.0)),
        ("cloud/z-ai/glm-4.7:free", None),
        ("cloud/claude-opus-4-6-fast", None),
        ("here/qwen3.5-27b-claude-4.6-opus", None),
        ("anthropic/GLM-4.7", Some(0.6)),
        ("here/claude-haiku-4-5", Some(1.0)),
        ("here/glm-4.7", None),
        ("vllm/glm-4.7", None),
        ("cloud/gpt-5.5-tuned", None),
        ("cloud/日本語のモデルの名前", None),
    ] {
        assert_eq!(input_price(settings, model, "2027-01-02T00:00Z"), price, "{model}");
    }
}

#[test]
fn a_cache_is_best_effort_by_the_models_terms_and_not_by_its_name() {
    for (own, lagging, lost) in [
        ("like = 'gemini/gemini-3.8-flash'", None, "best effort"),
        ("capabilities = ['best-effort-cache']", None, "best effort"),
        ("", Some("unknown"), "unknown"),
    ] {
        let project = Project::new();
        project.configure(&format!("[models.'openai-chat/scripted']\n{own}"));
        let step = |command| bash(command).billed(12_000, 8_000, 1);
        project.turn(&["--yolo", "go"], [step("echo 1"), step("echo 2"), say("Done.").billed(20_000, 0, 1)]);
        assert_eq!(causes(&project.run(&["inspect", "--json"]).json()), [None, lagging, Some(lost)], "{own}");
    }
}

#[test]
fn the_tier_that_served_a_request_sets_its_price() {
    let cost = |model: &str, tier: &str| {
        let output = json!([{"type": "message", "content": [{"text": "Done."}]}]);
        let usage = json!({"input_tokens": 100_000, "output_tokens": 0});
        let response = json!({"output": output, "usage": usage, "service_tier": tier});
        let reply = Reply::raw(200, &sse([json!({"type": "response.completed", "response": response})]));
        playing("openai").turn(&["-m", model, "go"], [reply]).result()["total_cost_usd"].as_f64().unwrap()
    };
    assert_eq!(["default", "flex", "priority"].map(|tier| cost("openai/gpt-6.2-sol", tier)), [0.2, 0.1, 0.4]);
    assert_eq!(cost("openai/gpt-5.5", "priority"), 1.25);
}

#[test]
fn a_model_cannot_be_pinged_where_a_small_cap_would_not_hold() {
    for (model, effort, own, can) in [
        ("anthropic/claude-haiku-4-5", Effort::High, "", false),
        ("anthropic/claude-haiku-4-5", Effort::Default, "", true),
        ("anthropic/claude-unlisted", Effort::High, "", true),
        ("anthropic/another", Effort::High, "", false),
        ("anthropic/claude-unlisted", Effort::Default, "body.thinking.budget_tokens = 2000", false),
        ("openai/gpt-5.5", Effort::High, "omit = ['max_output_tokens']", false),
    ] {
        let settings: Settings = toml::from_str(&format!("[models.'{model}']\n{own}")).unwrap();
        assert_eq!(settings.terms(&model.parse().unwrap()).can_ping(effort), can, "{model} {effort:?} {own}");
    }
}

#[test]
fn the_body_cannot_raise_the_cap_of_a_ping() {
    let project = Project::new();
    project.configure("[models.'openai-chat/scripted']\nlike = 'openai/gpt-5.5'\ncache_lifetime_s = 2\nbody.max_tokens = 32000");
    project.server.otherwise({
        let pinged = project.dir.join("pinged");
        move |_| {
            std::fs::write(&pinged, "").unwrap();
            say("Done.").billed(10, 50_000, 1)
        }
    });
    let wait = bash("for _ in $(seq 200); do [ -e pinged ] || sleep 0.1; done").billed(10, 50_000, 1);
    assert_has(&project.try_turn(&["--yolo", "go"], [wait]).out, "Done.");
    let caps: Vec<_> =
        project.server.requests().iter().map(|request| request.body["max_tokens"].clone()).collect();
    assert_eq!(caps[..2], [32_000, 16]);
}
