//! One pass over the open part of a Markdown text, which makes its lines and finds where it settles.

use std::ops::Range;
use std::rc::Rc;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Parser, Tag, TagEnd};
use ratatui::style::Modifier;

use super::super::line::{Line, Mark, MarkKind, Shape};
use super::super::table::Table;
use super::{Markdown, OPTIONS, ProseKind, ResumePoint, language};
use crate::tui::highlight::Code;
use crate::tui::role::{Role, TextStyle};
use crate::tui::widgets::columns;

/// Lists and quotes nested deeper than this are indented no further.
const MAX_INDENTS: usize = 12;

pub struct Builder<'a> {
    markdown: &'a mut Markdown,
    /// The opening of the block that was cut, if any, and then the source from the cut on.
    text: &'a str,
    is_whole: bool,
    /// The bytes of `text` before this are in lines that later ones cannot change.
    stable_bytes: usize,
    cut: ResumePoint,
    /// The bytes of the event at hand.
    bytes: Range<usize>,
    /// The bytes that open the code block or table at hand, if it can be cut.
    opening: Option<Range<usize>>,
    wants_gap: bool,
    margin: Vec<Mark>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    styles: Vec<TextStyle>,
    /// Each open link's address, and where its text starts in the line.
    links: Vec<(String, usize)>,
    line: Option<Line>,
    code: Option<(Rc<Code>, usize)>,
    table: Option<Rc<Table>>,
}

impl<'a> Builder<'a> {
    pub fn new(markdown: &'a mut Markdown, text: &'a str, is_whole: bool) -> Self {
        // A line can still turn the one before it into a heading or the head of a table.
        let stable_bytes = text.rmatch_indices('\n').nth(1).map_or(0, |(at, _)| at);
        let (bytes, opening, wants_gap, margin, lists, styles, links, line, code, table) = Default::default();
        let cut = markdown.settled.clone();
        Self {
            markdown,
            text,
            is_whole,
            stable_bytes,
            cut,
            bytes,
            opening,
            wants_gap,
            margin,
            lists,
            styles,
            links,
            line,
            code,
            table,
        }
    }

    /// Returns the last place from which the next pass can start.
    pub fn run(mut self) -> ResumePoint {
        for (event, bytes) in Parser::new_ext(self.text, OPTIONS).into_offset_iter() {
            self.bytes = bytes;
            match event {
                Event::Start(tag) => self.start(tag),
                Event::End(tag) => self.end(tag),
                Event::Text(text) if self.code.is_some() => self.write_code(&text),
                Event::InlineHtml(tag) if tag.starts_with("<br") && self.table.is_some() => {
                    self.write(" ", None)
                }
                Event::Text(text) | Event::InlineHtml(text) => self.write(&text, None),
                Event::Code(text) => self.write(&text, Some(Role::InlineCode)),
                Event::Html(text) => {
                    self.write(text.trim_end_matches(['\r', '\n']), None);
                    if text.ends_with('\n') {
                        self.end_line();
                    }
                }
                // Models break lines where they mean them to break.
                Event::SoftBreak | Event::HardBreak => self.end_line(),
                Event::TaskListMarker(true) => self.write("[x] ", Some(Role::Success)),
                Event::TaskListMarker(false) => self.write("[ ] ", Some(Role::Dim)),
                Event::Rule => {
                    self.start_block();
                    self.add(Line::new(Shape::Rule));
                    self.wants_gap = true;
                }
                Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
            }
        }
        self.cut
    }

