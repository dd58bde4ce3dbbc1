//! Putting markers in the place of secrets, and secrets back in the place of their markers.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use memchr::memmem;
use serde_json::Value;

use super::private_keys;
use super::project::Project;
use crate::disk::read_text;

/// How every marker starts.
const MARKER: &str = "[redacted";
const UNNAMED: &str = "[redacted]";
const PRIVATE_KEY: &str = "[redacted:private key]";

/// Deliberately not `Debug`.
#[derive(Clone, Default)]
pub struct Secrets {
    pub(super) variables: Vec<String>,
    /// Those that commands do not get either.
    pub(super) withheld: Vec<String>,
    /// Each value's marker.
    markers: HashMap<String, String>,
    /// Of the private keys in known files, for lines that are shown without the rest.
    pub(super) key_lines: Arc<HashSet<String>>,
    pub(super) project: Option<Arc<Project>>,
}

impl Secrets {
    /// The first name that a value is given stays.
    pub(super) fn name(&mut self, named: impl IntoIterator<Item = (String, String)>) {
        let mut taken: HashSet<String> = self.markers.values().cloned().collect();
        for (name, value) in named {
            if self.markers.get(&value).is_none_or(|marker| marker == UNNAMED) {
                let numbered = (2..).map(|number| format!("{MARKER}:{name}#{number}]"));
                let mut markers = std::iter::once(format!("{MARKER}:{name}]")).chain(numbered);
                self.markers.extend(
                    markers.find(|marker| taken.insert(marker.clone())).map(|marker| (value, marker)),
                );
            }
        }
    }

    pub(super) fn withhold(&mut self, value: String) {
        self.markers.entry(value.clone()).or_insert_with(|| UNNAMED.to_owned());
        self.withheld.push(value);
    }

    /// The names to remove from a command's environment.
    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    /// Whether a command must not get this value, under whatever name.
    pub fn withholds(&self, value: &str) -> bool {
        self.withheld.iter().any(|withheld| withheld == value)
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let spans = self.spans(text);
        if spans.is_empty() {
            return Cow::Borrowed(text);
        }
        let (mut redacted, mut from) = (String::new(), 0);
        for (span, marker) in spans {
            redacted.extend([&text[from..span.start], marker]);
            from = span.end;
        }
        Cow::Owned(redacted + &text[from..])
    }

    /// Returns whether any of its strings has changed.
    pub fn redact_json(&self, json: &mut Value) -> bool {
        match json {
            Value::String(text) => match self.redact(text) {
                Cow::Borrowed(_) => false,
                Cow::Owned(redacted) => {
                    *text = redacted;
                    true
                }
            },
            Value::Array(items) => items.iter_mut().fold(false, |any, item| self.redact_json(item) | any),
            Value::Object(fields) => {
                fields.values_mut().fold(false, |any, field| self.redact_json(field) | any)
            }
            _ => false,
        }
    }

    /// How much of a text that goes on can be redacted now. The rest may be the start of a secret.
    pub fn settled_length(&self, text: &str) -> usize {
        let start_of = |value: &String| {
            let from = text.len().saturating_sub(value.len() - 1);
            let mut starts =
                memchr::memchr_iter(value.as_bytes()[0], &text.as_bytes()[from..]).map(|at| from + at);
            starts.find(|at| value.as_bytes().starts_with(&text.as_bytes()[*at..]))
        };
        let Some(cut) =
            self.markers.keys().filter_map(start_of).chain(private_keys::unfinished_at(text)).min()
        else {
            return text.len();
        };
        // Not through a whole secret, which may end as another begins.
        let around = self.spans(text).into_iter().map(|(span, _)| span).find(|span| span.contains(&cut));
        let cut = around.map_or(cut, |span| span.start);
        private_keys::unfinished_at(&text[..cut]).unwrap_or(cut)
    }

    /// For lines of a file that are shown alone.
    pub fn in_file<'a>(&'a self, path: &'a Path) -> FileSecrets<'a> {
        FileSecrets { usual: self, path, own: OnceCell::new() }
    }

    /// A marker in a text of the model's that stands for one of the secrets.
    pub fn marker_in(&self, text: &str) -> Option<&str> {
        let named = self.markers.values().filter(|marker| *marker != UNNAMED);
        text.contains(MARKER)
            .then(|| named.filter(|marker| text.contains(*marker)).min())?
            .map(String::as_str)
    }

