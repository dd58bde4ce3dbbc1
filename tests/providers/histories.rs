//! Whatever happened in a session, its history encodes validly on every protocol.

use std::sync::Arc;

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::Value;
use tiller::context::{Basis, Context};
use tiller::message::{Image, ModelRef, Part};
use tiller::provider::{Assembler, Client};
use tiller::session::{
    Body, Change, EntryId, Log, Notice, Purpose, Reply, Rewrite, Stop, ToolResult, UserMessage,
};
use tiller::settings::{Places, Settings};

use super::streams::{PROTOCOLS, random_reply};
use crate::support::{APIS, Request, Usage};

struct Session<'a> {
    rng: Rng,
    clients: &'a [(ModelRef, Client); 3],
    /// Which of the three is in use.
    current: usize,
    log: Log,
    context: Context,
    /// The last body, if nothing has been rewritten since.
    sent: Option<String>,
}

impl Session<'_> {
    fn log(&mut self, body: Body) {
        self.context.apply(&self.log.push(Timestamp::UNIX_EPOCH, body));
    }

    fn switch(&mut self) {
        self.current = self.rng.usize(..3);
        let basis = Basis::new("/project", "2026-01-01", Vec::new(), Vec::new());
        let setup = basis.setup(self.clients[self.current].0.clone(), &Settings::default());
        self.log(Body::Rewrite(Rewrite::new(Rewrite::MODEL, Change::Setup(Arc::new(setup)))));
        self.sent = None;
    }

    fn say(&mut self) {
        let text = ["go", " ", "\u{1c}", "日本\0"][self.rng.usize(..4)];
        self.log(Body::User(UserMessage::new(text)));
    }

    fn check(&mut self) -> Result<(), String> {
        let (prompt, _) = self.context.request(self.context.blocks()).unwrap();
        let (_, protocol) = PROTOCOLS[self.current];
        let raw = self.clients[self.current].1.encode(&prompt);
        let mut request = Request::with_body(raw.clone());
        protocol.read(&mut request)?;
        let ids = request.messages.iter().flat_map(|message| &message.call_ids);
        if let Some(id) = ids.into_iter().find(|id| id.len() > [40, 64, 64][self.current]) {
            return Err(format!("the id {id} is too long"));
        }
        check_reasoning(&request.body)?;
        let unmarked = raw.replace(r#","cache_control":{"type":"ephemeral"}"#, "");
        match self.sent.replace(unmarked.clone()) {
            Some(before) if !unmarked.starts_with(before.strip_suffix("]}").unwrap()) => {
                Err(format!("{unmarked}\ndoes not extend\n{before}"))
            }
            _ => Ok(()),
        }
    }

    fn reply(&mut self) {
        let (api, protocol) = PROTOCOLS[self.current];
        let mut scripted = random_reply(&mut self.rng);
        for call in &mut scripted.calls {
            call.id =
                ["", "functions.bash:", "é ", &"x".repeat(70)][self.rng.usize(..4)].to_owned() + &call.id;
            call.name = ["bash", "bash", "", "no such <tool>"][self.rng.usize(..4)].to_owned();
            if self.rng.u8(..4) == 0 {
                call.arguments =
                    ["", "[1]", "{\"a\": ", "{\"a\": \"\\ud800\"}", "null"][self.rng.usize(..5)].to_owned();
            }
        }
        let mut assembler = Assembler::new(api);
        assembler.feed(protocol.stream(&scripted, Usage::default()).concat().as_bytes());
        let mut parts = assembler.finish(None).parts;
        let stop = match self.rng.u8(..8) {
            0 => Stop::Interrupted,
            1 => Stop::Failed("cut".into()),
            _ => Stop::Finished,
        };
        if stop == Stop::Interrupted {
            parts.retain(|part| matches!(part, Part::Text { .. }));
        }
        let model = self.clients[self.current].0.clone();
        let request = EntryId(0);
        self.log(Body::Reply(Reply {
            request,
            purpose: Purpose::Step,
            model,
            parts,
            stop,
            bill: None,
            duration_ms: 0,
        }));
    }

    /// Returns whether the model has something to answer.
    fn run_calls(&mut self) -> bool {
        let ids: Vec<String> = self.context.open_calls().map(|call| call.id.clone()).collect();
        for id in &ids {
            // A crash loses the results from here on.
            if self.rng.u8(..8) == 0 {
                return false;
            }
            let mut result = ToolResult::error(id, ["", "out", "\n"][self.rng.usize(..3)]);
            result.images.extend(
                (self.rng.u8(..5) == 0).then(|| Image::new("image/png", vec![7; self.rng.usize(..2)])),
            );
            self.log(Body::ToolResult(result));
        }
        if !ids.is_empty() && self.rng.bool() {
            let call_id = ids.last().cloned();
            self.log(Body::Notice(Notice {
                measure: "budget_warnings".into(),
                text: "[BUDGET]".into(),
                call_id,
            }));
        }
        !ids.is_empty()
    }
}

/// The rules on reasoning and names that the scripted server does not check.
fn check_reasoning(body: &Value) -> Result<(), String> {
    let items = body["input"].as_array().or(body["messages"].as_array()).unwrap();
    let mut follows_reasoning = false;
    for (item, next) in items.iter().zip(items.iter().skip(1).chain([&Value::Null])) {
        let is_reply = |item: &Value| item["type"] == "function_call" || item["role"] == "assistant";
        follows_reasoning = item["type"] == "reasoning" || (follows_reasoning && is_reply(item));
        let last_block = item["content"].as_array().and_then(|blocks| blocks.last()).unwrap_or(&Value::Null);
        if (item["type"] == "reasoning" && !is_reply(next)) || last_block["type"] == "thinking" {
            return Err(format!("nothing follows the reasoning in {item}"));
        }
        if item["id"].is_string() && !follows_reasoning {
            return Err(format!("{item} has an id without its reasoning"));
        }
    }
    let text = body.to_string();
    match [r#""name":"""#, "<tool>"].into_iter().find(|name| text.contains(name)) {
        Some(name) => Err(format!("a call is named {name}")),
        None => Ok(()),
    }
}

#[test]
fn any_sequence_of_replies_interrupts_and_switches_encodes_validly() {
    let folder = tempfile::tempdir().unwrap();
    let places = Places::at(folder.path().into(), folder.path().into(), folder.path().into());
    let clients = APIS.map(|api| {
        let settings =
            format!("providers.test-{api} = {{ api = '{api}', base_url = 'http://model.invalid' }}");
        let model: ModelRef = format!("test-{api}/m").parse().unwrap();
        (model.clone(), Client::new(&model, &toml::from_str(&settings).unwrap(), &places, "s").unwrap())
    });
    for seed in 0..100 {
        let log = Log::new("s".into(), "/project".into());
        let (rng, context) = (Rng::with_seed(seed), Context::default());
        let mut session = Session { rng, clients: &clients, current: 0, log, context, sent: None };
        session.switch();
        session.say();
        for _ in 0..12 {
            session.check().unwrap_or_else(|fault| panic!("seed {seed}: {fault}"));
            session.reply();
            if !session.run_calls() || session.rng.u8(..5) == 0 {
                session.say();
            }
            if session.rng.u8(..4) == 0 {
                session.switch();
            }
        }
    }
}