    fn start(&mut self, tag: Tag) {
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => self.start_block(),
            Tag::Heading { level, .. } => {
                self.start_block();
                let role = if level <= HeadingLevel::H2 { Role::Heading } else { Role::Text };
                self.emphasise(Some(role), Modifier::BOLD);
            }
            Tag::BlockQuote(_) => {
                self.start_block();
                self.margin.push(Mark::bar("▎ ", Role::Dim));
                self.emphasise(Some(Role::Quote), Modifier::empty());
            }
            Tag::CodeBlock(kind) => self.start_code(&kind),
            Tag::List(first) => {
                let resumes = self.lists.is_empty() && self.bytes.start == 0;
                self.lists.push(first.map(|first| self.cut.count.filter(|_| resumes).unwrap_or(first)));
            }
            Tag::Item => self.start_item(),
            Tag::Table(alignments) => self.start_table(Table::new(alignments)),
            Tag::TableHead => self.emphasise(None, Modifier::BOLD),
            Tag::TableRow => self.settle_inside(self.bytes.start, None),
            Tag::Emphasis => self.emphasise(None, Modifier::ITALIC),
            Tag::Strong => self.emphasise(None, Modifier::BOLD),
            Tag::Strikethrough => self.emphasise(None, Modifier::CROSSED_OUT),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links
                    .push((dest_url.into_string(), self.line.as_ref().map_or(0, |line| line.text().len())));
                self.emphasise(Some(Role::Link), Modifier::empty());
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        use TagEnd::*;
        if let Heading(_) | BlockQuote(_) | TableHead | Emphasis | Strong | Strikethrough | Link | Image = tag
        {
            self.styles.pop();
        }
        match tag {
            Paragraph | HtmlBlock | Heading(_) | Table => {
                self.end_line();
                (self.table, self.wants_gap) = (None, true);
            }
            CodeBlock | BlockQuote(_) | Item => {
                // An item without text still shows its bullet.
                let bullet = self.margin.last().filter(|_| tag == Item && self.margin.len() <= MAX_INDENTS);
                if bullet.is_some_and(|mark| !mark.text.trim().is_empty()) {
                    self.line.get_or_insert_default();
                }
                self.end_line();
                self.margin.pop();
                (self.code, self.wants_gap) = (None, true);
            }
            List(_) => drop(self.lists.pop()),
            TableCell => self.line.get_or_insert_default().push("\t", Role::Text),
            TableHead | TableRow => self.end_row(tag == TableHead),
            Link | Image => self.end_link(),
            _ => {}
        }
    }

    fn start_block(&mut self) {
        self.separate(self.margin.is_empty());
        if self.margin.is_empty() {
            self.settle(self.line_start(), 0..0, None);
        }
    }

    /// Ends the block before, with a blank line if the source has one or `always`.
    fn separate(&mut self, always: bool) {
        let wants_gap = std::mem::take(&mut self.wants_gap) || self.line.is_some();
        self.end_line();
        if wants_gap && (always || self.follows_blank_line()) {
            self.add(Line::default());
        }
    }

    fn follows_blank_line(&self) -> bool {
        self.line_before().is_some_and(|line| line.chars().all(|c| c == '>' || c.is_whitespace()))
    }

    fn start_item(&mut self) {
        self.separate(self.margin.is_empty() && self.line_before().is_some_and(|line| line.starts_with('#')));
        let number = self.lists.last().copied().flatten();
        if self.margin.is_empty() {
            self.settle(self.line_start(), 0..0, number);
        }
        if let Some(Some(next)) = self.lists.last_mut() {
            *next += 1;
        }
        let bullet = if self.lists.len() % 2 == 1 { "• " } else { "◦ " };
        self.margin.push(Mark::bullet(number.map_or(bullet.to_owned(), |n| format!("{n}. ")), Role::Dim));
    }

    fn start_code(&mut self, kind: &CodeBlockKind) {
        let resumes = self.bytes.start < self.markdown.settled.opening.len();
        let first = self.cut.count.filter(|_| resumes).unwrap_or_default() as usize;
        self.start_block();
        self.opening = self.first_lines(1).filter(|_| kind.is_fenced());
        let language = if self.markdown.kind == ProseKind::Answer { language(kind) } else { "" };
        // The language is not known until its line is complete.
        let code = if self.text[self.bytes.clone()].contains('\n') {
            let key = self.source_byte(self.bytes.start);
            let new = if self.is_whole { Code::new } else { Code::streamed };
            self.markdown.codes.entry(key).or_insert_with(|| new(language)).clone()
        } else {
            Code::new("")
        };
        self.code = Some((code, first));
        self.margin.push(Mark::bar("│ ", Role::Border));
    }

    fn write_code(&mut self, text: &str) {
        let is_verbatim = text.len() == self.bytes.len();
        let mut at = self.bytes.start;
        for piece in text.split_inclusive('\n') {
            let Some((code, index)) = self.code.clone() else { return };
            if is_verbatim && self.line.is_none() && self.text[..at].ends_with('\n') {
                self.settle_inside(at, Some(index as u64));
            }
            at += piece.len();
            let is_complete = piece.ends_with('\n');
            // This may be the start of the closing fence.
            if !is_complete
                && !self.is_whole
                && at >= self.text.len()
                && piece.trim_matches(['`', ' ']).is_empty()
            {
                return;
            }
            self.line.get_or_insert_with(|| Line::new(Shape::Code(code.clone(), index)));
            self.write(piece.trim_end_matches(['\r', '\n']), Some(Role::Text));
            if is_complete {
                code.complete(index, self.line.as_ref().map_or("", Line::text));
                self.end_line();
                self.code = Some((code, index + 1));
            }
        }
    }

