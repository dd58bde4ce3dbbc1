//! The words for what the agent is doing.

use std::time::Duration;

use jiff::Timestamp;
use ratatui::text::{Line, Span};

use crate::agent::Activity;
use crate::text::{duration, one_line};
use crate::tui::pane::Ctx;

/// When the agent became busy, and when it turned to what it does now.
#[derive(Clone, Copy, Default)]
pub struct Stopwatch {
    /// `None` while the agent is idle.
    turn: Option<Timestamp>,
    activity: Timestamp,
}

impl Stopwatch {
    pub fn on_activity(&mut self, activity: &Activity, now: Timestamp) {
        let turn = (*activity != Activity::Idle).then(|| self.turn.unwrap_or(now));
        *self = Self { turn, activity: now };
    }
}

/// `⠹ Running tools · step 21 of 24 · 48s`. Empty while the agent is idle.
pub fn activity_line(watch: Stopwatch, is_asking_user: bool, ctx: &Ctx) -> Line<'static> {
    let theme = &ctx.theme;
    let seconds = |span: Duration| match span.as_secs() {
        seconds @ 0..10 => format!("{seconds}s"),
        _ => duration(span),
    };
    let doing = match &ctx.session.activity {
        Activity::Idle => return Line::default(),
        _ if is_asking_user => return Line::styled("Waiting for your answer", theme.warning),
        Activity::Asking { .. } => "Working".into(),
        Activity::Running { .. } => "Running tools".into(),
        Activity::Compacting => "Compacting".into(),
        Activity::Retrying { attempt, wait, reason } => {
            let left = seconds(wait.saturating_sub(ctx.since(watch.activity)));
            Span::styled(format!("Retry {attempt} in {left}: {}", one_line(reason, 120)), theme.warning)
        }
        Activity::Busy(what) => one_line(what, 120).into(),
    };
    let step = match ctx.session.activity {
        Activity::Asking { step } | Activity::Running { step } => {
            format!(" · step {step} of {}", ctx.session.settings().max_iterations)
        }
        _ => String::new(),
    };
    let facts = format!("{step} · {}", seconds(ctx.since(watch.turn.unwrap_or(ctx.now))));
    Line::from(vec![
        Span::styled(ctx.spinner(), theme.accent),
        " ".into(),
        doing,
        Span::styled(facts, theme.muted),
    ])
}
