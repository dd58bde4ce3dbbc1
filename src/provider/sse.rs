//! Cutting a byte stream into server-sent events.

use std::mem;

use super::failure::Failure;

const MAX_EVENT_BYTES: usize = 16 << 20;
const MAX_STRAY_BYTES: usize = 64 << 10;

pub(super) struct SseEvent {
    pub name: String,
    pub data: String,
}

#[derive(Default)]
pub(super) struct EventParser {
    line: Vec<u8>,
    /// A line feed may still follow the carriage return that ended the last line.
    after_return: bool,
    name: String,
    data: String,
    /// The lines that are no part of any event, as when a server answers with a page or plain JSON.
    pub stray: String,
}

impl EventParser {
    /// Takes from `bytes` up to the end of the next event.
    pub fn next(&mut self, bytes: &mut &[u8]) -> Result<Option<SseEvent>, Failure> {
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
    pub fn finish(&mut self) -> Option<SseEvent> {
        self.end_line().or_else(|| self.end_line())
    }

    fn end_line(&mut self) -> Option<SseEvent> {
        let bytes = mem::take(&mut self.line);
        let line = encoding_rs::UTF_8.decode_with_bom_removal(&bytes).0;
        if line.is_empty() {
            let event = SseEvent { name: mem::take(&mut self.name), data: mem::take(&mut self.data) };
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_line_end_will_do() {
        let mut bytes = "\u{feff}data: a\r\n\r\n: ping\n\nevent: x\rdata:b\rdata:c\r\rdata: d".as_bytes();
        let mut parser = EventParser::default();
        let mut events: Vec<_> = std::iter::from_fn(|| parser.next(&mut bytes).unwrap()).collect();
        events.extend(parser.finish());
        let seen: Vec<_> = events.iter().map(|event| (event.name.as_str(), event.data.trim())).collect();
        assert_eq!(seen, [("", "a"), ("x", "b\nc"), ("", "d")]);
    }
}
