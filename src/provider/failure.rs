//! Why an attempt failed, and whether another is worth making.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::json::{Lenient, count};
use super::objection::Objection;
use super::wording::{mentions, number_after, stated_wait};
use crate::text::{duration, one_line};

/// Seconds before each retry, where the provider names no wait.
const BACKOFF: [f64; 5] = [0.4, 0.8, 1.6, 3.2, 6.4];
/// Together these outlast a limit that is counted by the minute.
const RATE_LIMIT_BACKOFF: [f64; 5] = [1.0, 3.0, 9.0, 20.0, 30.0];
/// The flex tier may be full for minutes.
const CAPACITY_BACKOFF: [f64; 12] = [0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 40.0, 60.0, 60.0, 120.0, 120.0, 120.0];
const LONGEST_WAIT: Duration = Duration::from_mins(1);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub message: String,
    pub kind: FailureKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// With the wait that the provider asked for.
    Transient {
        wait: Option<Duration>,
    },
    /// A rate limit that names no wait.
    RateLimited,
    /// The flex tier is full. With the wait that the provider asked for.
    NoCapacity {
        wait: Option<Duration>,
    },
    /// The prompt does not fit.
    Overflow {
        window: Option<u64>,
    },
    /// The provider refused reasoning in the history.
    StaleReasoning,
    /// Fatal, unless the request can be changed to meet it.
    Objection(Objection),
    Fatal,
}

impl Failure {
    pub(super) fn fatal(message: impl Into<String>) -> Self {
        Self { message: message.into(), kind: FailureKind::Fatal }
    }

    pub(super) fn transient(message: impl Into<String>) -> Self {
        Self { message: message.into(), kind: FailureKind::Transient { wait: None } }
    }

    pub(super) fn cut_short() -> Self {
        Self::transient("the stream ended before the reply was complete")
    }

    /// On the flex tier, a busy server is usual, and is waited for. To go to the standard tier would double the price.
    pub(super) fn on_flex(self) -> Self {
        let words = self.message.to_lowercase();
        let is_busy = mentions(&words, &["(http 429)", "capacity", "unavailable", "overloaded"]);
        let wait = match self.kind {
            FailureKind::RateLimited => None,
            FailureKind::Transient { wait } if is_busy => wait,
            _ => return self,
        };
        let message =
            format!("{}; the flex tier is busy, so try later or at the standard price", self.message);
        Self { message, kind: FailureKind::NoCapacity { wait } }
    }

    /// The server finds the request invalid, for no reason that tiller knows.
    pub(super) fn is_unexplained(&self) -> bool {
        self.kind == FailureKind::Fatal
            && ["(HTTP 400)", "(HTTP 422)"].iter().any(|end| self.message.ends_with(end))
    }

    /// How long to wait after the failure of attempt number `attempt`, counted from 1. `None` means give up.
    pub fn retry_wait(&self, attempt: u32) -> Option<Duration> {
        let at = attempt.saturating_sub(1) as usize;
        let seconds = match self.kind {
            FailureKind::Transient { wait: Some(wait) } => return (at < BACKOFF.len()).then_some(wait),
            FailureKind::Transient { wait: None } => BACKOFF.get(at)?,
            FailureKind::NoCapacity { wait: Some(wait) } => {
                return (at < CAPACITY_BACKOFF.len()).then_some(wait);
            }
            FailureKind::NoCapacity { wait: None } => CAPACITY_BACKOFF.get(at)?,
            FailureKind::RateLimited => RATE_LIMIT_BACKOFF.get(at)?,
            FailureKind::Overflow { .. }
            | FailureKind::StaleReasoning
            | FailureKind::Objection(_)
            | FailureKind::Fatal => return None,
        };
        Some(Duration::from_secs_f64(seconds * (1.0 + fastrand::f64() / 4.0)))
    }

    /// `key_advice` says how to replace this provider's key.
    pub(super) fn of_response(status: StatusCode, headers: &HeaderMap, body: &str, key_advice: &str) -> Self {
        let json = serde_json::from_str(body).unwrap_or_else(|_| Value::from(without_tags(body)));
        let error = ErrorBody::new(&json, Some(status.as_u16()));
        let reason = status.canonical_reason().unwrap_or("no reason given");
        let message = if error.message.is_empty() { reason } else { &error.message };
        let message = format!("{} (HTTP {})", message.trim_end_matches('.'), status.as_u16());
        error.classify(message, headers, key_advice)
    }

