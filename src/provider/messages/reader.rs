//! A Messages stream. Blocks may overlap, so each is found by its index.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::provider::failure::Failure;
use crate::provider::json::{Lenient, count};
use crate::provider::partial_reply::PartialReply;
use crate::provider::reader::StreamReader;
use crate::session::Stop;
use crate::text::one_line;

#[derive(Default)]
pub struct Reader {
    blocks: BTreeMap<Option<u64>, Block>,
    stop_reason: String,
}

struct Block {
    /// Its place in the reply.
    at: usize,
    signature: Option<String>,
    /// Input that came whole at the start of a call. Any deltas replace it.
    input: Option<String>,
}

impl StreamReader for Reader {
    fn event(
        &mut self,
        kind: &str,
        event: &Value,
        reply: &mut PartialReply,
    ) -> Result<Option<Stop>, Failure> {
        let index = event["index"].as_u64();
        match kind {
            "message_start" => {
                let message = &event["message"];
                reply.reported.read_disjoint(&message["usage"]);
                reply.note_diagnosis(&message["id"], &message["diagnostics"]["cache_miss_reason"]["type"]);
            }
            "content_block_start" => {
                self.close(index, reply);
                self.blocks.extend(Block::open(&event["content_block"], reply).map(|block| (index, block)));
            }
            "content_block_delta" => self.extend(index, &event["delta"], reply),
            "message_delta" => {
                reply.reported.read_disjoint(&event["usage"]);
                reply.reported.is_final |= count(&event["usage"]["output_tokens"]).is_some();
                if let Some(explanation) = event["delta"]["stop_details"]["explanation"].as_str() {
                    reply.refusal = Some(one_line(explanation, 600));
                }
                if let Some(reason) = event["delta"]["stop_reason"].as_str() {
                    reason.clone_into(&mut self.stop_reason);
                }
            }
            "message_stop" => return self.end(reply).map(Some),
            _ => {}
        }
        Ok(None)
    }
}

impl Reader {
    fn extend(&mut self, index: Option<u64>, delta: &Value, reply: &mut PartialReply) {
        if delta["type"] == "text_delta" {
            self.blocks.entry(index).or_insert_with(|| Block {
                at: reply.open_text(),
                signature: None,
                input: None,
            });
        }
        let Some(block) = self.blocks.get_mut(&index) else { return };
        match delta["type"].text() {
            "text_delta" => reply.append(block.at, delta["text"].text()),
            "thinking_delta" => reply.append(block.at, delta["thinking"].text()),
            "input_json_delta" => reply.append(block.at, delta["partial_json"].text()),
            "signature_delta" => block.signature.get_or_insert_default().push_str(delta["signature"].text()),
            _ => {}
        }
    }

    fn close(&mut self, index: Option<u64>, reply: &mut PartialReply) {
        let Some(Block { at, signature, input }) = self.blocks.remove(&index) else { return };
        if let Some(input) = input.filter(|_| reply.parts[at].text().is_empty()) {
            reply.append(at, &input);
        }
        if let Some(signature) = signature {
            reply.sign(at);
            reply.set_echo(at, json!({"signature": signature}));
        }
    }

    fn end(&mut self, reply: &mut PartialReply) -> Result<Stop, Failure> {
        while let Some(index) = self.blocks.keys().next().copied() {
            self.close(index, reply);
        }
        match self.stop_reason.as_str() {
            "max_tokens" | "model_context_window_exceeded" => Ok(Stop::OutputLimit),
            "refusal" => Ok(Stop::Refusal),
            "schema_enforcement_failed" => Err(Failure::transient("the model's call did not fit its schema")),
            _ => Ok(Stop::Finished),
        }
    }
}

impl Block {
    fn open(start: &Value, reply: &mut PartialReply) -> Option<Self> {
        let (at, text) = match start["type"].text() {
            "text" => (reply.open_text(), start["text"].text()),
            "thinking" => (reply.open_reasoning(), start["thinking"].text()),
            "tool_use" => (reply.open_call(start["id"].text(), start["name"].text()), ""),
            "redacted_thinking" => {
                let at = reply.open_reasoning();
                reply.sign(at);
                reply.set_echo(at, json!({"redacted": start["data"]}));
                (at, "")
            }
            _ => return None,
        };
        reply.append(at, text);
        let signature =
            start["signature"].as_str().filter(|signature| !signature.is_empty()).map(str::to_owned);
        let input =
            Some(&start["input"]).filter(|input| input.as_object().is_some_and(|map| !map.is_empty()));
        Some(Self { at, signature, input: input.map(Value::to_string) })
    }
}
