//! The editor at the bottom of the screen.

mod completion;
mod draft;
mod history;
mod mentions;
mod paths;

use anyhow::{Result, ensure};
use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

use super::background::Background;
use super::clipboard;
use super::keys::Action;
use super::pane::Ctx;
use super::ui::Ui;
use super::widgets::put;
use crate::prompt::{mention_of, mentions};
use crate::secrets::Secrets;
use crate::session::UserMessage;
use crate::settings::Places;
use crate::text::{count, one_line};
use completion::Completion;
use draft::Draft;
use history::PromptHistory;
use mentions::{Preview, previews};

/// The prompt's mark and a space.
const GUTTER: u16 = 2;
const MOST_FILE_ROWS: usize = 4;

pub struct Editor {
    draft: Draft,
    history: PromptHistory,
    /// While an earlier prompt is shown: how far back it is, and the draft that it covers.
    recalled: Option<(usize, String)>,
    completion: Option<Completion>,
    mentions: Vec<String>,
    previews: Vec<Preview>,
    next_previews: Option<Background<Vec<Preview>>>,
    /// The files of images from the clipboard, which last as long as the editor.
    images: Vec<clipboard::PastedImage>,
    next_image: Option<Background<Result<clipboard::PastedImage>>>,
    /// The columns for text and the first row in view, as last drawn.
    width: usize,
    top: usize,
}

