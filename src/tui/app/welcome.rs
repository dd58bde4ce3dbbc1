//! The welcome text, shown while the transcript is empty.

use std::env;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::text::one_line;
use crate::tui::controls::Click;
use crate::tui::keys::Action;
use crate::tui::pane::Ctx;
use crate::tui::widgets::{centered, put};
use crate::tui::wordmark::wordmark;

const TIPS: [(Action, &str); 5] = [
    (Action::Settings, "steer the model, also while it works"),
    (Action::Inspect, "see where the money went"),
    (Action::CycleMode, "auto, ask or plan"),
    (Action::NewLine, "new line"),
    (Action::Help, "every key and command"),
];

pub fn draw(area: Rect, buf: &mut Buffer, ctx: &Ctx) {
    let (theme, cwd) = (&ctx.theme, &ctx.session.places().cwd);
    let folder = match env::home_dir().and_then(|home| cwd.strip_prefix(home).ok()) {
        Some(below_home) => format!("~/{}", below_home.display()),
        None => cwd.display().to_string(),
    };
    let version = Span::styled(concat!(" ", env!("CARGO_PKG_VERSION")), theme.muted);
    let mut lines = vec![
        Line::from(vec![Span::styled("tiller", theme.strong), version]),
        Line::styled(one_line(&folder, area.width.into()), theme.muted),
        Line::default(),
    ];
    lines.extend(TIPS.map(|(action, what)| {
        let key = Span::styled(format!("{:11}", ctx.keys.label(action)), theme.key);
        ctx.control(vec![key, Span::raw(what)], Click::Key(action))
    }));
    let wordmark = wordmark(ctx);
    if usize::from(area.height) > lines.len() + wordmark.len() {
        lines.splice(..0, wordmark.into_iter().chain([Line::default()]));
    }
    let width = lines.iter().map(Line::width).max().unwrap_or_default();
    let area = centered(area, u16::try_from(width).unwrap_or(u16::MAX), lines.len() as u16);
    for (row, line) in lines.into_iter().enumerate() {
        put(buf, area, row, line);
    }
}
