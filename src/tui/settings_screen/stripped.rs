//! The warnings that were taken out of the history, by turn, with their exact text.

use ratatui::text::{Line, Span};

use crate::accounting::Stripped;
use crate::text::{count, counted, estimate_tokens, one_line};
use crate::tui::pane::Ctx;
use crate::tui::widgets::wrap_words;

fn place(notice: &Stripped) -> String {
    one_line(&notice.call.as_ref().map_or(notice.measure.clone(), |call| format!("after {call}")), 160)
}

fn turn_line(notices: &[Stripped], is_open: bool, ctx: &Ctx) -> Line<'static> {
    let tokens = notices.iter().map(|notice| estimate_tokens(&notice.text)).sum();
    let facts = format!(" · {} · {} tokens", counted(notices.len(), "warning"), count(tokens));
    Line::from(vec![
        Span::styled(if is_open { "▾ " } else { "▸ " }, ctx.theme.accent),
        Span::raw(format!("turn {}", notices.first().map_or(0, |notice| notice.turn))),
        Span::styled(facts, ctx.theme.muted),
    ])
}

/// At most `rows` lines. The latest warning gets its rows first, then the turns, then the rest of the latest turn.
pub fn lines(width: usize, rows: usize, ctx: &Ctx) -> Vec<Line<'static>> {
    let mut turns = ctx.session.ledger.stripped().chunk_by(|a, b| a.turn == b.turn).rev();
    let Some(latest) = turns.next() else { return Vec::new() };
    let mut notices = latest.iter().rev().map(|notice| {
        let text = wrap_words(&one_line(&notice.text, width * rows), width.saturating_sub(2));
        let text = text.into_iter().map(|row| Line::styled(format!("  {row}"), ctx.theme.steering));
        Vec::from_iter(
            [Line::styled(format!("  {}", place(notice)), ctx.theme.muted)].into_iter().chain(text),
        )
    });
    let mut open = notices.next().unwrap_or_default();
    if open.len() >= rows {
        open.remove(0);
    }
    let earlier = turns.take(rows.saturating_sub(open.len() + 1)).map(|turn| turn_line(turn, false, ctx));
    let mut lines = Vec::from_iter(earlier);
    lines.reverse();
    lines.extend((rows > open.len()).then(|| turn_line(latest, true, ctx)));
    while let Some(before) = notices.next().filter(|before| lines.len() + open.len() + before.len() <= rows) {
        open.splice(..0, before);
    }
    lines.into_iter().chain(open).take(rows).collect()
}

pub fn text(ctx: &Ctx) -> String {
    let entry = |notice: &Stripped| format!("turn {} · {}\n{}\n\n", notice.turn, place(notice), notice.text);
    match ctx.session.ledger.stripped() {
        [] => "Nothing has been stripped in this session.".to_owned(),
        all => all.iter().map(entry).collect(),
    }
}
