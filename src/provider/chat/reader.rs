//! A chat completions stream. Servers differ most in how they say which call a piece belongs to.

use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use crate::message::{Part, ToolCall};
use crate::provider::failure::Failure;
use crate::provider::json::Lenient;
use crate::provider::partial_reply::{PartialReply, arguments_text};
use crate::provider::reader::{StreamEnd, StreamReader};
use crate::session::Stop;

const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];

/// The numbers are places in the reply.
#[derive(Default)]
pub struct Reader {
    text: Option<usize>,
    reasoning: Option<usize>,
    /// With the index that the server gave.
    calls: Vec<(usize, Option<u64>)>,
    /// OpenRouter's structured reasoning.
    details: Vec<Map<String, Value>>,
    /// Claude's own, as LiteLLM passes them on.
    thinking_blocks: Vec<Value>,
    finish_reason: Option<String>,
    /// More came after a finish reason, so that this server's reasons do not prove the end.
    finishes_early: bool,
    refused: bool,
    malformed: bool,
}

impl StreamReader for Reader {
    fn event(&mut self, _: &str, chunk: &Value, reply: &mut PartialReply) -> Result<Option<Stop>, Failure> {
        let choice = &chunk["choices"][0];
        let size = (reply.bytes, reply.parts.len());
        self.take_reasoning(&choice["delta"], reply);
        self.take_text(&choice["delta"], reply);
        let pieces = choice["delta"]["tool_calls"].items();
        for piece in pieces {
            self.take_call(piece, reply);
        }
        if size != (reply.bytes, reply.parts.len()) {
            self.finishes_early |= self.finish_reason.is_some();
            reply.reported.is_final = false;
        }
        if let Some(usage) = [&chunk["usage"], &choice["usage"]].into_iter().find(|usage| usage.is_object()) {
            reply.reported.read_inclusive(usage);
        }
        reply.reported.read_tier(&chunk["service_tier"]);
        reply.reported.read_timings(&chunk["timings"]);
        if choice["error"].is_object() {
            return Err(Failure::in_stream(choice));
        }
        if !choice["finish_reason"].text().is_empty() {
            self.finish_reason = Some(choice["finish_reason"].text().to_lowercase());
        }
        let reasons = [&choice["finish_reason"], &choice["native_finish_reason"]];
        self.malformed |= reasons.iter().any(|reason| reason.text().contains("MALFORMED"));
        Ok(None)
    }

    fn end_of_stream(&mut self, end: StreamEnd, reply: &mut PartialReply) -> Option<Result<Stop, Failure>> {
        let reason = match self.finish_reason.take() {
            Some(_) if end == StreamEnd::Broken && self.finishes_early => return None,
            Some(reason) => reason,
            // Snowflake gives no reason.
            None if end == StreamEnd::Done && self.looks_whole(reply) => "stop".to_owned(),
            None => return None,
        };
        self.close_reasoning(reply);
        let is_empty = self.text.is_none() && self.calls.is_empty();
        Some(match reason.as_str() {
            _ if self.malformed && is_empty => Err(Failure::transient("the model's reply was malformed")),
            "error" | "network_error" | "insufficient_system_resource" => {
                Err(Failure::transient(format!("the server ended the reply with the reason `{reason}`")))
            }
            "length" | "max_tokens" => Ok(Stop::OutputLimit),
            _ if self.refused || reason.starts_with("content_filter") => Ok(Stop::Refusal),
            _ => Ok(Stop::Finished),
        })
    }
}

impl Reader {
    /// A gateway may add `[DONE]` to a stream that was cut, which shows in a call's arguments.
    fn looks_whole(&self, reply: &PartialReply) -> bool {
        let is_whole =
            |(at, _): &(usize, _)| serde_json::from_str::<IgnoredAny>(reply.parts[*at].text()).is_ok();
        let has_content = self.text.is_some() || !self.calls.is_empty();
        has_content && (reply.reported.is_final || self.calls.iter().all(is_whole))
    }

    fn take_text(&mut self, delta: &Value, reply: &mut PartialReply) {
        self.refused |= !delta["refusal"].text().is_empty();
        let pieces = delta["content"].items().iter().map(|piece| &piece["text"]);
        for text in [&delta["content"], &delta["refusal"]].into_iter().chain(pieces).map(Lenient::text) {
            if !text.is_empty() {
                let at = *self.text.get_or_insert_with(|| reply.open_text());
                reply.append(at, text);
            }
        }
    }

