//! Where a provider departs from its protocol, in what it takes or in what it sends.

use serde_json::{Value, json};
use tiller::internals::{
    Api, Assembler, Body, Client, Context, Delta, Image, Log, Part, Places, Stop, ToolResult, UserMessage,
};

use super::{Encoders, assistant, chat_chunk, chat_stream, playing, reply_entry, sse, switch_to};
use crate::support::{APIS, KEY, Project, Reply, assert_has, assert_lacks, bash, say};

fn context(bodies: impl IntoIterator<Item = Body>) -> Context {
    let mut log = Log::new("s".into(), "/project".into());
    for body in bodies {
        log.push(jiff::Timestamp::UNIX_EPOCH, body);
    }
    Context::of(&log.entries)
}

#[test]
fn a_key_alone_is_enough_for_each_preset() {
    for (provider, variable, route) in [
        ("groq", "GROQ_API_KEY", "chat/completions"),
        ("cerebras", "CEREBRAS_API_KEY", "chat/completions"),
        ("fireworks", "FIREWORKS_API_KEY", "chat/completions"),
        ("xai", "XAI_API_KEY", "responses"),
        ("together", "TOGETHER_API_KEY", "chat/completions"),
        ("mistral", "MISTRAL_API_KEY", "chat/completions"),
        ("moonshotai", "MOONSHOT_API_KEY", "chat/completions"),
        ("zai", "ZAI_API_KEY", "chat/completions"),
    ] {
        let mut project = Project::new();
        let settings =
            format!("find_local_servers = false\nproviders.{provider}.base_url = '{}'", project.server.url);
        std::fs::write(project.config.join("config.toml"), settings).unwrap();
        project.env.push((variable.into(), KEY.into()));
        let run = project.turn(&["go"], [say("Done.")]);
        assert_eq!(project.server.last().path, format!("/v1/{route}"));
        assert_eq!(project.server.last().headers["authorization"], format!("Bearer {KEY}"));
        assert!(run.result()["total_cost_usd"].as_f64() > Some(0.0), "{provider}: {}", run.out);
    }
}

#[test]
fn gemini_gets_no_null_content() {
    let project = playing("gemini");
    project.told(&["-m", "gemini/one"], [bash("true")]);
    assert_eq!(assistant(&project).get("content"), None);
    project.told(&["-c", "-m", "openai-chat/scripted"], []);
    assert_eq!(assistant(&project).get("content"), Some(&Value::Null));
}

#[test]
fn a_cap_goes_only_where_the_default_would_cut_a_write() {
    for (provider, model, cap) in [
        ("deepseek", "deepseek-flash", json!(64_000)),
        ("deepseek", "unlisted", Value::Null),
        ("groq", "openai/gpt-oss-120b", Value::Null),
    ] {
        let project = playing(provider);
        project.told(&["-m", &format!("{provider}/{model}")], []);
        assert_eq!(project.server.last().body["max_tokens"], cap, "{model}");
    }
}

