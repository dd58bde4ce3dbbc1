//! A reply as it grows, whichever protocol brings it.

use serde_json::Value;

use super::usage::ReportedUsage;
use crate::message::{Echo, Part, ToolCall};
use crate::session::{CacheDiagnosis, Stop};

/// Of a response. A longer one is a gateway's own.
const LONGEST_ID: usize = 128;

/// A piece of a reply that is still streaming.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delta {
    Text(String),
    Reasoning(String),
    /// A call to this tool has begun.
    Call(String),
    /// More of the latest call's arguments.
    Arguments(String),
}

#[derive(Default)]
pub(super) struct PartialReply {
    pub parts: Vec<Part>,
    /// Not yet passed on to the screen.
    pub deltas: Vec<Delta>,
    pub reported: ReportedUsage,
    pub diagnosis: CacheDiagnosis,
    /// Why the provider declined to answer.
    pub refusal: Option<String>,
    /// The size of all text so far.
    pub bytes: usize,
}

impl PartialReply {
    /// Like the other `open` functions, returns the place of the new part.
    pub fn open_text(&mut self) -> usize {
        self.open(Part::Text { text: String::new(), echo: None })
    }

    pub fn open_reasoning(&mut self) -> usize {
        self.open(Part::Reasoning { text: String::new(), signed: false, echo: None })
    }

    pub fn open_call(&mut self, id: &str, name: &str) -> usize {
        let call = ToolCall { id: id.to_owned(), name: String::new(), arguments: String::new(), echo: None };
        let at = self.open(Part::Call(call));
        self.name_call(at, name);
        at
    }

    fn open(&mut self, part: Part) -> usize {
        self.parts.push(part);
        self.parts.len() - 1
    }

    pub fn call(&mut self, at: usize) -> Option<&mut ToolCall> {
        match self.parts.get_mut(at)? {
            Part::Call(call) => Some(call),
            Part::Text { .. } | Part::Reasoning { .. } => None,
        }
    }

    /// The first name stands: some servers repeat it in every piece.
    pub fn name_call(&mut self, at: usize, name: &str) {
        if let Some(call) = self.call(at).filter(|call| call.name.is_empty() && !name.is_empty()) {
            name.clone_into(&mut call.name);
            self.deltas.push(Delta::Call(name.to_owned()));
        }
    }

    pub fn append(&mut self, at: usize, piece: &str) {
        let Some(part) = self.parts.get_mut(at).filter(|_| !piece.is_empty()) else { return };
        text_mut(part).push_str(piece);
        self.bytes += piece.len();
        self.deltas.push(match part {
            Part::Text { .. } => Delta::Text(piece.to_owned()),
            Part::Reasoning { .. } => Delta::Reasoning(piece.to_owned()),
            Part::Call(_) => Delta::Arguments(piece.to_owned()),
        });
    }

    /// Where the server repeats a part's whole text at its end, that text wins over the pieces.
    pub fn set_final_text(&mut self, at: usize, whole: &str) {
        let Some(text) = self.parts.get_mut(at).map(text_mut).filter(|_| !whole.is_empty()) else { return };
        match whole.strip_prefix(text.as_str()) {
            Some(rest) => self.append(at, rest),
            None => whole.clone_into(text),
        }
    }

    pub fn set_echo(&mut self, at: usize, value: Value) {
        if let Some(part) = self.parts.get_mut(at) {
            *echo_mut(part) = Some(value);
        }
    }

    /// A `reason` that only says that the provider could not compare is none.
    pub fn note_diagnosis(&mut self, id: &Value, reason: &Value) {
        let plain = |value: &Value| {
            value.as_str().filter(|word| word.len() <= LONGEST_ID && is_plain(word)).map(str::to_owned)
        };
        let is_reason = |word: &String| word != "unavailable" && !word.ends_with("_not_found");
        self.diagnosis =
            CacheDiagnosis { response_id: plain(id), miss_reason: plain(reason).filter(is_reason) };
    }

    pub fn sign(&mut self, at: usize) {
        if let Some(Part::Reasoning { signed, .. }) = self.parts.get_mut(at) {
            *signed = true;
        }
    }

    /// What is kept of a reply that ended in this way.
    pub fn into_parts(self, stop: &Stop) -> Vec<Part> {
        let mut parts = self.parts;
        // Cut off before its arguments began, a call must not pass for one that has none.
        if let (Stop::OutputLimit, Some(Part::Call(call))) = (stop, parts.last_mut())
            && call.arguments.trim().is_empty()
        {
            call.arguments = "{".to_owned();
        }
        parts.retain_mut(|part| match part {
            Part::Text { text, .. } => !text.is_empty(),
            _ if *stop == Stop::Interrupted => false,
            Part::Reasoning { text, echo, .. } => !text.is_empty() || echo.is_some(),
            Part::Call(call) => {
                let is_call = !(call.id.is_empty() && call.name.is_empty() && call.arguments.is_empty());
                if call.arguments.trim().is_empty() {
                    call.arguments = "{}".to_owned();
                }
                is_call && *stop != Stop::Refusal
            }
        });
        parts
    }
}

fn is_plain(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_graphic())
}

fn text_mut(part: &mut Part) -> &mut String {
    match part {
        Part::Text { text, .. } | Part::Reasoning { text, .. } => text,
        Part::Call(call) => &mut call.arguments,
    }
}

fn echo_mut(part: &mut Part) -> &mut Echo {
    match part {
        Part::Text { echo, .. } | Part::Reasoning { echo, .. } => echo,
        Part::Call(call) => &mut call.echo,
    }
}

/// Arguments should be a string of JSON, but some servers send the object itself.
pub(super) fn arguments_text(arguments: &Value) -> String {
    match arguments {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
