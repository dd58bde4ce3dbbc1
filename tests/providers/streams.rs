//! Assembling replies from streams, however they are cut and whichever server wrote them.

use fastrand::Rng;
use serde_json::{Value, json};
use tiller::internals::{Api, Assembler, Attempt, Delta, FailureKind, Part, Stop};

use super::{chat_chunk, chat_stream, sse};
use crate::support::{Protocol, Reply, Usage, assert_has, say};

pub const PROTOCOLS: [(Api, Protocol); 3] = [
    (Api::OpenaiChat, Protocol::Chat),
    (Api::OpenaiResponses, Protocol::Responses),
    (Api::Anthropic, Protocol::Messages),
];

pub fn random_reply(rng: &mut Rng) -> Reply {
    let words = ["plum ", "日本", "😀", "\n\n", "data: ", "\"", "\\", "\0", "\r", " ", "\u{feff}", "[DONE]"];
    let text =
        |rng: &mut Rng| (0..rng.usize(..5)).map(|_| words[rng.usize(..words.len())]).collect::<String>();
    let mut reply = Reply { reasoning: text(rng), piece: rng.usize(1..12), ..say(&text(rng)) };
    for _ in 0..rng.usize(..4) {
        reply = reply.and_call("bash", json!({"command": text(rng)}));
    }
    reply
}

fn assemble<'a>(api: Api, pieces: impl IntoIterator<Item = &'a [u8]>) -> (Attempt, Vec<Delta>) {
    let mut assembler = Assembler::new(api);
    let deltas = pieces.into_iter().flat_map(|piece| assembler.feed(piece)).collect();
    (assembler.finish(None), deltas)
}

fn whole(api: Api, stream: &str) -> Attempt {
    assemble(api, [stream.as_bytes()]).0
}

/// Each call as `id name arguments`.
fn calls(attempt: &Attempt) -> Vec<String> {
    let call = |part: &Part| match part {
        Part::Call(call) => Some(format!("{} {} {}", call.id, call.name, call.arguments)),
        _ => None,
    };
    attempt.parts.iter().filter_map(call).collect()
}

fn is_transient(attempt: &Attempt) -> bool {
    let is_transient =
        attempt.end.as_ref().is_err_and(|end| matches!(end.kind, FailureKind::Transient { .. }));
    is_transient && attempt.parts.is_empty()
}

#[test]
fn a_stream_split_anywhere_gives_the_same_reply() {
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let reply = random_reply(rng);
        let mut said = vec![reply.reasoning.as_str(), &reply.text];
        said.retain(|text| !text.is_empty());
        said.extend(reply.calls.iter().map(|call| call.arguments.as_str()));
        for (api, protocol) in PROTOCOLS {
            let usage = Usage { fresh: 7, cache_read: 5, cache_write: 3, output: 2 };
            let stream = protocol.stream(&reply, usage).join(": keep-alive\n\n");
            let stream = stream.replace('\n', ["\n", "\r\n", "\r"][rng.usize(..3)]);
            let mut rest = stream.as_bytes();
            let longest = [1, 7, 300][rng.usize(..3)];
            let pieces = std::iter::from_fn(|| {
                (!rest.is_empty()).then(|| rest.split_off(..rng.usize(..=longest).min(rest.len())))?
            });

            let split = assemble(api, pieces);
            assert_eq!(split, assemble(api, [stream.as_bytes()]), "seed {seed}, {api:?}");
            assert_eq!(split.0.end, Ok(Stop::Finished), "seed {seed}, {api:?}");
            assert_eq!(
                split.0.parts.iter().map(Part::text).collect::<Vec<_>>(),
                said,
                "seed {seed}, {api:?}"
            );
        }
    }
}

#[test]
fn a_stream_cut_at_any_byte_is_retried_or_whole() {
    let reply =
        Reply { reasoning: "Hm.".into(), ..say("日本").and_call("bash", json!({"command": "true"})) };
    for (api, protocol) in PROTOCOLS {
        let stream = protocol.stream(&reply, Usage::default()).concat();
        let complete = whole(api, &stream).parts;
        for end in 0..stream.len() {
            let cut = assemble(api, [&stream.as_bytes()[..end]]).0;
            assert!(is_transient(&cut) || cut.parts == complete, "{api:?} at {end}: {cut:?}");
        }
    }
}

#[test]
fn chat_calls_are_told_apart_without_a_usable_index_or_id() {
    let piece = |index: Value, id: &str, name: &str, arguments: Value| json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]});
    let (none, zero, one) = (|| Value::Null, || json!(0), || json!(1));
    let cases = [
        (
            "no index",
            vec![
                piece(none(), "a", "f", json!("{\"x\"")),
                piece(none(), "", "", json!(":1}")),
                piece(none(), "b", "g", json!("")),
            ],
            ["a f {\"x\":1}", "b g {}"],
        ),
        (
            "one index",
            vec![piece(zero(), "a", "f", json!("{}")), piece(zero(), "b", "f", json!("{}"))],
            ["a f {}", "b f {}"],
        ),
        (
            "neither",
            vec![piece(none(), "", "f", json!("{}")), piece(none(), "", "f", json!("{}"))],
            [" f {}", " f {}"],
        ),
        (
            "one id",
            vec![piece(zero(), "a", "f", json!("{}")), piece(one(), "a", "g", json!({"x": 1}))],
            ["a f {}", "a g {\"x\":1}"],
        ),
        (
            "interleaved, with names and ids repeated",
            vec![
                piece(zero(), "a", "f", json!("{\"x\":")),
                piece(one(), "b", "g", json!("{")),
                piece(zero(), "a", "f", json!("{}}")),
                piece(one(), "b", "g", json!("}")),
                piece(one(), "b", "g", Value::Null),
            ],
            ["a f {\"x\":{}}", "b g {}"],
        ),
    ];
    for (case, deltas, expected) in cases {
        assert_eq!(calls(&whole(Api::OpenaiChat, &chat_stream(deltas, Value::Null))), expected, "{case}");
    }
}

