//! The status line, and the words for what the agent is doing.

use std::time::Duration;

use jiff::Timestamp;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::keys::Action;
use super::pane::Ctx;
use super::widgets::{hint_line, spread};
use crate::agent::Activity;
use crate::message::Effort;
use crate::settings::PermissionMode;
use crate::steering::{ENFORCEMENT, RUBRIC, Situation};
use crate::text::{counted, duration, one_line};

/// A rank and its text. When room runs out, the highest ranks are left out first.
type Piece = (u8, Span<'static>);

const HINTS: [(Action, &str); 3] =
    [(Action::Help, "help"), (Action::Settings, "settings"), (Action::Inspect, "inspect")];

pub fn status_line(width: usize, is_demo: bool, ctx: &Ctx) -> Line<'static> {
    let pieces = pieces(is_demo, ctx);
    let line = |rank: u8| {
        let kept = pieces.iter().filter(|piece| piece.0 <= rank).map(|piece| piece.1.clone());
        let left: Line = kept.flat_map(|span| [Span::styled(" · ", ctx.theme.muted), span]).skip(1).collect();
        let hints = match rank {
            0..3 => 0,
            3..7 => 1,
            _ => HINTS.len(),
        };
        (left, hint_line(&HINTS[..hints], ctx))
    };
    let fitting = (1..=8).rev().map(line).find(|(left, right)| left.width() + 2 + right.width() <= width);
    let (left, right) = fitting.unwrap_or_else(|| line(0));
    spread(left, right, width)
}

fn pieces(is_demo: bool, ctx: &Ctx) -> Vec<Piece> {
    let (session, theme) = (ctx.session, &ctx.theme);
    let (settings, state) = (session.settings(), &session.state);
    let mut pieces = Vec::new();
    let mut add =
        |rank, text: &str, style: Style| pieces.push((rank, Span::styled(one_line(text, 80), style)));
    if is_demo {
        add(0, "SCRIPTED DEMO", theme.warning.patch(theme.strong));
    }
    add(0, &settings.model.as_ref().map(ToString::to_string).unwrap_or_default(), theme.accent);
    if settings.reasoning_effort != Effort::Default {
        add(6, &format!("{:?} effort", settings.reasoning_effort).to_lowercase(), theme.muted);
    }
    match (settings.permission_mode, state.yolo) {
        (PermissionMode::Plan, _) => add(1, "plan", theme.success),
        (_, true) => add(1, "yolo", theme.error),
        (PermissionMode::Ask, _) => add(1, "ask", Style::new()),
        (PermissionMode::Auto, _) => add(1, "auto", Style::new()),
    }
    if !state.yolo && !state.sandbox.is_empty() {
        add(6, &format!("sandbox: {}", state.sandbox), theme.muted);
    }
    let situation = Situation { settings, tools: &session.tools };
    for (measure, on, off) in
        [(RUBRIC, "rubric on", "rubric off"), (ENFORCEMENT, "enforcement injected", "enforcement off")]
    {
        if (measure.status)(&situation).active {
            add(2, on, theme.steering)
        } else {
            add(5, off, theme.muted)
        }
    }
    if let Activity::Asking { step } | Activity::Running { step } = session.activity {
        add(4, &format!("step {step}/{}", settings.max_iterations), theme.muted);
    }
    let failed_jobs = session.jobs.iter().filter(|job| job.failure.is_some()).count();
    if failed_jobs > 0 {
        add(2, &counted(failed_jobs, "failed job"), theme.error);
    }
    if session.jobs.len() > failed_jobs {
        add(2, &counted(session.jobs.len() - failed_jobs, "job"), theme.warning);
    }
    pieces
}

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

/// Empty while the agent is idle.
pub fn activity_line(watch: Stopwatch, is_asking_user: bool, has_draft: bool, ctx: &Ctx) -> Line<'static> {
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
    let elapsed =
        Span::styled(format!(" {} · ", seconds(ctx.since(watch.turn.unwrap_or(ctx.now)))), theme.muted);
    let mut line = Line::from(vec![Span::styled(ctx.spinner(), theme.accent), " ".into(), doing, elapsed]);
    let mut hints = vec![(Action::Interrupt, "interrupts")];
    if !has_draft && ctx.session.transcript.has_running_command() {
        hints.push((Action::Background, "sends to background"));
    }
    line.extend(hint_line(&hints, ctx));
    line
}
