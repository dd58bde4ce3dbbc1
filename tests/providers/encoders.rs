//! Encoding a history on each protocol, and judging it as a provider would.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use tiller::internals::{
    Body, Cause, Change, Client, Context, EntryId, Log, ModelRef, Part, Places, Purpose, Reply, Rewrite,
    Settings, SetupInputs, Stop, UserMessage,
};

use super::PROTOCOLS;
use crate::support::{APIS, Request};

/// In the order of `PROTOCOLS`. They never send anything.
pub struct Encoders(pub [(ModelRef, Client); 3]);

impl Encoders {
    pub fn new() -> Self {
        let places = Places::at("/no/config".into(), "/no/data".into(), "/no/project".into());
        Self(APIS.map(|api| {
            let settings =
                format!("providers.test-{api} = {{ api = '{api}', base_url = 'http://model.invalid' }}");
            let model: ModelRef = format!("test-{api}/m").parse().unwrap();
            (model.clone(), Client::new(&model, &toml::from_str(&settings).unwrap(), &places, "s").unwrap())
        }))
    }

    /// The next request's body, or why a provider would refuse it.
    pub fn check(&self, protocol: usize, context: &Context) -> Result<String, String> {
        let (prompt, _) = context.request(context.blocks()).unwrap();
        let mut request = Request::with_body(self.0[protocol].1.encode(&prompt, context.workarounds()));
        PROTOCOLS[protocol].1.read(&mut request)?;
        let mut ids = request.messages.iter().flat_map(|message| &message.call_ids);
        if let Some(id) = ids.find(|id| id.len() > [40, 64, 64][protocol]) {
            return Err(format!("the id {id} is too long"));
        }
        check_reasoning(&request.body).map(|()| request.raw)
    }

    /// Goes on from a log with a message, on each protocol.
    pub fn check_resuming(&self, mut log: Log) -> Result<(), String> {
        let mut context = Context::of(&log.entries);
        // The model in use comes first, since a switch drops its reasoning.
        let in_use =
            self.0.iter().position(|(model, _)| context.setup().is_some_and(|setup| setup.model == *model));
        (0..3).map(|n| (n + in_use.unwrap_or(0)) % 3).try_for_each(|protocol| {
            let model = &self.0[protocol].0;
            let switch = (in_use != Some(protocol)).then(|| switch_to(model));
            for body in switch.into_iter().chain([Body::User(UserMessage::new("go on"))]) {
                context.apply(&log.push(Timestamp::UNIX_EPOCH, body));
            }
            self.check(protocol, &context).map(drop)
        })
    }
}

pub fn switch_to(model: &ModelRef) -> Body {
    let setup = SetupInputs::new("/project", "2026-01-01", Vec::new(), Vec::new())
        .setup(model.clone(), &Settings::default());
    Body::Rewrite(Rewrite::new(Cause::Model, Change::Setup(Arc::new(setup))))
}

pub fn reply_entry(model: &ModelRef, parts: Vec<Part>, stop: Stop) -> Reply {
    Reply {
        request: EntryId(0),
        purpose: Purpose::Step,
        model: model.clone(),
        parts,
        stop,
        bill: None,
        duration_ms: 0,
        diagnosis: Default::default(),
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
        if (item["type"] == "reasoning" && next["type"] != "reasoning" && !is_reply(next))
            || last_block["type"] == "thinking"
        {
            return Err(format!("nothing follows the reasoning in {item}"));
        }
        if item["id"].as_str().is_some_and(|id| !id.starts_with("msg_tiller_")) && !follows_reasoning {
            return Err(format!("{item} has an id without its reasoning"));
        }
    }
    let blocks =
        items.iter().flat_map(|item| [&item["content"], &item["tool_calls"]]).filter_map(Value::as_array);
    let mut names = blocks
        .flatten()
        .chain(items)
        .filter_map(|item| item.get("function").unwrap_or(item)["name"].as_str());
    let is_plain = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    match names.find(|name| !(1..=64).contains(&name.len()) || !is_plain(name)) {
        Some(name) => Err(format!("a call is named {name:?}")),
        None => Ok(()),
    }
}
