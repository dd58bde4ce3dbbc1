//! A Responses stream. Deltas feed the screen; each item's `done` event gives its final text.

use serde_json::{Map, Value};

use crate::message::Part;
use crate::provider::failure::Failure;
use crate::provider::json::Lenient;
use crate::provider::partial_reply::{PartialReply, arguments_text};
use crate::provider::reader::StreamReader;
use crate::session::Stop;

#[derive(Default)]
pub struct Reader {
    /// One for each part of the reply, in the same order.
    items: Vec<Item>,
    refused: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Message,
    Reasoning,
    Call,
}

struct Item {
    kind: Kind,
    index: Option<u64>,
    /// Its id and, for a call, its call id. llama.cpp gives calls only the second, and no index.
    ids: [String; 2],
    done: bool,
}

impl StreamReader for Reader {
    fn event(
        &mut self,
        kind: &str,
        event: &Value,
        reply: &mut PartialReply,
    ) -> Result<Option<Stop>, Failure> {
        let index = event["output_index"].as_u64();
        let mut append = |kind, piece: &str| {
            let ids = [event["item_id"].text(), ""];
            let at = self.find(kind, index, ids).unwrap_or_else(|| self.open(kind, index, ids, reply));
            reply.append(at, piece);
        };
        match kind.strip_prefix("response.").unwrap_or_default() {
            "output_text.delta" | "refusal.delta" => append(Kind::Message, event["delta"].text()),
            "function_call_arguments.delta" => append(Kind::Call, event["delta"].text()),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                append(Kind::Reasoning, event["delta"].text())
            }
            "reasoning_summary_part.added" if event["summary_index"].as_u64() > Some(0) => {
                append(Kind::Reasoning, "\n\n");
            }
            "output_item.added" => self.start(&event["item"], index, reply),
            "output_item.done" => self.complete(&event["item"], index, reply),
            end @ ("completed" | "incomplete" | "failed") => {
                return self.end(end, &event["response"], reply).map(Some);
            }
            _ => {}
        }
        Ok(None)
    }
}

impl Reader {
    /// The open item with this index, else with one of these ids, else the latest if nothing names it.
    fn find(&self, kind: Kind, index: Option<u64>, ids: [&str; 2]) -> Option<usize> {
        let latest = |fits: &dyn Fn(&Item) -> bool| {
            self.items.iter().rposition(|item| item.kind == kind && !item.done && fits(item))
        };
        latest(&|item| index.is_some() && item.index == index)
            .or_else(|| latest(&|item| item.has_any(ids)))
            .or_else(|| latest(&|item| kind != Kind::Call || ids == ["", ""] || item.ids == ["", ""]))
    }

    fn open(&mut self, kind: Kind, index: Option<u64>, ids: [&str; 2], reply: &mut PartialReply) -> usize {
        self.items.push(Item { kind, index, ids: ids.map(str::to_owned), done: false });
        match kind {
            Kind::Message => reply.open_text(),
            Kind::Reasoning => reply.open_reasoning(),
            Kind::Call => reply.open_call(ids[1], ""),
        }
    }

    fn start(&mut self, item: &Value, index: Option<u64>, reply: &mut PartialReply) {
        if let Some(kind) = Kind::of(item) {
            let at = self.open(kind, index, ids(item), reply);
            reply.name_call(at, item["name"].text());
        }
    }

    fn complete(&mut self, item: &Value, index: Option<u64>, reply: &mut PartialReply) {
        let Some(kind) = Kind::of(item) else { return };
        let at =
            self.find(kind, index, ids(item)).unwrap_or_else(|| self.open(kind, index, ids(item), reply));
        self.items[at].done = true;
        let texts = |list: &str, between: &str| {
            let texts =
                item[list].items().iter().map(|piece| piece.get("refusal").unwrap_or(&piece["text"]).text());
            texts.collect::<Vec<_>>().join(between)
        };
        match kind {
            Kind::Message => {
                self.refused |= item["content"].items().iter().any(|piece| piece["type"] == "refusal");
                reply.set_final_text(at, &texts("content", ""));
            }
            Kind::Reasoning => {
                let summary = texts("summary", "\n\n");
                reply
                    .set_final_text(at, &if summary.is_empty() { texts("content", "\n\n") } else { summary });
                keep_reasoning(at, item, reply);
                return;
            }
            Kind::Call => {
                reply.name_call(at, item["name"].text());
                reply.set_final_text(at, &arguments_text(&item["arguments"]));
                if let (Some(call), Some(id)) = (reply.call(at), item["call_id"].as_str()) {
                    id.clone_into(&mut call.id);
                }
            }
        }
        let mark = |name: &str| Some((name.to_owned(), item[name].as_str()?.into()));
        reply.set_echo(
            at,
            ["id", "status", "phase"].into_iter().filter_map(mark).collect::<Map<_, _>>().into(),
        );
    }

    fn end(&mut self, end: &str, response: &Value, reply: &mut PartialReply) -> Result<Stop, Failure> {
        reply.reported.read_inclusive(&response["usage"]);
        reply.reported.read_tier(&response["service_tier"]);
        if end == "failed" || response["status"] == "failed" {
            return Err(Failure::in_stream(&response["error"]));
        }
        reply.note_diagnosis(&response["id"], &response["prompt_cache_diagnostics"]["reason"]);
        let output = response["output"].items();
        if self.items.is_empty() {
            for item in output {
                self.complete(item, None, reply);
            }
        }
        // Azure sends the encrypted reasoning only here.
        for item in output.iter().filter(|item| !item["encrypted_content"].text().is_empty()) {
            let at =
                self.items.iter().position(|known| known.kind == Kind::Reasoning && known.has_any(ids(item)));
            if let Some(at) =
                at.filter(|at| !matches!(reply.parts[*at], Part::Reasoning { signed: true, .. }))
            {
                keep_reasoning(at, item, reply);
            }
        }
        match response["incomplete_details"]["reason"].text() {
            "content_filter" => Ok(Stop::Refusal),
            _ if end == "incomplete" || response["status"] == "incomplete" => Ok(Stop::OutputLimit),
            _ if self.items.iter().any(|item| item.kind == Kind::Call && !item.done) => {
                Err(Failure::cut_short())
            }
            _ if self.refused => Ok(Stop::Refusal),
            _ => Ok(Stop::Finished),
        }
    }
}

fn keep_reasoning(at: usize, item: &Value, reply: &mut PartialReply) {
    reply.set_echo(at, item.clone());
    if !item["encrypted_content"].text().is_empty() {
        reply.sign(at);
    }
}

fn ids(item: &Value) -> [&str; 2] {
    [item["id"].text(), item["call_id"].text()]
}

impl Item {
    fn has_any(&self, ids: [&str; 2]) -> bool {
        self.ids.iter().any(|own| !own.is_empty() && ids.contains(&own.as_str()))
    }
}

impl Kind {
    fn of(item: &Value) -> Option<Self> {
        match item["type"].text() {
            "message" => Some(Self::Message),
            "reasoning" => Some(Self::Reasoning),
            "function_call" => Some(Self::Call),
            _ => None,
        }
    }
}