#[test]
fn a_finish_reason_on_every_chunk_ends_nothing() {
    let chunk = |text| json!({"choices": [{"delta": {"content": text}, "finish_reason": "stop"}]});
    let attempt = whole(Api::OpenaiChat, &sse(["one ", "two"].map(chunk)));
    assert_eq!(attempt.parts[0].text(), "one two");
}

#[test]
fn a_malformed_or_garbled_reply_is_retried() {
    let malformed =
        json!({"choices": [{"finish_reason": "stop", "native_finish_reason": "MALFORMED_RESPONSE"}]});
    assert!(is_transient(&whole(Api::OpenaiChat, &sse([malformed]))));
    let garbled = format!("data: {{\"choices\n\n{}", chat_stream([json!({"content": "a"})], Value::Null));
    assert!(is_transient(&whole(Api::OpenaiChat, &garbled)));
}

#[test]
fn a_call_cut_before_its_arguments_is_not_one_without_any() {
    let start = chat_chunk(json!({"tool_calls": [{"id": "a", "function": {"name": "f"}}]}));
    let attempt = whole(Api::OpenaiChat, &sse([start, json!({"choices": [{"finish_reason": "length"}]})]));
    assert_eq!((calls(&attempt), attempt.end), (vec!["a f {".to_owned()], Ok(Stop::OutputLimit)));
}

#[test]
fn responses_calls_need_no_index_or_item_id_but_must_be_done() {
    let item = |stage: &str, id: &str, arguments: &str| {
        let item = json!({"type": "function_call", "call_id": id, "name": "f", "arguments": arguments});
        json!({"type": format!("response.output_item.{stage}"), "item": item})
    };
    let delta =
        |id, text| json!({"type": "response.function_call_arguments.delta", "item_id": id, "delta": text});
    let mut events =
        vec![item("added", "a", ""), delta("a", "{\"x\""), item("added", "b", ""), delta("b", "{}")];
    events.extend([
        item("done", "a", "{\"x\":1}"),
        item("done", "b", "{}"),
        json!({"type": "response.completed"}),
    ]);
    assert_eq!(calls(&whole(Api::OpenaiResponses, &sse(events.clone()))), ["a f {\"x\":1}", "b f {}"]);
    events.remove(5);
    assert!(is_transient(&whole(Api::OpenaiResponses, &sse(events))));
}

#[test]
fn reasoning_that_is_sealed_only_at_the_end_is_kept_sealed() {
    let sealed = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "late"});
    let done = json!({"type": "response.output_item.done", "item": {"type": "reasoning", "id": "rs_1"}});
    let end = json!({"type": "response.completed", "response": {"output": [sealed]}});
    let reasoning = Part::Reasoning { text: String::new(), signed: true, echo: Some(sealed) };
    assert_eq!(whole(Api::OpenaiResponses, &sse([done, end])).parts, [reasoning]);
}

#[test]
fn messages_blocks_may_overlap_and_start_without_input() {
    let start = |index, id| json!({"type": "content_block_start", "index": index, "content_block": {"type": "tool_use", "id": id, "name": "f"}});
    let delta = |index, text| json!({"type": "content_block_delta", "index": index, "delta": {"type": "input_json_delta", "partial_json": text}});
    let events =
        [start(0, "a"), delta(0, "{\"x\":"), start(1, "b"), delta(0, "1}"), json!({"type": "message_stop"})];
    assert_eq!(calls(&whole(Api::Anthropic, &sse(events))), ["a f {\"x\":1}", "b f {}"]);
}

#[test]
fn an_error_inside_a_stream_is_judged_like_any_other() {
    let overflow =
        json!({"code": 500, "type": "exceed_context_size_error", "message": "too much", "n_ctx": 4096});
    for (api, stream) in [
        (Api::OpenaiChat, sse([chat_chunk(json!({"content": "a"})), json!({"error": overflow})])),
        (Api::OpenaiChat, format!("error: {overflow}\n\n")),
        (Api::OpenaiChat, format!("{:#}", json!({"error": overflow}))),
        (Api::OpenaiResponses, sse([json!({"type": "response.failed", "response": {"error": overflow}})])),
        (Api::Anthropic, sse([json!({"type": "error", "error": overflow})])),
    ] {
        assert_eq!(
            whole(api, &stream).end.unwrap_err().kind,
            FailureKind::Overflow { window: Some(4096) },
            "{stream}"
        );
    }
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    assert!(is_transient(&whole(Api::Anthropic, &sse([overloaded]))));
}

#[test]
fn a_stream_past_a_limit_is_refused() {
    let endless_line = vec![b'x'; 1 << 20];
    let (attempt, _) = assemble(Api::OpenaiChat, [&endless_line[..]; 17]);
    assert_has(&attempt.end.unwrap_err().message, "over the limit of 16 MiB");
    let block = sse([json!({"type": "content_block_start", "content_block": {"type": "text"}})]);
    assert_has(&whole(Api::Anthropic, &block.repeat(5000)).end.unwrap_err().message, "4,096 blocks");
    let deep = format!("data: {}\n\n", "{\"a\":".repeat(100_000));
    assert!(is_transient(&whole(Api::OpenaiChat, &deep)));
}