    pub fn count_markers(text: &str) -> usize {
        text.matches(MARKER).count()
    }

    /// A file as the model saw it, as far as its secrets can be told apart by their markers.
    pub fn mask(&self, bytes: &[u8]) -> Mask {
        let holds = |part: &str| memmem::find(bytes, part.as_bytes()).is_some();
        let mut pairs =
            Vec::from_iter(self.markers.iter().filter(|(value, marker)| holds(value) && !holds(marker)));
        if pairs.iter().filter(|(_, marker)| *marker == UNNAMED).count() > 1 {
            pairs.retain(|(_, marker)| *marker != UNNAMED);
        }
        pairs.sort_by_key(|(value, _)| Reverse(value.len()));
        Mask {
            bytes: pairs.iter().fold(bytes.to_vec(), |bytes, (value, marker)| replace(&bytes, value, marker)),
            pairs: pairs.into_iter().map(|(value, marker)| (value.clone(), marker.clone())).collect(),
        }
    }

    /// In their order. Those that overlap are one.
    fn spans(&self, text: &str) -> Vec<(Range<usize>, &str)> {
        let mut spans = Vec::new();
        for (value, marker) in self.markers.iter().filter(|(value, _)| value.len() <= text.len()) {
            let starts = memmem::find_iter(text.as_bytes(), value);
            spans.extend(starts.map(|at| (at..at + value.len(), marker.as_str())));
        }
        spans.extend(self.private_key_lines(text).into_iter().map(|line| (line, PRIVATE_KEY)));
        spans.sort_by_key(|(span, _)| (span.start, Reverse(span.end)));
        spans.dedup_by(|(next, _), (kept, _)| {
            let overlaps = next.start < kept.end;
            kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
            overlaps
        });
        spans
    }

    fn private_key_lines(&self, text: &str) -> Vec<Range<usize>> {
        let mut lines = private_keys::lines(text);
        if !self.key_lines.is_empty() {
            lines.extend(
                private_keys::random_runs(text).filter(|run| self.key_lines.contains(&text[run.clone()])),
            );
        }
        if let Some(project) = self.project.as_ref().filter(|_| !lines.is_empty()) {
            let tracked = project.tracked_keys();
            let fixtures: HashSet<_> =
                private_keys::lines(&tracked).into_iter().map(|line| &tracked[line]).collect();
            lines.retain(|line| !fixtures.contains(&text[line.clone()]));
        }
        lines
    }
}

/// Also knows the secrets of one file, wherever that lies.
pub struct FileSecrets<'a> {
    usual: &'a Secrets,
    path: &'a Path,
    own: OnceCell<Secrets>,
}

impl FileSecrets<'_> {
    pub fn redact<'t>(&self, lines: &'t str) -> Cow<'t, str> {
        let project = self.usual.project.as_ref().filter(|project| project.note(self.path));
        if project.is_none() && private_keys::random_runs(lines).next().is_none() {
            return self.usual.redact(lines);
        }
        let own = self.own.get_or_init(|| {
            let (mut own, text) = (self.usual.clone(), read_text(self.path).unwrap_or_default());
            own.name(project.into_iter().flat_map(|project| project.values()));
            let lines = private_keys::lines(&text).into_iter().map(|line| text[line].to_owned());
            Arc::make_mut(&mut own.key_lines).extend(lines);
            own
        });
        own.redact(lines)
    }
}

pub struct Mask {
    pub bytes: Vec<u8>,
    /// Only what the file held, so that no secret moves to another.
    pairs: Vec<(String, String)>,
}

impl Mask {
    pub fn restore(&self, changed: Vec<u8>) -> Vec<u8> {
        self.pairs.iter().rev().fold(changed, |bytes, (value, marker)| replace(&bytes, marker, value))
    }
}

fn replace(bytes: &[u8], old: &str, new: &str) -> Vec<u8> {
    let (mut replaced, mut from) = (Vec::with_capacity(bytes.len()), 0);
    for at in memmem::find_iter(bytes, old) {
        replaced.extend([&bytes[from..at], new.as_bytes()].concat());
        from = at + old.len();
    }
    replaced.extend(&bytes[from..]);
    replaced
}
