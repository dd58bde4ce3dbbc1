//! A Messages stream. Blocks may overlap, so each is found by its index.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::provider::Failure;
use crate::provider::bill::count;
use crate::provider::draft::Draft;
use crate::provider::events::Lenient;
use crate::provider::stream::Protocol;
use crate::session::Stop;

#[derive(Default)]
pub struct Reader {
    blocks: BTreeMap<Option<u64>, Block>,
    stop_reason: String,
}

struct Block {
    /// Its place in the draft.
    at: usize,
    signature: Option<String>,
    /// Input that came whole at the start of a call. Any deltas replace it.
    input: Option<String>,
}

impl Protocol for Reader {
    fn event(&mut self, kind: &str, event: &Value, draft: &mut Draft) -> Result<Option<Stop>, Failure> {
        let index = event["index"].as_u64();
        match kind {
            "message_start" => draft.reported.read_disjoint(&event["message"]["usage"]),
            "content_block_start" => {
                self.close(index, draft);
                self.blocks.extend(Block::open(&event["content_block"], draft).map(|block| (index, block)));
            }
            "content_block_delta" => self.extend(index, &event["delta"], draft),
            "message_delta" => {
                draft.reported.read_disjoint(&event["usage"]);
                draft.reported.is_final |= count(&event["usage"]["output_tokens"]).is_some();
                if let Some(reason) = event["delta"]["stop_reason"].as_str() {
                    reason.clone_into(&mut self.stop_reason);
                }
            }
            "message_stop" => return self.end(draft).map(Some),
            _ => {}
        }
        Ok(None)
    }
}

impl Reader {
    fn extend(&mut self, index: Option<u64>, delta: &Value, draft: &mut Draft) {
        if delta["type"] == "text_delta" {
            self.blocks.entry(index).or_insert_with(|| Block {
                at: draft.open_text(),
                signature: None,
                input: None,
            });
        }
        let Some(block) = self.blocks.get_mut(&index) else { return };
        match delta["type"].text() {
            "text_delta" => draft.append(block.at, delta["text"].text()),
            "thinking_delta" => draft.append(block.at, delta["thinking"].text()),
            "input_json_delta" => draft.append(block.at, delta["partial_json"].text()),
            "signature_delta" => block.signature.get_or_insert_default().push_str(delta["signature"].text()),
            _ => {}
        }
    }

    fn close(&mut self, index: Option<u64>, draft: &mut Draft) {
        let Some(Block { at, signature, input }) = self.blocks.remove(&index) else { return };
        if let Some(input) = input.filter(|_| draft.parts[at].text().is_empty()) {
            draft.append(at, &input);
        }
        if let Some(signature) = signature {
            draft.sign(at);
            draft.set_echo(at, json!({"signature": signature}));
        }
    }

    fn end(&mut self, draft: &mut Draft) -> Result<Stop, Failure> {
        while let Some(index) = self.blocks.keys().next().copied() {
            self.close(index, draft);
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
    fn open(start: &Value, draft: &mut Draft) -> Option<Self> {
        let (at, text) = match start["type"].text() {
            "text" => (draft.open_text(), start["text"].text()),
            "thinking" => (draft.open_reasoning(), start["thinking"].text()),
            "tool_use" => (draft.open_call(start["id"].text(), start["name"].text()), ""),
            "redacted_thinking" => {
                let at = draft.open_reasoning();
                draft.sign(at);
                draft.set_echo(at, json!({"redacted": start["data"]}));
                (at, "")
            }
            _ => return None,
        };
        draft.append(at, text);
        let signature =
            start["signature"].as_str().filter(|signature| !signature.is_empty()).map(str::to_owned);
        let input =
            Some(&start["input"]).filter(|input| input.as_object().is_some_and(|map| !map.is_empty()));
        Some(Self { at, signature, input: input.map(Value::to_string) })
    }
}