impl Editor {
    pub fn new(places: &Places) -> Self {
        Self {
            draft: Draft::default(),
            history: PromptHistory::new(places),
            recalled: None,
            completion: None,
            mentions: Vec::new(),
            previews: Vec::new(),
            next_previews: None,
            images: Vec::new(),
            next_image: None,
            width: usize::MAX,
            top: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.draft.is_empty()
    }

    pub fn text(&self) -> String {
        self.draft.text()
    }

    pub fn earlier_prompts(&self) -> impl Iterator<Item = &str> {
        self.history.prompts(true)
    }

    pub fn set(&mut self, text: &str, ctx: &Ctx) {
        self.draft.set(text);
        self.changed(false, ctx);
    }

    pub fn prepend(&mut self, text: &str, ctx: &Ctx) {
        self.draft.prepend(text);
        self.changed(false, ctx);
    }

    /// Empties the editor. What it held goes to the history, so nothing is lost.
    pub fn clear(&mut self, ctx: &Ctx) {
        let text = self.text();
        if !text.trim().is_empty() {
            self.history.add(&Secrets::of(&ctx.session.state.layers).redact(&text));
        }
        (self.draft, self.recalled) = (Draft::default(), None);
        self.changed(false, ctx);
    }

    pub fn type_char(&mut self, c: char, ctx: &Ctx) {
        self.draft.buffer.insert(&c.to_string());
        self.changed(true, ctx);
    }

    pub fn paste(&mut self, text: &str, ctx: &Ctx) -> Result<()> {
        ensure!(
            self.draft.size() + text.len() <= UserMessage::MAX_BYTES,
            "that paste would take the prompt over its limit of {} MiB; save it to a file and name that",
            UserMessage::MAX_BYTES >> 20
        );
        match mentions::dropped_image(text).filter(|_| !self.is_shell()) {
            Some(path) => self.attach(&path),
            None => self.draft.paste(text),
        }
        self.changed(false, ctx);
        Ok(())
    }

    /// A mention counts only as a word of its own, wherever the cursor stands.
    fn attach(&mut self, path: &str) {
        let before = &self.draft.buffer.text()[..self.draft.buffer.cursor()];
        let space = if before.ends_with(|c: char| !c.is_whitespace()) { " " } else { "" };
        self.draft.buffer.insert(&format!("{space}{} ", mention_of(path)));
    }

    /// Whether it was a click on a suggestion.
    pub fn on_mouse(&mut self, mouse: MouseEvent, ctx: &Ctx) -> bool {
        let is_click = ctx.clicked(mouse).is_some();
        is_click
            && self.completion.as_mut().is_some_and(|completion| completion.on_mouse(mouse, ctx))
            && self.on_action(Action::Complete, ctx)
    }

    /// Whether the editor took the action. It leaves `Send` to its caller, once the draft is ready.
    pub fn on_action(&mut self, action: Action, ctx: &Ctx) -> bool {
        let buffer = &mut self.draft.buffer;
        match (action, self.completion.as_mut().filter(|completion| completion.is_showing())) {
            (Action::LineUp, Some(completion)) => completion.step(Action::Up),
            (Action::LineDown, Some(completion)) => completion.step(Action::Down),
            (Action::Interrupt, Some(_)) => self.completion = None,
            (Action::Complete, Some(completion)) => {
                completion.accept(buffer);
                self.changed(true, ctx);
            }
            (Action::Complete, None) => self.changed(true, ctx),
            (Action::Send, Some(completion)) if completion.takes_enter(buffer) => {
                let is_whole = completion.accept(buffer);
                self.changed(true, ctx);
                return !is_whole;
            }
            (Action::Send, _)
                if !buffer.text().starts_with('!') && buffer.text()[..buffer.cursor()].ends_with('\\') =>
            {
                buffer.on_action(Action::DeleteLeft);
                self.type_char('\n', ctx);
            }
            (Action::PasteImage, _) => self.next_image = Some(Background::once(ctx, clipboard::paste_image)),
            (Action::NewLine, _) => self.type_char('\n', ctx),
            (Action::LineUp, None) => self.go_rows(-1, ctx),
            (Action::LineDown, None) => self.go_rows(1, ctx),
            _ if buffer.on_action(action) => self.changed(self.completion.is_some(), ctx),
            _ => return false,
        }
        true
    }

    fn go_rows(&mut self, by: isize, ctx: &Ctx) {
        if !self.draft.move_rows(by, self.width) {
            self.recall(-by);
        }
        self.changed(false, ctx);
    }

    fn recall(&mut self, further: isize) {
        let back = self.recalled.as_ref().map_or(0, |(back, _)| *back);
        let Some(back) = back.checked_add_signed(further) else { return };
        if back == 0 {
            if let Some((_, covered)) = self.recalled.take() {
                self.draft.set(&covered);
            }
        } else if let Some(prompt) = self.history.prompts(false).nth(back - 1) {
            let covered = self.recalled.take().map_or_else(|| self.draft.text(), |(_, covered)| covered);
            self.recalled = Some((back, covered));
            self.draft.set(prompt);
        }
    }

    /// Only typing opens suggestions, so that they never take the arrow keys from the history.
    fn changed(&mut self, suggest: bool, ctx: &Ctx) {
        let last = self.completion.take();
        let is_shell = self.is_shell();
        self.completion =
            (suggest && !is_shell).then(|| Completion::at_cursor(last, &self.draft.buffer, ctx)).flatten();
        let mentions = if is_shell { Vec::new() } else { self.mentions() };
        if mentions != self.mentions {
            self.mentions = mentions.clone();
            let state = ctx.session.state.clone();
            self.next_previews = Some(Background::once(ctx, move || previews(&mentions, &state.layers)));
        }
        if self.mentions.is_empty() {
            self.previews.clear();
        }
    }

    /// A folded paste attaches nothing, since its mentions would go unseen.
    pub fn mentions(&self) -> Vec<String> {
        mentions(self.draft.buffer.text())
    }

    fn is_shell(&self) -> bool {
        self.draft.buffer.text().starts_with('!')
    }

    /// Takes in the results of work on other threads.
    pub fn poll(&mut self, ctx: &Ctx) -> Result<()> {
        if let Some(completion) = &mut self.completion {
            completion.poll();
        }
        if let Some(previews) = self.next_previews.as_mut().and_then(|feed| feed.arrived().next()) {
            self.previews = previews;
        }
        if let Some(image) = self.next_image.as_mut().and_then(|feed| feed.arrived().next()).transpose()? {
            self.attach(&image.path.to_string_lossy());
            self.images.push(image);
            self.changed(false, ctx);
        }
        Ok(())
    }

    pub fn height(&self, width: u16) -> usize {
        self.draft.rows(text_width(width)).len() + self.previews.len().min(MOST_FILE_ROWS)
    }

    pub fn draw(&mut self, area: Rect, buf: &mut Buffer, ui: &Ui, placeholder: &str) {
        if area.is_empty() {
            return;
        }
        self.width = text_width(area.width);
        let files = self.file_rows(ui);
        let height = usize::from(area.height).saturating_sub(files.len()).max(1);
        let rows = self.draft.rows(self.width);
        let (row, column) = self.draft.cursor(&rows);
        self.top =
            self.top.min(rows.len().saturating_sub(height)).clamp((row + 1).saturating_sub(height), row);
        for (index, bytes) in rows.iter().enumerate().skip(self.top).take(height) {
            let mark = match index {
                0 if self.is_shell() => Span::styled("$ ", ui.theme.warning),
                0 => Span::styled("› ", ui.theme.accent),
                _ if index == self.top => Span::styled("↑ ", ui.theme.muted),
                _ if index + 1 == self.top + height && index + 1 < rows.len() => {
                    Span::styled("↓ ", ui.theme.muted)
                }
                _ => Span::raw("  "),
            };
            let mut line = Line::from(mark);
            line.extend(self.draft.buffer.text()[bytes.clone()].graphemes(true).map(|grapheme| {
                let span = Span::raw(self.draft.shown(grapheme));
                if self.draft.is_fold(grapheme) { span.style(ui.theme.accent) } else { span }
            }));
            line.extend(self.is_empty().then(|| Span::styled(placeholder, ui.theme.muted)));
            put(buf, area, index - self.top, line);
        }
        for (index, line) in files.into_iter().enumerate() {
            put(buf, area, height + index, line);
        }
        let x = (column + usize::from(GUTTER)).min(usize::from(area.width) - 1);
        ui.cursor.set(Some(Position::new(area.x + x as u16, area.y + (row - self.top) as u16)));
    }

    fn file_rows(&self, ui: &Ui) -> Vec<Line<'static>> {
        let row = |name: String, size: Result<u64, String>| {
            let size = match size {
                Ok(tokens) => Span::styled(format!("about {} tokens", count(tokens)), ui.theme.muted),
                Err(why) => Span::styled(one_line(&why, 200), ui.theme.warning),
            };
            Line::from(vec![Span::styled(format!("  + {}  ", one_line(&name, 60)), ui.theme.accent), size])
        };
        let listed =
            if self.previews.len() > MOST_FILE_ROWS { MOST_FILE_ROWS - 1 } else { self.previews.len() };
        let (listed, rest) = self.previews.split_at(listed);
        let mut rows: Vec<_> = listed.iter().map(|(path, size)| row(path.clone(), size.clone())).collect();
        if !rest.is_empty() {
            let tokens = rest.iter().filter_map(|(_, size)| size.as_ref().ok()).sum();
            rows.push(row(format!("{} more files", rest.len()), Ok(tokens)));
        }
        rows
    }

    /// Draws the suggestions, if there are any, at the bottom of `area`.
    pub fn draw_suggestions(&mut self, area: Rect, buf: &mut Buffer, ui: &Ui) {
        if let Some(completion) = &mut self.completion {
            completion.draw(area, buf, ui);
        }
    }
}

/// One column stays free for the cursor at the end of a full row.
fn text_width(width: u16) -> usize {
    width.saturating_sub(GUTTER + 1).max(1).into()
}
