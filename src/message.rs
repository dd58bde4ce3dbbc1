//! What is said to a model and by it, in terms that belong to no provider.

use std::borrow::Cow;
use std::fmt;
use std::ops::AddAssign;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::IntoStaticStr;

/// `provider/model`, split at the first slash.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ModelRef {
    pub provider: String,
    pub name: String,
}

impl FromStr for ModelRef {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().split_once('/') {
            Some((provider, name)) if !provider.is_empty() && !name.is_empty() => {
                Ok(Self { provider: provider.to_owned(), name: name.to_owned() })
            }
            _ => Err(format!("{text:?} is not of the form PROVIDER/MODEL, such as \"ollama/qwen3\"")),
        }
    }
}

impl TryFrom<String> for ModelRef {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<ModelRef> for String {
    fn from(model: ModelRef) -> Self {
        model.to_string()
    }
}

impl fmt::Display for ModelRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.provider, self.name)
    }
}

/// How hard a reasoning model should think. The levels rise from `Off`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Effort {
    /// What the maker's own client asks of the model.
    Auto,
    /// Whatever the provider does when it is not told.
    #[default]
    Default,
    /// Anthropic has another name for what comes nearest to it on Sonnet 5.5.
    #[serde(alias = "between_tools")]
    Off,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl Effort {
    /// As the settings spell it.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Four disjoint counts. Reasoning is part of the output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Input that was neither read from the cache nor written to it.
    pub input_tokens: u64,
    pub cache_read_input_tokens: u64,
    pub cache_creation_input_tokens: u64,
    pub output_tokens: u64,
}

impl Usage {
    /// The part of the prompt that did not come from the cache.
    pub fn fresh_tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.cache_creation_input_tokens)
    }

    /// The whole prompt, cached or not.
    pub fn prompt_tokens(&self) -> u64 {
        self.fresh_tokens().saturating_add(self.cache_read_input_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        let add = |sum: &mut u64, n: u64| *sum = sum.saturating_add(n);
        add(&mut self.input_tokens, other.input_tokens);
        add(&mut self.cache_read_input_tokens, other.cache_read_input_tokens);
        add(&mut self.cache_creation_input_tokens, other.cache_creation_input_tokens);
        add(&mut self.output_tokens, other.output_tokens);
    }
}

/// How fast a request was served, which bears on its prices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ServiceTier {
    #[default]
    Standard,
    Flex,
    /// Also called fast mode.
    Priority,
}

impl ServiceTier {
    /// From a provider's word for it.
    pub fn named(word: &str) -> Self {
        match word {
            "flex" => Self::Flex,
            "priority" | "fast" => Self::Priority,
            _ => Self::Standard,
        }
    }

    pub fn is_standard(&self) -> bool {
        *self == Self::Standard
    }
}

/// The prices that apply to one request, in USD a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

impl Rates {
    pub fn times(self, factor: f64) -> Self {
        Self {
            input: self.input * factor,
            output: self.output * factor,
            cache_read: self.cache_read * factor,
            cache_write: self.cache_write * factor,
        }
    }

    pub fn cost(&self, usage: &Usage) -> f64 {
        (usage.input_tokens as f64 * self.input
            + usage.cache_read_input_tokens as f64 * self.cache_read
            + usage.cache_creation_input_tokens as f64 * self.cache_write
            + usage.output_tokens as f64 * self.output)
            / 1e6
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    /// No provider is sent it. The log records it beside the spec.
    #[serde(skip)]
    pub kind: ToolKind,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Arc<Value>,
}

/// What a tool does, for all that treats tools alike without knowing them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    Read,
    Edit,
    Execute,
    Fetch,
    Delegate,
    /// Its effects are unknown, as with an MCP tool.
    #[default]
    #[serde(other)]
    Other,
}

impl ToolKind {
    /// The kind of the tool that a call names.
    pub fn among(tools: &[ToolSpec], name: &str) -> Self {
        match tools.iter().find(|tool| tool.name == name) {
            Some(tool) => tool.kind,
            None => Self::unrecorded(name),
        }
    }

    /// For logs that hold no kinds: tiller's earliest, and those of other agents. A new tool is not added here.
    pub fn unrecorded(name: &str) -> Self {
        match name {
            "read" | "grep" | "glob" => Self::Read,
            "write" | "edit" => Self::Edit,
            "bash" => Self::Execute,
            _ => Self::Other,
        }
    }
}

/// Of a tool or a parameter.
pub const LONGEST_NAME: usize = 64;

/// `name` in the form in which every provider takes it: 1 to 64 letters, digits, `_` and `-`.
pub fn plain_name(name: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    match name.len() {
        0 => "unnamed".into(),
        ..=LONGEST_NAME if name.chars().all(is_plain) => name.into(),
        _ => name.chars().take(LONGEST_NAME).map(|c| if is_plain(c) { c } else { '_' }).collect(),
    }
}

/// MCP tools are named `mcp__SERVER__TOOL`.
pub const MCP_PREFIX: &str = "mcp__";

impl ToolSpec {
    /// `properties` holds the schema of each parameter, by its name.
    pub fn new(name: &str, kind: ToolKind, description: &str, properties: Value, required: &[&str]) -> Self {
        let parameters = json!({ "type": "object", "properties": properties, "required": required }).into();
        Self { name: name.to_owned(), kind, description: description.to_owned(), parameters }
    }

