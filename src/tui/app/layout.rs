//! Where everything on the main screen goes, at any size.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::App;
use crate::tui::keys::Action;
use crate::tui::pane::{Ctx, Pane};
use crate::tui::status::{activity_line, status_line};
use crate::tui::ui::Ui;
use crate::tui::widgets::{padded, put, take_bottom};

/// Under this many columns the side panes fold into one line.
const FOLD_UNDER: u16 = 100;
const PLACEHOLDER: &str = "Ask for a change    / commands   @ files   ! shell";

/// The transcript, a divider, and the side panes.
pub(super) fn side_by_side(panes: Rect) -> [Rect; 3] {
    let sides = (panes.width / 10 * 3).clamp(38, 56);
    Layout::horizontal([Constraint::Fill(1), Constraint::Length(1), Constraint::Length(sides)]).areas(panes)
}

/// Where the transcript stands when a session opens, given all that is above the editor.
pub fn transcript_area(mut panes: Rect) -> Rect {
    if panes.width >= FOLD_UNDER {
        return padded(side_by_side(panes)[0]);
    }
    // The folded meter takes a row.
    take_bottom(&mut panes, 1, 0);
    padded(panes)
}

/// A horizontal line with a label near its start.
pub(super) fn rule(area: Rect, buf: &mut Buffer, ui: &Ui, label: Line) {
    let dashes = |columns: usize| Span::styled("─".repeat(columns), ui.theme.border);
    let mut line = Line::default();
    if label.width() > 0 {
        line.extend([dashes(1), " ".into()]);
        line.extend(label.spans.into_iter().map(|span| span.patch_style(label.style)));
        line.push_span(" ");
    }
    line.push_span(dashes(usize::from(area.width).saturating_sub(line.width())));
    put(buf, area, 0, line);
}

impl App {
    /// Returns the room for the layers above it.
    pub fn draw(
        &mut self,
        screen: Rect,
        buf: &mut Buffer,
        messages: Vec<Line<'static>>,
        is_covered: bool,
        ctx: &Ctx,
    ) -> Rect {
        let mut rest = screen;
        let status = padded(take_bottom(&mut rest, 1, 1));
        let mut question = self.draw_main(rest, buf, messages, ctx);
        put(buf, status, 0, status_line(status.width.into(), self.tour.is_some(), ctx));
        if self.panes.approvals.is_cramped_in(question, ctx) {
            question = screen;
        }
        // Behind a layer it would count as read.
        if !is_covered {
            let search_cursor = ctx.cursor.get().filter(|_| self.panes.transcript.has_focus());
            self.panes.approvals.draw(question, buf, ctx);
            ctx.cursor.set(search_cursor.or(ctx.cursor.get()));
        }
        rest
    }

    /// The editor gets its rows first, and the panes what is left. Returns the room kept for an approval.
    fn draw_main(&mut self, area: Rect, buf: &mut Buffer, mut notes: Vec<Line<'static>>, ctx: &Ctx) -> Rect {
        notes.extend(self.notes(padded(area).width, ctx));
        let ui = ctx.ui;
        let is_wide = area.width >= FOLD_UNDER;
        let shows_sides = is_wide != self.side_panes_toggled;
        let mut rest = area;
        let meter = take_bottom(&mut rest, usize::from(!shows_sides), 2);
        let below_editor = take_bottom(&mut rest, 1, 9);
        let editor_rows = self.editor.height(padded(area).width).min(usize::from(area.height / 3).max(1));
        let editor = take_bottom(&mut rest, editor_rows, 0);
        let notes_area = take_bottom(&mut rest, notes.len(), area.height / 2);
        let above_editor = take_bottom(&mut rest, 1, 2);

        let question_rows = self.panes.approvals.height(rest, ctx);
        let question = take_bottom(&mut rest, question_rows, 0);

        let is_asking_user = self.panes.approvals.is_open();
        rule(
            above_editor,
            buf,
            ui,
            activity_line(self.stopwatch, is_asking_user, !self.editor.is_empty(), ctx),
        );
        rule(below_editor, buf, ui, Line::default());
        match (shows_sides, is_wide) {
            (true, true) => self.panes.draw_side_by_side(rest, buf, ctx),
            (true, false) => drop(self.panes.draw_sides(rest, buf, ctx)),
            (false, _) => self.panes.draw_folded(rest, meter, buf, ctx),
        }
        for (row, line) in notes.into_iter().enumerate() {
            put(buf, padded(notes_area), row, line);
        }
        let placeholder = if ctx.session.is_busy() {
            let (send, queue) = (ui.keys.label(Action::Send), ui.keys.label(Action::Queue));
            &format!("Steer the model: {send} joins its next step, {queue} waits for the turn's end")
        } else {
            PLACEHOLDER
        };
        let search_cursor = ui.cursor.take();
        self.editor.draw(padded(editor), buf, ui, placeholder);
        if self.panes.transcript.has_focus() {
            ui.cursor.set(search_cursor);
        }
        let above = if question.is_empty() { above_editor } else { question };
        self.editor.draw_suggestions(Rect { height: above.y - area.y, ..area }, buf, ui);
        question
    }

    /// The rows between the panes and the editor.
    fn notes(&self, width: u16, ctx: &Ctx) -> Vec<Line<'static>> {
        let mut lines = self.pending.lines(width.into(), ctx);
        lines.extend(self.plan_offer.iter().flat_map(|offer| offer.lines(ctx)));
        lines.extend(self.tour.iter().flat_map(|tour| tour.lines(width, ctx)));
        lines
    }
}
