//! Where everything on the main screen goes, at any size.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Modifier;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Widget};

use super::App;
use crate::tui::keys::Action;
use crate::tui::pane::{Ctx, Pane};
use crate::tui::status::{activity_line, status_line};
use crate::tui::ui::Ui;
use crate::tui::widgets::put;

/// Under this many columns the side panes fold into one line.
const FOLD_UNDER: u16 = 100;
const PLACEHOLDER: &str = "Ask for a change    / commands   @ files   ! shell";

/// Cuts up to `rows` rows off the bottom of `area`, leaving it at least `keep`.
pub(super) fn take_bottom(area: &mut Rect, rows: usize, keep: u16) -> Rect {
    let height = area.height.saturating_sub(keep).min(u16::try_from(rows).unwrap_or(u16::MAX));
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

/// With a blank column on each side, where there is room for it.
pub(super) fn padded(area: Rect) -> Rect {
    area.inner(Margin::new(u16::from(area.width >= 20), 0))
}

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
    pub fn draw(&mut self, screen: Rect, buf: &mut Buffer, ui: &Ui) {
        let mut rest = screen;
        let status = padded(take_bottom(&mut rest, 1, 1));
        let mut question = self.draw_main(rest, buf, ui);
        let ctx = Ctx { ui, session: &self.session };
        put(buf, status, 0, status_line(status.width.into(), self.tour.is_some(), &ctx));
        if self.panes.approvals.is_cramped_in(question, &ctx) {
            question = screen;
        }
        self.draw_question(question, buf, ui);
        let ctx = Ctx { ui, session: &self.session };
        for overlay in &mut self.overlays {
            ui.cursor.set(None);
            buf.set_style(rest, ui.theme.muted.remove_modifier(Modifier::BOLD));
            overlay.draw(rest, buf, &ctx);
        }
        if !self.overlays.is_empty() {
            let mut lines = self.messages.lines(status.width, true, ui);
            let question = Line::styled("An approval is waiting behind this", ui.theme.warning);
            lines.extend(self.panes.approvals.is_open().then_some(question));
            let over_status = take_bottom(&mut { screen }, lines.len(), screen.height / 2);
            Clear.render(over_status, buf);
            for (row, line) in lines.into_iter().enumerate() {
                put(buf, padded(over_status), row, line);
            }
        }
    }

    fn draw_question(&mut self, area: Rect, buf: &mut Buffer, ui: &Ui) {
        // Behind an overlay it would count as read.
        if self.overlays.is_empty() {
            let search_cursor = ui.cursor.get().filter(|_| self.panes.transcript.has_focus());
            self.panes.approvals.draw(area, buf, &Ctx { ui, session: &self.session });
            ui.cursor.set(search_cursor.or(ui.cursor.get()));
        }
    }

    /// The editor gets its rows first, and the panes what is left. Returns the room kept for an approval.
    fn draw_main(&mut self, area: Rect, buf: &mut Buffer, ui: &Ui) -> Rect {
        let notes = self.notes(padded(area).width, ui);
        let ctx = Ctx { ui, session: &self.session };
        let is_wide = area.width >= FOLD_UNDER;
        let shows_sides = is_wide != self.side_panes_toggled;
        let mut rest = area;
        let meter = take_bottom(&mut rest, usize::from(!shows_sides), 2);
        let below_editor = take_bottom(&mut rest, 1, 9);
        let editor_rows = self.editor.height(padded(area).width).min(usize::from(area.height / 3).max(1));
        let editor = take_bottom(&mut rest, editor_rows, 0);
        let notes_area = take_bottom(&mut rest, notes.len(), area.height / 2);
        let above_editor = take_bottom(&mut rest, 1, 2);

        let question_rows = self.panes.approvals.height(rest, &ctx);
        let question = take_bottom(&mut rest, question_rows, 0);

        let is_asking_user = self.panes.approvals.is_open();
        rule(
            above_editor,
            buf,
            ui,
            activity_line(self.stopwatch, is_asking_user, !self.editor.is_empty(), &ctx),
        );
        rule(below_editor, buf, ui, Line::default());
        match (shows_sides, is_wide) {
            (true, true) => self.panes.draw_side_by_side(rest, buf, &ctx),
            (true, false) => drop(self.panes.draw_sides(rest, buf, &ctx)),
            (false, _) => self.panes.draw_folded(rest, meter, buf, &ctx),
        }
        for (row, line) in notes.into_iter().enumerate() {
            put(buf, padded(notes_area), row, line);
        }
        let placeholder = if self.session.is_busy() {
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
    fn notes(&self, width: u16, ui: &Ui) -> Vec<Line<'static>> {
        let mut lines =
            if self.overlays.is_empty() { self.messages.lines(width, false, ui) } else { Vec::new() };
        lines.extend(self.pending.lines(width.into(), &Ctx { ui, session: &self.session }));
        lines.extend(self.plan_offer.iter().flat_map(|offer| offer.lines(ui)));
        lines.extend(self.tour.iter().flat_map(|tour| tour.lines(width, ui)));
        lines
    }
}
