//! Finding a run of lines in time that grows only with the file, however alike its lines are.

use std::borrow::Cow;

use memchr::memmem::Finder;

/// What is left of a line for a comparison.
pub type Simplify = fn(&str) -> Cow<'_, str>;

pub struct LineIndex {
    simplify: Simplify,
    /// The simplified lines, with a newline on both sides of each.
    text: String,
    /// Where the newline before each line is, and the last one.
    breaks: Vec<usize>,
}

impl LineIndex {
    pub fn new(lines: &[&str], simplify: Simplify) -> Self {
        let text = joined(lines, simplify);
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        Self { simplify, text, breaks }
    }

    /// The lines, at `from` or later, at which `wanted` begins.
    pub fn matches(&self, from: usize, wanted: &[&str]) -> impl Iterator<Item = usize> + use<'_> {
        self.search(from, &joined(wanted, self.simplify))
    }

    pub fn has_at(&self, line: usize, wanted: &[&str]) -> bool {
        self.breaks.get(line).is_some_and(|at| self.text[*at..].starts_with(&joined(wanted, self.simplify)))
    }

    /// The lines, at `from` or later, whose simplified text starts so.
    pub fn starting_with(&self, from: usize, start: &str) -> impl Iterator<Item = usize> + use<'_> {
        self.search(from, &format!("\n{start}"))
    }

    fn search(&self, mut from: usize, needle: &str) -> impl Iterator<Item = usize> + use<'_> {
        let finder = Finder::new(needle).into_owned();
        std::iter::from_fn(move || {
            let start = *self.breaks.get(from)?;
            let found = start + finder.find(&self.text.as_bytes()[start..])?;
            let line = self.breaks.partition_point(|at| *at < found);
            from = line + 1;
            Some(line)
        })
    }
}

fn joined(lines: &[&str], simplify: Simplify) -> String {
    let mut text = "\n".to_owned();
    for line in lines {
        text += &simplify(line);
        text.push('\n');
    }
    text
}