    /// An error inside a response whose status was 200.
    pub(super) fn in_stream(event: &Value) -> Self {
        let error = ErrorBody::new(event, None);
        let message = match error.message.trim_end_matches('.') {
            "" => "the server reported an error without a reason",
            message => message,
        };
        error.classify(message.to_owned(), &HeaderMap::new(), "check the key")
    }
}

struct ErrorBody<'a> {
    error: &'a Value,
    message: String,
    status: u16,
    /// The message and all codes, in lower case.
    words: String,
}

const NO_MONEY: &[&str] = &[
    "insufficient_quota",
    "spend_limit_reached",
    "billing_error",
    "credit balance is too low",
    "insufficient balance",
];
/// Where a user of ChatGPT sees and sets the limits.
pub const USAGE_PAGE: &str = "https://chatgpt.com/settings/usage";
const PLAN_IS_SPENT: &str = "subscription_sharing_usage_limit_exceeded";
/// Neither another try nor another sign-in mends these.
const PLAN_REFUSES: &[&str] = &[
    "subscription_sharing_user_not_eligible",
    "subscription_sharing_unsupported_capability",
    "subscription_sharing_route_not_supported",
    "chatpass_v2_scope_not_authorized",
    "chatpass_v2_invalid_authorization_context",
];
const BAD_KEY: &[&str] = &["authentication_error", "invalid_api_key", "api key not valid", "valid api key"];
const RATE_LIMIT: &[&str] = &["rate limit", "rate_limit", "too many requests", "throttl"];
const OVERFLOW: &[&str] = &[
    "prompt is too long",
    "prompt too long",
    "request_too_large",
    "exceeds the context window",
    "context_length_exceeded",
    "maximum context length",
    "maximum prompt length",
    "exceeds the maximum number of tokens",
    "input token count",
    "exceed context limit",
    "exceed_context_size",
    "available context size",
    "context size has been exceeded",
    "greater than the context length",
    "reduce the length of the messages",
    "input is too long",
    "longer than the model",
    "exceeded model token limit",
    "exceeds max length",
    "context window exceed",
    "contextwindowexceeded",
    "range of input length",
    "maximum allowed input length",
    "configured context size",
];
const STALE_REASONING: &[&str] = &[
    "bound to a different conversation",
    "invalid `signature`",
    "invalid signature",
    "blocks in the latest assistant message",
    "invalid_encrypted_content",
    "item with id 'rs_",
    "of type 'reasoning' was provided without",
    "required 'reasoning' item",
    "corrupted thought signature",
];
/// Groq checks the model's calls itself. Another sample usually passes.
const BAD_SAMPLE: &[&str] = &["tool_use_failed", "output_parse_failed"];
/// Mistakes that llama.cpp reports as its own fault.
const PERMANENT: &[&str] =
    &["failed to parse tool call arguments", "--jinja", "image input is not supported", "jinja exception"];

impl<'a> ErrorBody<'a> {
    fn new(body: &'a Value, status: Option<u16>) -> Self {
        // Gemini wraps the body in an array.
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
        let texts = [error, &error["message"], &body["message"], &body["detail"]].map(Lenient::text);
        let message = match texts.into_iter().find(|text| !text.is_empty()) {
            Some(text) => text.to_owned(),
            None if error.is_object() => error.to_string(),
            None => String::new(),
        };
        // OpenRouter's own message says only that its upstream failed.
        let message = one_line(&format!("{message} {}", error["metadata"]["raw"].text()), 600);
        let codes = [&error["type"], &error["code"], &error["details"]["error_code"]].map(Lenient::text);
        let words = format!("{message} {}", codes.join(" ")).to_lowercase();
        let numbered = error["code"].as_u64().or_else(|| error["code"].text().parse().ok());
        let numbered =
            numbered.and_then(|code| u16::try_from(code).ok()).filter(|code| (400..600).contains(code));
        let by_name =
            match codes[..2].iter().find(|code| code.starts_with("invalid_") || code.ends_with("_error")) {
                Some(&"permission_error") => 403,
                Some(&"not_found_error") => 404,
                Some(code) if code.starts_with("invalid_") => 400,
                _ => 500,
            };
        Self { error, message, status: status.or(numbered).unwrap_or(by_name), words }
    }