#[test]
fn mistral_gets_its_ids_and_its_thinking() {
    let project = playing("mistral");
    let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]});
    let call =
        json!({"id": "call_from_elsewhere", "function": {"name": "glob", "arguments": r#"{"pattern":"*"}"#}});
    let stream = chat_stream([json!({"content": [thinking]}), json!({"tool_calls": [call]})], Value::Null);
    project.told(&["-m", "mistral/m"], [Reply::raw(200, &stream)]);
    let reply = assistant(&project);
    assert_eq!(reply["content"], json!([thinking]));
    let id = reply["tool_calls"][0]["id"].as_str().unwrap();
    assert!(id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()), "{id}");
    assert_lacks(&project.server.last().raw, "stream_options");
}

#[test]
fn images_of_a_failed_call_follow_the_results() {
    let encoders = Encoders::new();
    let model = &encoders.0[2].0;
    let call = serde_json::from_value(json!({"type": "call", "id": "a", "name": "shot", "arguments": "{}"}));
    let images = vec![Image::new("image/png", vec![7])];
    let context = context([
        switch_to(model),
        Body::User(UserMessage::new("go")),
        Body::Reply(reply_entry(model, vec![call.unwrap()], Stop::Finished)),
        Body::ToolResult(ToolResult { images, ..ToolResult::error("a", "failed") }),
    ]);
    let body: Value = serde_json::from_str(&encoders.check(2, &context).unwrap()).unwrap();
    let content = &body["messages"][2]["content"];
    assert_eq!((&content[0]["content"], &content[1]["type"]), (&json!("failed"), &json!("image")));
}

#[test]
fn only_anthropics_own_host_gets_eager_streaming_and_diagnostics() {
    let places = Places::at("/no/config".into(), "/no/data".into(), "/no/project".into());
    let model = "anthropic/m".parse().unwrap();
    let context = context([switch_to(&model), Body::User(UserMessage::new("go"))]);
    let (mut prompt, _) = context.request(context.blocks()).unwrap();
    prompt
        .tools
        .push(serde_json::from_value(json!({"name": "t", "description": "", "parameters": {}})).unwrap());
    for (address, is_eager) in [("", true), ("base_url = 'https://gateway.invalid/v1'", false)] {
        let settings = toml::from_str(&format!("[providers.anthropic]\nheaders.x-api-key = 'k'\n{address}"));
        let client = Client::new(&model, &settings.unwrap(), &places, "s").unwrap();
        let body = client.encode(&prompt, context.workarounds());
        assert_eq!(["eager_input_streaming", "diagnostics"].map(|field| body.contains(field)), [is_eager; 2]);
    }
}

#[test]
fn a_responses_message_always_has_an_id_and_a_status() {
    let project = Project::new();
    project.told(&[], []);
    project.told(&["-c", "-m", "openai-responses/scripted"], [bash("true")]);
    let requests = project.server.requests();
    let message = &requests[1].body["input"][1];
    assert!(message["id"].as_str().unwrap().starts_with("msg_") && message["status"] == "completed");
    assert_eq!(*message, requests[2].body["input"][1]);
}

#[test]
fn a_claude_that_the_catalog_lacks_thinks_as_the_server_describes_it() {
    let project = Project::new();
    let types = json!({"adaptive": {"supported": true}, "disabled": {"supported": false}});
    let model =
        json!({"id": "claude-next", "capabilities": {"thinking": {"supported": true, "types": types}}});
    project.server.page("/v1/models", json!({"data": [model]}));
    for (effort, sent) in [("default", Value::Null), ("off", json!("low"))] {
        project.told(&["-m", "anthropic/claude-next", "--set", &format!("reasoning_effort={effort}")], []);
        let body = &project.server.last().body;
        assert_eq!(
            (&body["thinking"]["display"], &body["output_config"]["effort"]),
            (&json!("summarized"), &sent)
        );
    }
}

#[test]
fn done_without_a_finish_reason_ends_a_reply_unless_a_call_is_cut() {
    let end = |delta: Value| {
        let mut assembler = Assembler::new(Api::OpenaiChat);
        assembler.feed((sse([chat_chunk(delta)]) + "data: [DONE]\n\n").as_bytes());
        assembler.finish(None).end.ok()
    };
    assert_eq!(end(json!({"content": "Whole."})), Some(Stop::Finished));
    assert_eq!(
        end(json!({"tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{\"x"}}]})),
        None
    );
    assert_eq!(end(json!({"role": "assistant"})), None);
}

#[test]
fn think_tags_at_the_start_are_reasoning_however_they_are_cut() {
    for (text, reasoning, answer) in [
        ("\n<think>\na < b</thin\n</think>\n\nIt is 42.", "a < b</thin", "It is 42."),
        ("<think>\n\n</think>\n\n日本", "", "日本"),
        ("Write <think>a</think>.", "", "Write <think>a</think>."),
        ("<thinker> is no tag", "", "<thinker> is no tag"),
    ] {
        for size in 1..12 {
            let chars: Vec<char> = text.chars().collect();
            let pieces = chars.chunks(size).map(|piece| json!({"content": String::from_iter(piece)}));
            let mut assembler = Assembler::new(Api::OpenaiChat);
            let (mut streamed, mut kept) = ([String::new(), String::new()], [String::new(), String::new()]);
            for delta in assembler.feed(chat_stream(pieces, Value::Null).as_bytes()) {
                match delta {
                    Delta::Reasoning(piece) => streamed[0] += &piece,
                    Delta::Text(piece) => streamed[1] += &piece,
                    other => panic!("{other:?}"),
                }
            }
            for part in assembler.finish(None).parts {
                kept[usize::from(matches!(part, Part::Text { .. }))] += part.text();
            }
            assert_eq!([streamed[0].trim(), &streamed[1]], [reasoning, answer]);
            assert_eq!(kept, [reasoning, answer]);
        }
    }
}

#[test]
fn tagged_reasoning_is_no_part_of_the_answer_and_goes_back_to_its_model_alone() {
    let project = Project::new();
    for api in APIS.into_iter().rev() {
        let run =
            project.turn(&["-m", &super::scripted(api), "go"], [say("<think>Perhaps 41.</think>It is 42.")]);
        assert_eq!(run.result()["result"], "It is 42.");
    }
    project.told(&["-c"], []);
    assert_eq!(assistant(&project)["content"], "<think>\nPerhaps 41.\n</think>\n\nIt is 42.");
    project.told(&["-c", "-m", "openai-chat/another"], []);
    assert_eq!(assistant(&project)["content"], "It is 42.");
    let unclosed = project.turn(&["go"], [say("<think> opens the reasoning.")]);
    assert_has(unclosed.result()["result"].as_str().unwrap(), "<think> opens");
}
