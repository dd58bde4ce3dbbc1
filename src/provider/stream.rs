//! From the bytes of a response to a reply. Pure, so that it can be fed in any pieces.

use std::mem;

use super::failure::Failure;
use super::json::{JsonReader, Lenient};
use super::partial_reply::{Delta, PartialReply};
use super::reader::{StreamEnd, StreamReader};
use super::sse::{EventParser, SseEvent};
use super::think_tags::{ThinkFilter, split_reasoning};
use super::usage::ReportedUsage;
use super::{chat, messages, responses};
use crate::message::Part;
use crate::session::{CacheDiagnosis, Stop};
use crate::settings::Api;
use crate::text::{estimate_tokens, one_line};

const MAX_STREAM_BYTES: usize = 512 << 20;
const MAX_REPLY_BYTES: usize = 16 << 20;
const MAX_PARTS: usize = 4096;

/// One try at a request.
#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    /// Empty after a failure.
    pub parts: Vec<Part>,
    pub end: Result<Stop, Failure>,
    /// Why the provider declined to answer, if it said.
    pub refusal: Option<String>,
    pub diagnosis: CacheDiagnosis,
    pub(super) reported: ReportedUsage,
    /// An estimate of all that arrived, kept or not.
    pub(super) output_tokens: u64,
    /// A guess at the prompt's cached tokens, for when none are reported.
    pub(super) likely_cached: u64,
}

impl Attempt {
    /// How it ended, as the log has it.
    pub fn stop(&self) -> Stop {
        self.end.clone().unwrap_or_else(|failure| Stop::Failed(failure.message))
    }

    pub(super) fn unanswered(likely_cached: u64) -> Self {
        let (parts, refusal, reported, output_tokens) = Default::default();
        Self {
            parts,
            end: Ok(Stop::Interrupted),
            refusal,
            diagnosis: CacheDiagnosis::default(),
            reported,
            output_tokens,
            likely_cached,
        }
    }
}

pub struct Assembler {
    reader: Box<dyn StreamReader>,
    parser: EventParser,
    json: JsonReader,
    reply: PartialReply,
    think_filter: ThinkFilter,
    bytes: usize,
    saw_event: bool,
    end: Option<Result<Stop, Failure>>,
}

impl Assembler {
    pub fn new(api: Api) -> Self {
        let reader: Box<dyn StreamReader> = match api {
            Api::OpenaiChat => Box::<chat::Reader>::default(),
            Api::OpenaiResponses => Box::<responses::Reader>::default(),
            Api::Anthropic => Box::<messages::Reader>::default(),
        };
        let (parser, json, reply, think_filter) = Default::default();
        Self { reader, parser, json, reply, think_filter, bytes: 0, saw_event: false, end: None }
    }

    /// Returns what these bytes add to the reply.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Vec<Delta> {
        self.bytes += bytes.len();
        while self.end.is_none() && !bytes.is_empty() {
            self.end = match self.parser.next(&mut bytes) {
                Ok(event) => event.and_then(|event| self.take(&event)),
                Err(failure) => Some(Err(failure)),
            };
            if self.reply.bytes > MAX_REPLY_BYTES
                || self.reply.parts.len() > MAX_PARTS
                || self.bytes > MAX_STREAM_BYTES
            {
                self.end = Some(Err(Failure::fatal(
                    "the reply is over a limit: 16 MiB of text, 4,096 blocks or 512 MiB of stream",
                )));
            }
        }
        self.think_filter.apply(mem::take(&mut self.reply.deltas))
    }

    pub fn has_ended(&self) -> bool {
        self.end.is_some()
    }

    fn take(&mut self, event: &SseEvent) -> Option<Result<Stop, Failure>> {
        self.saw_event = true;
        let data = event.data.trim();
        if data == "[DONE]" {
            return Some(
                self.reader
                    .end_of_stream(StreamEnd::Done, &mut self.reply)
                    .unwrap_or_else(|| Err(Failure::cut_short())),
            );
        }
        let Some(json) = self.json.read(data) else {
            return match (event.name.as_str(), data.starts_with('{')) {
                ("error", _) => Some(Err(Failure::in_stream(&data.into()))),
                // Going on would silently lose a piece of the reply.
                (_, true) => Some(Err(Failure::transient("the server sent a stream event that is not JSON"))),
                (_, false) => None,
            };
        };
        let kind = match json["type"].text() {
            "" => event.name.as_str(),
            kind => kind,
        };
        let end = self.reader.event(kind, &json, &mut self.reply).transpose();
        let has_error =
            [&json["error"], &json[0]["error"]].iter().any(|e| e.is_object() || !e.text().is_empty());
        if has_error || kind == "error" || event.name == "error" {
            return Some(Err(Failure::in_stream(&json)));
        }
        end
    }

    /// No more bytes will come. `broken` says why, if the connection did not end in order.
    pub fn finish(mut self, broken: Option<Failure>) -> Attempt {
        let how = if broken.is_some() { StreamEnd::Broken } else { StreamEnd::Closed };
        let end = self.end.take().or_else(|| {
            let last = self.parser.finish().filter(|_| broken.is_none());
            let end = last.and_then(|event| self.take(&event));
            end.or_else(|| self.reader.end_of_stream(how, &mut self.reply))
        });
        let end = end.unwrap_or_else(|| Err(broken.unwrap_or_else(|| self.unfinished_failure())));
        self.into_attempt(end)
    }

    pub(super) fn into_attempt(mut self, end: Result<Stop, Failure>) -> Attempt {
        let output_tokens = self.reply.parts.iter().map(|part| estimate_tokens(part.text())).sum();
        let reported = self.reply.reported.clone();
        let (refusal, diagnosis) = (self.reply.refusal.take(), mem::take(&mut self.reply.diagnosis));
        if let Ok(stop) = &end {
            split_reasoning(&mut self.reply.parts, stop);
        }
        let parts = match &end {
            Ok(stop) => self.reply.into_parts(stop),
            Err(_) => Vec::new(),
        };
        Attempt { parts, end, refusal, diagnosis, reported, output_tokens, likely_cached: 0 }
    }

    fn unfinished_failure(&mut self) -> Failure {
        let stray = self.parser.stray.trim();
        match self.json.read(stray) {
            Some(body) if !(body["error"].is_null() && body[0]["error"].is_null()) => {
                Failure::in_stream(&body)
            }
            _ if self.saw_event
                || stray.is_empty()
                || "data".starts_with(stray)
                || "event".starts_with(stray) =>
            {
                Failure::cut_short()
            }
            _ => Failure::fatal(format!(
                "the server answered with something other than an event stream: {}; check `base_url` and `api`",
                one_line(stray, 200)
            )),
        }
    }
}