    fn mentions(&self, phrases: &[&str]) -> bool {
        mentions(&self.words, phrases)
    }

    fn classify(&self, message: String, headers: &HeaderMap, key_advice: &str) -> Failure {
        let failure = self.classify_by_cause(message, headers, key_advice);
        let to_images = Objection::to_images(&self.words);
        let objection = match failure.kind {
            FailureKind::Fatal if !matches!(self.status, 401 | 402 | 429) => {
                Objection::to_capability(&self.words).or(to_images)
            }
            // A 413 may be about one image, which no compaction would remove.
            FailureKind::Overflow { .. } if !self.words.contains("token") => {
                to_images.filter(|objection| matches!(objection, Objection::ImageTooLarge { .. }))
            }
            _ => None,
        };
        match Objection::to_request(&self.words).or(objection) {
            Some(objection) => Failure { kind: FailureKind::Objection(objection), ..failure },
            None => failure,
        }
    }

    fn classify_by_cause(&self, message: String, headers: &HeaderMap, key_advice: &str) -> Failure {
        let fatal = |advice: &str| Failure::fatal(format!("{message}; {advice}"));
        let is_rate_limit = self.status == 429 || self.mentions(RATE_LIMIT);
        let should_retry = match header(headers, "x-should-retry") {
            Some(verdict) => verdict == "true",
            None => is_rate_limit || matches!(self.status, 408 | 409 | 500..) && !self.mentions(PERMANENT),
        };
        let kind = match self.status {
            _ if self.mentions(&[PLAN_IS_SPENT]) => {
                let reset = match self.wait(headers) {
                    Some(wait) => format!("it resets in {}", duration(wait)),
                    None => "the server did not say when it resets".to_owned(),
                };
                return fatal(&format!(
                    "your plan's limit, or tiller's share of it, is reached, and {reset}. Manage usage: {USAGE_PAGE}"
                ));
            }
            _ if self.mentions(PLAN_REFUSES) => {
                let why = format!("{} {}", self.error["code"].text(), self.error["param"].text());
                let why = one_line(&why, 200);
                return fatal(&format!(
                    "the plan does not cover this ({why}); choose another model, or use a key"
                ));
            }
            _ if self.status == 402 || self.mentions(NO_MONEY) => {
                return fatal("add credit to the account or raise its limit, or choose another model");
            }
            _ if self.status == 401 || self.mentions(BAD_KEY) => return fatal(key_advice),
            // One request is over the limit for a whole minute, so no wait would help.
            _ if self.mentions(&["request too large for"]) && self.mentions(&["(tpm)"]) => {
                FailureKind::Overflow {
                    window: number_after(&self.words, "limit ").filter(|limit| *limit > 0),
                }
            }
            _ if self.mentions(BAD_SAMPLE) => FailureKind::Transient { wait: None },
            _ if !is_rate_limit && (self.status == 413 || self.mentions(OVERFLOW)) => {
                FailureKind::Overflow { window: self.window() }
            }
            400 | 404 if self.mentions(STALE_REASONING) => FailureKind::StaleReasoning,
            _ if should_retry => match self.wait(headers) {
                Some(wait) if wait > LONGEST_WAIT => {
                    let wait = duration(wait);
                    return fatal(&format!(
                        "it asks for a wait of {wait}, so try again then, or choose another model"
                    ));
                }
                None if is_rate_limit => FailureKind::RateLimited,
                wait => FailureKind::Transient { wait },
            },
            300..400 => {
                let place = one_line(header(headers, "location").unwrap_or("another place"), 200);
                return fatal(&format!("it points to {place}, so correct `base_url`"));
            }
            403 => return fatal(&format!("the key may lack access to this model; {key_advice}")),
            404 | 405 => {
                return fatal("check the model's name with `tiller models`, and `base_url` and `api`");
            }
            _ => FailureKind::Fatal,
        };
        Failure { message, kind }
    }

