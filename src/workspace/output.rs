//! Turning any amount of output into what the model is told, in constant memory: no escape codes,
//! no keys, the head and the tail, and a file with the whole.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Write};
use std::mem;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anstream::adapter::StripBytes;
use encoding_rs::{Decoder, UTF_8};

use crate::disk::create_private_folder;
use crate::secrets::Secrets;
use crate::text::{count, for_shell};

/// The most that the model is told, in bytes.
const RESULT_LIMIT: usize = 24_000;
/// The most that the file of one command holds.
const FILE_CAP: u64 = 64 << 20;

pub struct Capture {
    secrets: Arc<Secrets>,
    escapes: StripBytes,
    decoder: Decoder,
    /// Waits for more, since it may be the start of a key.
    unfinished: String,
    head: String,
    tail: String,
    total: u64,
    path: PathBuf,
    /// Made only when the output outgrows a result.
    file: Option<io::Result<File>>,
}

pub struct Output {
    pub text: String,
    /// The file with the whole, where `text` is only a part.
    pub whole: Option<PathBuf>,
}

impl Capture {
    pub fn new(path: PathBuf, secrets: Arc<Secrets>) -> Self {
        let (head, tail) = Default::default();
        Self {
            secrets,
            escapes: StripBytes::new(),
            decoder: UTF_8.new_decoder_without_bom_handling(),
            unfinished: String::new(),
            head,
            tail,
            total: 0,
            path,
            file: None,
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes everything to the file, however short, for output that is read while it grows.
    pub fn saved_as_it_grows(mut self) -> io::Result<Self> {
        let file = self.file.take().unwrap_or_else(|| self.start_file())?;
        self.file = Some(Ok(file));
        Ok(self)
    }

    /// Only while nothing has been cut from the middle.
    fn start_file(&self) -> io::Result<File> {
        let mut file = create(&self.path)?;
        file.write_all(&[self.head.as_bytes(), self.tail.as_bytes()].concat())?;
        Ok(file)
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let mut decoded = String::with_capacity(3 * bytes.len() + 8);
        _ = self.decoder.decode_to_string(bytes, &mut decoded, false);
        let mut plain = mem::take(&mut self.unfinished) + &self.without_escapes(&decoded);
        self.unfinished = plain.split_off(self.secrets.settled_length(&plain));
        self.keep(&self.secrets.redact(&plain));
    }

    fn without_escapes<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        let is_control = |byte: u8| (byte < b' ' && !matches!(byte, b'\t' | b'\n' | b'\r')) || byte == 0x7f;
        if self.escapes == StripBytes::new() && !text.bytes().any(is_control) {
            return Cow::Borrowed(text);
        }
        let mut plain = Vec::with_capacity(text.len());
        // Line by line, so that an escape sequence that never ends swallows no more than its line.
        for line in text.split_inclusive('\n') {
            self.escapes.strip_next(line.as_bytes()).for_each(|part| plain.extend(part));
            if line.ends_with('\n') {
                self.escapes = StripBytes::new();
            }
        }

        Cow::Owned(String::from_utf8_lossy(&plain).into_owned())
    }

    fn keep(&mut self, text: &str) {
        if self.file.is_none() && self.total as usize + text.len() > RESULT_LIMIT {
            self.file = Some(self.start_file());
        }
        let room = (FILE_CAP.saturating_sub(self.total) as usize).min(text.len());
        if let Some(Ok(file)) = &mut self.file
            && let Err(error) = file.write_all(&text.as_bytes()[..room])
        {
            self.file = Some(Err(error));
        }
        self.total += text.len() as u64;
        let head_room = if self.tail.is_empty() { RESULT_LIMIT / 2 - self.head.len() } else { 0 };
        let (head, tail) = text.split_at(text.floor_char_boundary(head_room));
        self.head.push_str(head);
        self.tail.push_str(&tail[tail.floor_char_boundary(tail.len().saturating_sub(RESULT_LIMIT))..]);
        let excess = (self.head.len() + self.tail.len()).saturating_sub(RESULT_LIMIT);
        self.tail.drain(..self.tail.ceil_char_boundary(excess));
    }

    /// The last few lines, for the screen.
    pub fn last_lines(&self) -> String {
        let kept = self.head.clone() + &self.tail;
        let recent = as_displayed(&kept[kept.ceil_char_boundary(kept.len().saturating_sub(4000))..]);
        let start = recent.trim_end().rmatch_indices('\n').nth(19).map_or(0, |(at, _)| at + 1);
        recent[start..].trim_end().to_owned()
    }

    pub fn finish(mut self) -> Output {
        let rest = mem::take(&mut self.unfinished);
        self.keep(&self.secrets.redact(&rest));
        if self.total <= RESULT_LIMIT as u64 {
            return Output { text: as_displayed(&(self.head + &self.tail)), whole: None };
        }
        let head = self.head.rsplit_once('\n').map_or(&*self.head, |(lines, _)| lines);
        let tail = self.tail.trim_end().split_once('\n').map_or(&*self.tail, |(_, lines)| lines);
        let place = match &self.file {
            Some(Err(error)) => format!("it could not be saved: {error}"),
            _ if self.total > FILE_CAP => {
                format!("its first {} MiB are in {}", FILE_CAP >> 20, for_shell(&self.path))
            }
            _ => format!("the whole is in {}", for_shell(&self.path)),
        };
        let cut = count(self.total - (head.len() + tail.len()) as u64);
        Output {
            text: format!(
                "{}\n[{cut} bytes of output cut; {place} ]\n{}",
                as_displayed(head),
                as_displayed(tail)
            ),
            whole: matches!(self.file, Some(Ok(_))).then_some(self.path),
        }
    }
}

fn create(path: &Path) -> io::Result<File> {
    create_private_folder(path.parent().unwrap_or(path))?;
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

/// Of a line that a progress bar redrew, only the last state.
pub fn as_displayed(text: &str) -> String {
    let lines =
        text.split('\n').map(|line| line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default());
    lines.collect::<Vec<_>>().join("\n")
}