    fn start_table(&mut self, table: Table) {
        self.start_block();
        self.opening = self.first_lines(2);
        let (key, table) = (self.source_byte(self.bytes.start), Rc::new(table));
        // The columns are not known until the line under the head is complete.
        self.table = Some(match self.text[self.bytes.clone()].matches('\n').nth(1) {
            Some(_) => self.markdown.tables.entry(key).or_insert(table).clone(),
            None => table,
        });
    }

    fn end_row(&mut self, is_head: bool) {
        let (Some(mut line), Some(table)) = (self.line.take(), self.table.clone()) else { return };
        // Half a row would widen the columns with markup that is not closed yet.
        let is_complete = self.is_whole || self.text[self.bytes.start..].contains('\n');
        if !is_complete || self.bytes.start < self.markdown.settled.opening.len() {
            return;
        }
        table.measure(line.text());
        line.shape = Shape::Cells(table.clone());
        self.add(line);
        if is_head {
            self.add(Line::new(Shape::Underline(table)));
        }
    }

    /// A terminal may not open links, so the address is spelled out.
    fn end_link(&mut self) {
        let Some((address, start)) = self.links.pop() else { return };
        let label = self.line.as_ref().and_then(|line| line.text().get(start..));
        if !address.is_empty() && label != Some(&address) {
            self.write(&format!(" ({address})"), Some(Role::Dim));
        }
    }

    fn emphasise(&mut self, role: Option<Role>, added: Modifier) {
        let TextStyle(outer, modifier) = self.styles.last().copied().unwrap_or_default();
        self.styles.push(TextStyle(role.unwrap_or(outer), modifier | added));
    }

    fn write(&mut self, text: &str, role: Option<Role>) {
        let TextStyle(outer, modifier) = self.styles.last().copied().unwrap_or_default();
        let role =
            if self.markdown.kind == ProseKind::Answer { role.unwrap_or(outer) } else { Role::Reasoning };
        let line = self.line.get_or_insert_default();
        match self.table {
            Some(_) => line.push(&text.replace('\t', " "), TextStyle(role, modifier)),
            None => line.push(text, TextStyle(role, modifier)),
        }
    }

    fn end_line(&mut self) {
        if let Some(line) = self.line.take() {
            self.add(line);
        }
    }

    fn add(&mut self, mut line: Line) {
        let indent = [Mark::gutter("  ", Role::Text)];
        line.margin = indent.into_iter().chain(self.margin.iter().take(MAX_INDENTS).cloned()).collect();
        line.add_to(&mut self.markdown.lines);
        for mark in self.margin.iter_mut().take(MAX_INDENTS).filter(|mark| mark.kind == MarkKind::Bullet) {
            mark.text = " ".repeat(columns(&mark.text)).into();
        }
    }

    fn line_before(&self) -> Option<&str> {
        self.text[..self.line_start()].lines().next_back()
    }

    fn line_start(&self) -> usize {
        self.text[..self.bytes.start].rfind('\n').map_or(0, |at| at + 1)
    }

    /// Where in the source the block at hand has its first lines, if it is at the top level.
    fn first_lines(&self, count: usize) -> Option<Range<usize>> {
        let start = self.line_start();
        let (last, _) = self.text[start..].match_indices('\n').nth(count - 1)?;
        self.margin.is_empty().then(|| self.source_byte(start)..self.source_byte(start + last) + 1)
    }

    fn source_byte(&self, at: usize) -> usize {
        let ResumePoint { byte, opening, .. } = &self.markdown.settled;
        at.checked_sub(opening.len()).map_or(opening.start + at, |past| byte + past)
    }

    fn settle_inside(&mut self, at: usize, count: Option<u64>) {
        if let Some(opening) = self.opening.clone() {
            self.settle(at, opening, count);
        }
    }

    fn settle(&mut self, at: usize, opening: Range<usize>, count: Option<u64>) {
        if (self.markdown.settled.opening.len()..=self.stable_bytes).contains(&at) {
            self.cut =
                ResumePoint { byte: self.source_byte(at), lines: self.markdown.lines.len(), opening, count };
        }
    }
}
