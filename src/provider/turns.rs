//! A history grouped as all three protocols group it, and made safe for any of them.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, LazyLock};

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::message::{Content, Image, Part, ToolCall, plain_name};

pub(super) enum Turn<'a> {
    User(Input<'a>),
    /// Ends with text or a call.
    Assistant(Vec<&'a Part>),
    Results(Vec<Answer<'a>>),
}

pub(super) struct Input<'a> {
    /// Never blank.
    pub text: Cow<'a, str>,
    pub images: Vec<&'a Image>,
}

pub(super) struct Answer<'a> {
    pub call_id: &'a str,
    pub is_error: bool,
    pub input: Input<'a>,
}

pub(super) fn turns(history: &[Arc<Content>], takes_images: bool) -> Vec<Turn<'_>> {
    let mut turns = Vec::new();
    for content in history {
        match (&**content, turns.last_mut()) {
            (Content::User { text, images }, _) => {
                turns.push(Turn::User(Input::new(text, images, takes_images)))
            }
            (Content::Assistant(part), Some(Turn::Assistant(parts))) => parts.push(part),
            (Content::Assistant(part), _) => turns.push(Turn::Assistant(vec![part])),
            (Content::Result { call_id, text, is_error, images }, last) => {
                let answer =
                    Answer { call_id, is_error: *is_error, input: Input::new(text, images, takes_images) };
                match last {
                    Some(Turn::Results(answers)) => answers.push(answer),
                    _ => turns.push(Turn::Results(vec![answer])),
                }
            }
            (Content::Appendix(text), Some(Turn::Results(answers))) => {
                if let Some(answer) = answers.last_mut() {
                    answer.input.text.to_mut().extend(["\n\n", text]);
                }
            }
            (Content::Appendix(text), _) => turns.push(Turn::User(Input::new(text, &[], false))),
        }
    }
    // Providers refuse reasoning that nothing follows.
    turns.retain_mut(|turn| {
        let Turn::Assistant(parts) = turn else { return true };
        while parts.pop_if(|part| matches!(part, Part::Reasoning { .. })).is_some() {}
        !parts.is_empty()
    });
    // Some providers refuse a history that the model opens, as after damage to a log's first message.
    if matches!(turns.first(), Some(Turn::Assistant(_))) {
        turns.insert(0, Turn::User(Input::new("[A message is missing here.]", &[], false)));
    }
    turns
}

/// For chat templates that refuse a user message unless a reply precedes it, as none does after an
/// interrupt, a failure or a compaction.
pub(super) fn alternating(turns: Vec<Turn<'_>>) -> Vec<Turn<'_>> {
    static FILLER: LazyLock<Part> = LazyLock::new(|| Part::Text { text: "Go on.".to_owned(), echo: None });
    let mut filled = Vec::new();
    for turn in turns {
        if matches!((filled.last(), &turn), (Some(Turn::User(_) | Turn::Results(_)), Turn::User(_))) {
            filled.push(Turn::Assistant(vec![&*FILLER]));
        }
        filled.push(turn);
    }
    filled
}

/// The turns that end this request and the one before. A cache marker looks only 20 blocks back,
/// so that after many parallel calls the newest alone would miss.
pub(super) fn cache_points(turns: &[Turn<'_>]) -> [Option<usize>; 2] {
    let last_reply = turns.iter().rposition(|turn| matches!(turn, Turn::Assistant(_)));
    [last_reply.and_then(|at| at.checked_sub(1)), turns.len().checked_sub(1)]
}

impl<'a> Input<'a> {
    fn new(text: &'a str, images: &'a [Image], takes_images: bool) -> Self {
        let mut input = Self { text: never_blank(text).into(), images: Vec::new() };
        for image in images {
            if image.bytes.is_empty() {
                input.text.to_mut().push_str("\n[An image is left out: its file was lost.]");
            } else if takes_images {
                input.images.push(image);
            } else {
                input.text.to_mut().push_str("\n[An image is left out: this model cannot take it.]");
            }
        }
        input
    }
}

/// Providers refuse blank text, and some count controls as space.
pub(super) fn never_blank(text: &str) -> &str {
    if text.chars().all(|c| c.is_whitespace() || c.is_control()) { "(empty)" } else { text }
}

/// `id` itself if it has 1 to `longest` letters, digits, `_` and `-`, or else a stand-in that is
/// the same every time.
pub(super) fn plain_id(id: &str, longest: usize) -> Cow<'_, str> {
    if id.len() <= longest && plain_name(id) == id {
        return id.into();
    }
    format!("call_{}", &blake3::hash(id.as_bytes()).to_hex()[..24]).into()
}

/// As the model wrote them, unless they are no JSON object.
pub(super) fn call_arguments(call: &ToolCall) -> &str {
    if serde_json::from_str::<Map<String, Value>>(&call.arguments).is_ok() { &call.arguments } else { "{}" }
}

/// An image that is encoded straight into the body.
pub(super) enum Encoded<'a> {
    Base64(&'a Image),
    DataUrl(&'a Image),
}

impl fmt::Display for Encoded<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Base64(image) => Base64Display::new(&image.bytes, &BASE64_STANDARD).fmt(f),
            Self::DataUrl(image) => write!(f, "data:{};base64,{}", image.media_type, Self::Base64(image)),
        }
    }
}

impl Serialize for Encoded<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