    fn window(&self) -> Option<u64> {
        let leads = [
            "context length is ",
            "context length (",
            "context size (",
            "context size is ",
            "tokens > ",
            "tokens allowed (",
            "prompt length is ",
            "model token limit: ",
            "length should be [1, ",
            "allowed input length of ",
        ];
        let stated = leads.iter().find_map(|lead| number_after(&self.words, lead));
        count(&self.error["n_ctx"]).or(stated).filter(|window| *window > 0)
    }

    fn wait(&self, headers: &HeaderMap) -> Option<Duration> {
        let number = |text: &str| text.trim().parse::<f64>().ok().filter(|number| !number.is_nan());
        let until = |time: Timestamp| time.duration_since(Timestamp::now()).as_secs_f64();
        let retry_after =
            |text| number(text).or_else(|| DateTimeParser::new().parse_timestamp(text).ok().map(until));
        // OpenRouter gives a time in milliseconds, and Gemini a delay such as "34s".
        let reset = &self.error["metadata"]["headers"]["X-RateLimit-Reset"];
        let reset = reset.as_i64().or_else(|| reset.text().parse().ok());
        let mut delays = self.error["details"].items().iter().map(|detail| detail["retryDelay"].text());
        let seconds = (header(headers, "retry-after-ms").and_then(number).map(|ms| ms / 1e3))
            .or_else(|| header(headers, "retry-after").and_then(retry_after))
            .or_else(|| self.error["resets_in_seconds"].as_f64())
            .or_else(|| Timestamp::from_second(self.error["resets_at"].as_i64()?).ok().map(until))
            .or_else(|| Timestamp::from_millisecond(reset?).ok().map(until))
            .or_else(|| delays.find_map(|delay| number(delay.strip_suffix('s')?)))
            .or_else(|| stated_wait(&self.words))
            // The usual backoff would be spent before llama.cpp has loaded a large model.
            .or(self.mentions(&["loading model"]).then_some(5.0))?;
        Some(Duration::from_secs_f64(seconds.clamp(0.0, 1e9)))
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The words of a gateway's error page.
fn without_tags(body: &str) -> String {
    if !body.trim_start().starts_with('<') {
        return body.to_owned();
    }
    let page = body.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
    let words =
        || body.split('<').filter_map(|piece| Some(piece.split_once('>')?.1)).collect::<Vec<_>>().join(" ");
    page.map_or_else(words, |(title, _)| title.to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::FailureKind::*;
    use super::*;

    fn classify(status: u16, headers: &[(&'static str, &str)], body: &str) -> Failure {
        let headers =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        Failure::of_response(StatusCode::from_u16(status).unwrap(), &headers, body, "check KEY")
    }

    fn saying(status: u16, message: &str) -> FailureKind {
        classify(status, &[], &json!({"error": {"message": message}}).to_string()).kind
    }

    #[test]
    fn an_overflow_is_known_by_its_words_whatever_the_status() {
        for (status, message, window) in [
            (400, "prompt is too long: 213462 tokens > 200000 maximum", Some(200_000)),
            (400, "This model's maximum context length is 131,072 tokens.", Some(131_072)),
            (500, "request (9041 tokens) exceeds the available context size (8192 tokens)", Some(8192)),
            (400, "The input token count (9) exceeds the maximum number of tokens allowed (8).", Some(8)),
            (400, "Your input exceeds the context window of this model", None),
            (413, "", None),
            (400, "Input is too long for requested model.", None),
            (
                400,
                "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
                Some(8192),
            ),
            (400, "Your request exceeded model token limit: 262144 (requested: 291351)", Some(262_144)),
            (400, "Prompt exceeds max length", None),
            (400, "invalid params, context window exceeds limit", None),
            (400, "Context Window exceeded for given call.", None),
            (400, "Range of input length should be [1, 129024]", Some(129_024)),
            (400, "Input length 9 exceeds the maximum allowed input length of 8 tokens.", Some(8)),
            (
                413,
                "Request too large for model `m` on tokens per minute (TPM): Limit 6000, Requested 6294",
                Some(6000),
            ),
            (
                429,
                "Request too large for m on tokens per min (TPM): Limit 30000, Requested 34238.",
                Some(30_000),
            ),
        ] {
            assert_eq!(saying(status, message), Overflow { window }, "{message}");
        }
        assert_eq!(saying(400, "Rate limit reached: prompt too long for this minute"), RateLimited);
    }

    #[test]
    fn only_passing_trouble_is_retried() {
        for status in [408, 409, 500, 529] {
            assert_eq!(saying(status, "later"), Transient { wait: None });
        }
        for status in [400, 401, 402, 403, 404, 422] {
            assert_eq!(saying(status, "no"), Fatal);
        }
        assert_eq!(saying(500, "Failed to parse tool call arguments as JSON"), Fatal);
        assert_eq!(saying(400, "The block is bound to a different conversation"), StaleReasoning);
        assert_eq!(classify(503, &[("x-should-retry", "false")], "").kind, Fatal);
        assert_eq!(classify(400, &[("x-should-retry", "true")], "").kind, Transient { wait: None });
        let bad_call = json!({"error": {"type": "invalid_request_error", "code": "tool_use_failed"}});
        assert_eq!(Failure::in_stream(&bad_call).kind, Transient { wait: None });
        let spent = json!({"error": {"details": {"error_code": "enforced_spend_limit_reached"}}});
        assert_eq!(classify(429, &[], &spent.to_string()).kind, Fatal);
    }

    #[test]
    fn a_wait_is_read_in_every_form() {
        let wait = |seconds: f64| Transient { wait: Some(Duration::from_secs_f64(seconds)) };
        assert_eq!(classify(429, &[("retry-after-ms", "250"), ("retry-after", "9")], "").kind, wait(0.25));
        assert_eq!(classify(429, &[("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT")], "").kind, wait(0.0));
        assert_eq!(
            classify(429, &[], r#"[{"error": {"details": [{"retryDelay": "34s"}]}}]"#).kind,
            wait(34.0)
        );
        assert_eq!(saying(429, "Please try again in 34.5s. Visit the site."), wait(34.5));
        assert_eq!(saying(429, "Please try again in 250ms."), wait(0.25));
        assert_eq!(saying(429, "Please retry after 7 seconds."), wait(7.0));
        assert!(classify(429, &[], "Please try again in 9m38.016s.").message.contains("a wait of 9m38s"));
        let in_stream = json!({"error": {"code": "rate_limit_exceeded", "message": "Try again in 3s."}});
        assert_eq!(Failure::in_stream(&in_stream).kind, wait(3.0));
        assert_eq!(classify(429, &[("retry-after", "nan")], "").kind, RateLimited);
        assert_eq!(classify(429, &[("retry-after", "1e999")], "").kind, Fatal);
        let reset = (Timestamp::now().as_millisecond() + 7_230_000).to_string();
        let body = json!({"error": {"metadata": {"headers": {"X-RateLimit-Reset": reset}}}});
        assert!(classify(429, &[], &body.to_string()).message.contains("a wait of 2h00m"));
    }

    #[test]
    fn a_message_has_the_providers_words_and_what_to_do() {
        let gemini = classify(400, &[], r#"[{"error": {"code": 400, "message": "API key not valid."}}]"#);
        assert_eq!(gemini.message, "API key not valid (HTTP 400); check KEY");
        assert_eq!(
            classify(502, &[], "<html><h1>Bad\ngateway</h1></html>").message,
            "Bad gateway (HTTP 502)"
        );
        assert_eq!(classify(503, &[], "").message, "Service Unavailable (HTTP 503)");
    }

    #[test]
    fn backoff_doubles_and_ends() {
        let waits: Vec<_> = (1..).map_while(|attempt| Failure::transient("").retry_wait(attempt)).collect();
        assert_eq!(waits.len(), 5);
        let limited = classify(429, &[], "");
        assert!((1..).map_while(|attempt| limited.retry_wait(attempt)).sum::<Duration>() > LONGEST_WAIT);
        assert!(waits.is_sorted() && waits[0].as_millis() <= 500 && (6..=8).contains(&waits[4].as_secs()));
    }
}
