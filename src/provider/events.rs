//! Cutting a byte stream into server-sent events, and reading their JSON.

use std::mem;

use serde_json::Value;

use super::Failure;

const MAX_EVENT_BYTES: usize = 16 << 20;
const MAX_STRAY_BYTES: usize = 64 << 10;

pub(super) struct Event {
    pub name: String,
    pub data: String,
}

#[derive(Default)]
pub(super) struct Splitter {
    line: Vec<u8>,
    /// A line feed may still follow the carriage return that ended the last line.
    after_return: bool,
    name: String,
    data: String,
    /// The lines that are no part of any event, as when a server answers with a page or plain JSON.
    pub stray: String,
}

impl Splitter {
    /// Takes from `bytes` up to the end of the next event.
    pub fn next(&mut self, bytes: &mut &[u8]) -> Result<Option<Event>, Failure> {
        while let Some(first) = bytes.first() {
            if mem::take(&mut self.after_return) && *first == b'\n' {
                *bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            let (line, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
            if self.data.len() + self.line.len() + line.len() > MAX_EVENT_BYTES {
                return Err(Failure::fatal("the server sent a stream event over the limit of 16 MiB"));
            }
            self.line.extend_from_slice(line);
            self.after_return = rest.starts_with(b"\r");
            *bytes = rest.get(1..).unwrap_or_default();
            if end.is_some()
                && let Some(event) = self.end_line()
            {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    /// The last event, if the stream ended without a blank line after it.
    pub fn finish(&mut self) -> Option<Event> {
        self.end_line().or_else(|| self.end_line())
    }

    fn end_line(&mut self) -> Option<Event> {
        let bytes = mem::take(&mut self.line);
        let line = encoding_rs::UTF_8.decode_with_bom_removal(&bytes).0;
        if line.is_empty() {
            let event = Event { name: mem::take(&mut self.name), data: mem::take(&mut self.data) };
            return (!event.data.is_empty()).then_some(event);
        }
        match line.split_once(':').unwrap_or((&line, "")) {
            ("data", value) => self.data.extend([value, "\n"]),
            ("event", value) => value.trim().clone_into(&mut self.name),
            // Older llama.cpp builds.
            ("error", value) => (self.name, self.data) = ("error".to_owned(), value.to_owned()),
            ("" | "id" | "retry", _) => {}
            _ if self.stray.len() < MAX_STRAY_BYTES => self.stray.extend([&line, "\n"]),
            _ => {}
        }
        None
    }
}

/// Reads JSON whose strings may hold half of a surrogate pair, which no Rust string can.
#[derive(Default)]
pub(super) struct JsonReader {
    /// The escape that ended an earlier string. Servers that cut text as UTF-16 send the rest next.
    first_half: Option<String>,
}

impl JsonReader {
    pub fn read(&mut self, text: &str) -> Option<Value> {
        serde_json::from_str(text).or_else(|_| serde_json::from_str(&self.mend(text))).ok()
    }

    fn mend(&mut self, mut text: &str) -> String {
        let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
        let mut mended = String::new();
        while let Some(at) = text.find('\\') {
            let (plain, rest) = text.split_at(at);
            mended.push_str(plain);
            let (kept, length) = match (unit(rest), rest.get(6..).and_then(unit)) {
                (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (&rest[..12], 12),
                (Some(0xd800..0xdc00), _) if rest[6..].starts_with('"') => {
                    self.first_half = Some(rest[..6].to_owned());
                    ("", 6)
                }
                (Some(0xdc00..0xe000), _) if self.first_half.is_some() => {
                    mended.extend(self.first_half.take());
                    (&rest[..6], 6)
                }
                (Some(0xd800..0xe000), _) => ("\u{fffd}", 6),
                _ if rest.starts_with("\\\\") => (&rest[..2], 2),
                _ => (&rest[..1], 1),
            };
            mended.push_str(kept);
            text = &rest[length..];
        }
        mended + text
    }
}

/// Servers leave out any field, or send null or another type in its place.
pub(super) trait Lenient {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
}

impl Lenient for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_line_end_will_do() {
        let mut bytes = "\u{feff}data: a\r\n\r\n: ping\n\nevent: x\rdata:b\rdata:c\r\rdata: d".as_bytes();
        let mut splitter = Splitter::default();
        let mut events: Vec<_> = std::iter::from_fn(|| splitter.next(&mut bytes).unwrap()).collect();
        events.extend(splitter.finish());
        let seen: Vec<_> = events.iter().map(|event| (event.name.as_str(), event.data.trim())).collect();
        assert_eq!(seen, [("", "a"), ("x", "b\nc"), ("", "d")]);
    }

    #[test]
    fn halves_of_a_pair_are_joined_or_replaced() {
        let mut reader = JsonReader::default();
        let texts = [r#""a\ud83d""#, r#""\ude00b""#, r#""\ude00 \ud83d \\ud83d \ud83d\ude00""#];
        assert_eq!(
            texts.map(|text| reader.read(text).unwrap()),
            ["a", "😀b", "\u{fffd} \u{fffd} \\ud83d 😀"]
        );
    }
}
