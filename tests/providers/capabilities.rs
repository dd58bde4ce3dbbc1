//! What a server is known or said to take, and what happens when it does not.

use serde_json::{Value, json};

use super::{assistant, chat_stream, playing, sse};
use crate::support::{Project, Reply, assert_has, assert_lacks, bash, say};

fn roles(project: &Project) -> Vec<String> {
    let messages = project.server.last().body["messages"].as_array().unwrap().clone();
    messages.iter().map(|message| message["role"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_provider_gets_its_routing_key_in_its_own_form() {
    for (provider, in_body, in_header) in
        [("xai", true, false), ("mistral", true, false), ("fireworks", false, true), ("gemini", false, false)]
    {
        let project = playing(provider);
        project.told(&["-m", &format!("{provider}/m")], []);
        let (request, id) =
            (project.server.last(), project.run(&["sessions", "--json"]).json()[0]["id"].clone());
        let header = request.headers.get("x-session-affinity");
        assert_eq!(
            (request.body["prompt_cache_key"] == id, json!(header) == id),
            (in_body, in_header),
            "{provider}"
        );
    }
}

#[test]
fn a_gateway_or_one_of_its_models_claims_a_capability() {
    let project = Project::new();
    project.configure(&format!(
        "[providers.work]\napi = 'openai-chat'\nbase_url = '{}'\ncapabilities = ['prompt-cache-key']\n\
         [models.'work/smart']\ncapabilities = ['cache-marks']",
        project.server.url
    ));
    for (model, is_marked) in [("work/smart", true), ("work/other", false)] {
        project.told(&["-m", model], []);
        assert_has(&project.server.last().raw, "prompt_cache_key");
        assert_eq!(project.server.last().raw.contains("cache_control"), is_marked);
    }
    let run = project.run(&["-p", "--set", "providers.work.capabilities=['cache']", "go"]);
    assert_has(&run.err, "`cache-marks`");
}

#[test]
fn claude_behind_a_chat_gateway_is_cached_and_keeps_its_signed_thinking() {
    let project = Project::new();
    project.configure("models.'openai-chat/smart'.like = 'anthropic/claude-sonnet-5-5'");
    let piece = |text: &str| json!({"reasoning_content": text, "thinking_blocks": [{"type": "thinking", "thinking": text}]});
    let call = json!({"id": "a", "function": {"name": "glob", "arguments": r#"{"pattern":"*"}"#}});
    for (model, repeated) in [("openai-chat/smart", ""), ("openai-chat/claude-next", "Let me think.")] {
        let deltas = [
            piece("Let me "),
            piece("think."),
            json!({"thinking_blocks": [{"type": "thinking", "thinking": repeated, "signature": "sealed"}]}),
            json!({"thinking_blocks": [{"type": "redacted_thinking", "data": "hidden", "index": 1}]}),
            json!({"tool_calls": [call]}),
        ];
        project.told(&["-m", model], [Reply::raw(200, &chat_stream(deltas, Value::Null))]);
        let blocks = json!([
            {"type": "thinking", "thinking": "Let me think.", "signature": "sealed"},
            {"type": "redacted_thinking", "data": "hidden"},
        ]);
        assert_eq!(assistant(&project)["thinking_blocks"], blocks);
        assert_eq!(project.server.last().raw.matches("cache_control").count(), 3);
    }
}

#[test]
fn a_refused_cache_key_is_left_out_from_then_on() {
    let project = playing("openai");
    let refusal = || Reply::error(400, "anthropic does not support parameters: ['prompt_cache_key']");
    let run = project.turn(&["-m", "openai/claude-sonnet-5-5", "go"], [refusal(), say("Done.")]);
    assert_has(&run.err, "requests go without it");
    assert_has(&run.err, "all input is paid in full");
    project.told(&["-c", "-m", "openai/claude-sonnet-5-5"], []);
    let keyed: Vec<_> =
        project.server.requests().iter().map(|request| request.raw.contains("prompt_cache_key")).collect();
    assert_eq!(keyed, [true, false, false]);
    // tiller did not send it, so has nothing to leave out.
    assert_eq!(project.try_turn(&["go"], [refusal()]).code, Some(1));
}

const FEW_STEPS: [&str; 4] = ["--set", "max_iterations=2", "--set", "strip_budget_warnings=false"];

#[test]
fn claude_gets_a_notice_beside_the_results_and_other_models_inside_the_last() {
    for (model, role) in [
        ("anthropic/claude-sonnet-5-5", "system"),
        ("anthropic/claude-haiku-4-5", "user"),
        ("openai-chat/claude-sonnet-5-5", "user"),
        ("openai-chat/scripted", "tool"),
    ] {
        let project = Project::new();
        let told = project.told(&[&["-m", model], &FEW_STEPS[..]].concat(), [bash("true")]);
        assert_eq!(told[0].contains("Steps left"), role == "tool", "{model}");
        assert_eq!(roles(&project).last().unwrap(), role);
        let last = project.server.last().body["messages"].as_array().unwrap().last().unwrap().to_string();
        assert_has(&last, "Steps left");
        assert_lacks(&last, "cache_control");
    }
}

#[test]
fn a_notice_is_text_where_a_system_message_has_no_place_or_is_refused() {
    let flags = [&["-m", "anthropic/claude-sonnet-5-5"], &FEW_STEPS[..]].concat();
    let project = Project::new();
    project.try_turn(&[&flags[..], &["--yolo", "go"]].concat(), [bash("true"), Reply::error(400, "no")]);
    project.told(&[&flags[..], &["-c"]].concat(), []);
    assert_eq!(roles(&project), ["user", "assistant", "user", "user", "user"]);

    project.told(&flags, [bash("true"), Reply::error(400, "role 'system' is not supported on this model")]);
    assert_eq!(roles(&project), ["user", "assistant", "user", "user"]);
}

#[test]
fn a_small_window_in_lm_studio_is_warned_of() {
    let project = playing("lmstudio");
    project.server.page("/v1/models", json!({"data": [{"id": "m"}]}));
    let loaded = json!([{"key": "m", "loaded_instances": [{"config": {"context_length": 4096}}]}]);
    project.server.page("/api/v1/models", json!({"models": loaded}));
    let warning =
        "a window of only 4,096 tokens, and its server silently drops what does not fit; load the model";
    assert_has(&project.turn(&["-m", "lmstudio/m", "go"], [say("Done.")]).err, warning);
    assert_has(&project.run(&["doctor", "-m", "lmstudio/m"]).out, warning);
}

#[test]
fn the_providers_reason_names_a_miss_also_after_a_resume() {
    let messages = |id: &str, reason: &str| {
        let usage = json!({"input_tokens": 5000, "cache_read_input_tokens": 0});
        let message =
            json!({"id": id, "usage": usage, "diagnostics": {"cache_miss_reason": {"type": reason}}});
        sse([
            json!({"type": "message_start", "message": message}),
            json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": "Done."}}),
            json!({"type": "message_delta", "usage": {"output_tokens": 1}}),
            json!({"type": "message_stop"}),
        ])
    };
    let responses = |id: &str, reason: &str| {
        let response = json!({
            "id": id,
            "output": [{"type": "message", "content": [{"text": "Done."}]}],
            "usage": {"input_tokens": 5000, "input_tokens_details": {"cached_tokens": 0}, "output_tokens": 1},
            "prompt_cache_diagnostics": {"reason": reason},
        });
        sse([json!({"type": "response.completed", "response": response})])
    };
    for (model, stream, field) in [
        ("anthropic/m", &messages as &dyn Fn(&str, &str) -> String, "/diagnostics/previous_message_id"),
        ("openai-responses/m", &responses, "/prompt_cache_options/comparison_response_id"),
    ] {
        let project = Project::new();
        project.configure(&format!("models.'{model}'.capabilities = ['cache-diagnostics']"));
        project.turn(&["-m", model, "go"], [Reply::raw(200, &stream("one", ""))]);
        for (id, reason) in [("two", "tools_changed"), ("three", "unavailable")] {
            project.turn(&["-c", "-m", model, "go"], [Reply::raw(200, &stream(id, reason))]);
        }
        let named: Vec<_> =
            project.server.requests().iter().map(|request| json!(request.body.pointer(field))).collect();
        assert_eq!(named, [Value::Null, json!("one"), json!("two")]);
        let report = project.run(&["inspect", "--json"]).json();
        let causes = [1, 2].map(|at| report["requests"][at]["cache_break"]["cause"].clone());
        assert_eq!(causes, ["tools_changed", "unknown"]);
    }
}