    fn take_reasoning(&mut self, delta: &Value, reply: &mut PartialReply) {
        // Mistral puts it among the pieces of the content.
        for piece in delta["content"].items().iter().flat_map(|piece| piece["thinking"].items()) {
            let at = *self.reasoning.get_or_insert_with(|| reply.open_reasoning());
            reply.append(at, piece["text"].text());
            reply.set_echo(at, json!({"field": "thinking"}));
        }
        // Some servers send the same text under two names.
        let field = REASONING_FIELDS.into_iter().find(|field| !delta[field].text().is_empty());
        let details = delta["reasoning_details"].items();
        let blocks = delta["thinking_blocks"].items();
        if field.is_none() && details.is_empty() && blocks.is_empty() {
            return;
        }
        let at = *self.reasoning.get_or_insert_with(|| reply.open_reasoning());
        if let Some(field) = field {
            reply.append(at, delta[field].text());
            reply.set_echo(at, json!({"field": field}));
        }
        for detail in details.iter().filter_map(Value::as_object) {
            if field.is_none() {
                reply.append(at, detail.get("text").or(detail.get("summary")).map_or("", Lenient::text));
            }
            self.take_detail(detail);
        }
        for piece in blocks {
            self.take_thinking_block(piece);
        }
    }

    /// A block grows until its signature comes.
    fn take_thinking_block(&mut self, piece: &Value) {
        if piece["type"] == "redacted_thinking" {
            return self.thinking_blocks.push(json!({"type": "redacted_thinking", "data": piece["data"]}));
        }
        let mut open = self.thinking_blocks.pop_if(|last| !is_sealed(last)).unwrap_or_default();
        let mut text = match open["thinking"].take() {
            Value::String(text) => text,
            _ => String::new(),
        };
        let (more, signature) = (piece["thinking"].text(), piece["signature"].text());
        // Some versions repeat the whole text with the signature.
        if signature.is_empty() || more != text {
            text.push_str(more);
        }
        let mut block = json!({"type": "thinking", "signature": signature});
        block["thinking"] = text.into();
        self.thinking_blocks.push(block);
    }

    /// Neighbouring pieces of one text join; encrypted entries stay apart.
    fn take_detail(&mut self, piece: &Map<String, Value>) {
        let is_text =
            matches!(piece.get("type").map(Lenient::text), Some("reasoning.text" | "reasoning.summary"));
        let continues =
            |last: &&mut Map<_, _>| ["type", "index"].iter().all(|key| last.get(*key) == piece.get(*key));
        let Some(last) = self.details.last_mut().filter(|last| is_text && continues(last)) else {
            self.details.push(piece.clone());
            return;
        };
        for (key, value) in piece.iter().filter(|(_, value)| !value.is_null() && **value != "") {
            match (key.as_str(), last.get_mut(key)) {
                ("text" | "summary", Some(Value::String(text))) => text.push_str(value.text()),
                _ => {
                    last.insert(key.clone(), value.clone());
                }
            }
        }
    }

    fn close_reasoning(&mut self, reply: &mut PartialReply) {
        let Some(at) = self.reasoning else { return };
        let is_signed = |detail: &Map<String, Value>| {
            ["signature", "data"]
                .iter()
                .any(|key| detail.get(*key).is_some_and(|signature| !signature.text().is_empty()))
        };
        if self.details.iter().any(is_signed) {
            reply.sign(at);
        }
        if !self.details.is_empty() {
            reply.set_echo(at, json!({"details": self.details}));
        }
        self.thinking_blocks.retain(is_sealed);
        if !self.thinking_blocks.is_empty() {
            reply.sign(at);
            reply.set_echo(at, json!({"thinking_blocks": self.thinking_blocks}));
        }
        // A signature may arrive after the calls, yet reasoning leads its reply.
        reply.parts[..=at].rotate_right(1);
    }

    fn take_call(&mut self, piece: &Value, reply: &mut PartialReply) {
        let (index, id, name) =
            (piece["index"].as_u64(), piece["id"].text(), piece["function"]["name"].text());
        let arguments = arguments_text(&piece["function"]["arguments"]);
        let at = self.continued(index, id, reply).and_then(|(at, call)| {
            // Without distinct ids, only a fresh start after whole arguments marks a new call.
            let starts_anew =
                !name.is_empty() && (name != call.name || arguments.trim_start().starts_with('{'));
            let is_whole =
                || !call.name.is_empty() && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
            (!(starts_anew && is_whole())).then_some(at)
        });
        let at = at.unwrap_or_else(|| {
            let at = reply.open_call(id, name);
            self.calls.push((at, index));
            at
        });
        if let Some(call) = reply.call(at).filter(|call| call.id.is_empty()) {
            id.clone_into(&mut call.id);
        }
        reply.name_call(at, name);
        reply.append(at, &arguments);
        if piece["extra_content"].is_object() {
            reply.set_echo(at, json!({"extra_content": piece["extra_content"]}));
        }
    }

    /// The latest call that neither the index nor the id rules out.
    fn continued<'a>(
        &self,
        index: Option<u64>,
        id: &str,
        reply: &'a PartialReply,
    ) -> Option<(usize, &'a ToolCall)> {
        let mut same_index = self.calls.iter().rev().filter(|(_, own)| index.is_none() || *own == index);
        same_index.find_map(|(at, _)| match &reply.parts[*at] {
            Part::Call(call) if id.is_empty() || call.id.is_empty() || call.id == id => Some((*at, call)),
            _ => None,
        })
    }
}

fn is_sealed(block: &Value) -> bool {
    !(block["signature"].text().is_empty() && block["data"].text().is_empty())
}