    pub fn parameter_names(&self) -> impl Iterator<Item = &str> {
        self.parameters["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str())
    }

    pub fn has_parameter(&self, name: &str) -> bool {
        self.parameters["properties"].get(name).is_some()
    }

    /// A schema is open to other names if it says so, or if it lists none and forbids none.
    pub fn takes_parameter(&self, name: &str) -> bool {
        let is_open = match self.parameters.get("additionalProperties") {
            Some(others) => others != false,
            None => self.parameter_names().next().is_none(),
        };
        is_open || self.has_parameter(name)
    }

    pub fn requires(&self, name: &str) -> bool {
        self.parameters["required"]
            .as_array()
            .is_some_and(|names| names.iter().any(|required| required == name))
    }

    pub fn is_mcp(&self) -> bool {
        self.name.starts_with(MCP_PREFIX)
    }
}

/// Provider data that has to go back verbatim, and only to the model that made it.
pub type Echo = Option<Value>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Unique in its session.
    pub id: String,
    pub name: String,
    /// As the model wrote them, valid JSON or not, unless they were repaired.
    pub arguments: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub echo: Echo,
}

impl ToolCall {
    /// The arguments as an object. Broken ones read as empty, since providers refuse them in a history.
    pub fn input(&self) -> serde_json::Map<String, Value> {
        serde_json::from_str(&self.arguments).unwrap_or_default()
    }

    /// The argument that tells calls of one tool apart, for a label.
    pub fn subject(&self) -> String {
        let input = self.input();
        if let Some(patch) = input.get("patch").or(input.get("patchText")).and_then(Value::as_str) {
            let files =
                patch.lines().filter_map(|line| Some(line.strip_prefix("*** ")?.split_once(" File: ")?.1));
            let files: Vec<_> = files.collect();
            if !files.is_empty() {
                return files.join(", ");
            }
        }
        let keys = [
            "command",
            "cmd",
            "pattern",
            "path",
            "file_path",
            "filePath",
            "url",
            "prompt",
            "task_name",
            "message",
        ];
        let named = keys.iter().find_map(|key| match input.get(*key)? {
            Value::String(text) => Some(text.clone()),
            // Codex gives a command as its words, which mostly are a shell, its flag and a script.
            Value::Array(words) => match Vec::from_iter(words.iter().filter_map(Value::as_str)).as_slice() {
                [_, "-c" | "-lc", script] => Some((*script).to_owned()),
                words => Some(words.join(" ")),
            },
            _ => None,
        });
        named.unwrap_or_else(|| self.arguments.clone())
    }
}

/// One piece of a model's reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Part {
    Text {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        echo: Echo,
    },
    Reasoning {
        text: String,
        /// Bound to the history before it, so that any rewrite voids it.
        signed: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        echo: Echo,
    },
    Call(ToolCall),
}

impl Part {
    pub fn text(&self) -> &str {
        match self {
            Self::Text { text, .. } | Self::Reasoning { text, .. } => text,
            Self::Call(call) => &call.arguments,
        }
    }

    /// What a reply says, without its reasoning and its calls.
    pub fn prose(parts: &[Self]) -> String {
        let texts = parts.iter().filter(|part| matches!(part, Self::Text { .. }));
        Vec::from_iter(texts.map(Self::text)).join("\n\n")
    }
}

/// The log names an image by its blob; the store saves and loads the bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    pub blob: String,
    /// Empty if the blob was lost.
    #[serde(skip)]
    pub bytes: Arc<[u8]>,
}

impl Image {
    /// Providers scale images down to about this many tokens.
    pub const ESTIMATED_TOKENS: u64 = 1500;
    /// The most that every provider takes, once it is in base64.
    pub const MAX_BYTES: usize = 3_750_000;

    /// By the first bytes, for the formats that every provider takes.
    pub fn media_type_of(bytes: &[u8]) -> Option<&'static str> {
        match bytes {
            [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
            [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
            _ => None,
        }
    }

    pub fn new(media_type: &str, bytes: Vec<u8>) -> Self {
        let blob = blake3::hash(&bytes).to_hex()[..32].to_owned();
        Self { media_type: media_type.to_owned(), blob, bytes: bytes.into() }
    }
}

/// One block of a conversation. Encoders group neighbours into the messages of their protocol.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// A message of its own: merging it into the one before would change what was already sent.
    User { text: String, images: Vec<Image> },
    /// Neighbouring parts form one message. Text is never blank.
    Assistant(Part),
    /// Follows its call's message, in the order of the calls.
    Result { call_id: String, text: String, is_error: bool, images: Vec<Image> },
    /// A notice on the results before it. It ends the last one's text, or follows them for a model that wants it apart.
    Appendix(String),
}

/// Everything that a protocol encodes. The history is valid: each call has exactly one result.
#[derive(Clone, Debug, PartialEq)]
pub struct Prompt {
    pub model: ModelRef,
    /// That with which the history opens. It is part of what the provider caches.
    pub effort: Effort,
    /// Each holds from the reply that starts after so many blocks of the history, which may be the one asked for.
    pub effort_changes: Vec<(usize, Effort)>,
    pub system: String,
    pub tools: Vec<ToolSpec>,
    pub history: Vec<Arc<Content>>,
    /// The provider's id for the response before, with which it may compare this request.
    pub previous_response: Option<String>,
    /// Where the cache needs marks, beside those after the system prompt and at the end: after so many blocks of the history.
    pub cache_marks: Vec<usize>,
}

impl Prompt {
    /// For the reply that is asked for.
    pub fn last_effort(&self) -> Effort {
        self.effort_changes.last().map_or(self.effort, |(_, effort)| *effort)
    }
}
