//! The top row: the project, its branch and the session's name, then the model and its rights.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::agent::{Activity, Event};
use crate::catalog::Provider;
use crate::message::Effort;
use crate::settings::PermissionMode;
use crate::text::one_line;
use crate::tui::background::Background;
use crate::tui::controls::Click;
use crate::tui::keys::Action;
use crate::tui::pane::Ctx;
use crate::tui::slash::SlashCommand;
use crate::tui::widgets::{clip, padded, put, spread};
use crate::workspace::git;

/// The branch is read again when a frame is drawn after this long, since it can change in another terminal.
const BRANCH_LASTS: Duration = Duration::from_secs(5);
const GAP: usize = 3;
const NAME_COLUMNS: usize = 80;
/// The left side gives way to details of the right only beyond this.
const KEPT_FOR_NAME: usize = 24;

#[derive(Default)]
pub struct Header {
    branch: Option<String>,
    /// With the time at which it started.
    reading: Option<(Background<Option<String>>, Timestamp)>,
}

impl Header {
    pub fn on_event(&mut self, event: &Event) {
        if let Event::Activity(Activity::Idle) = event {
            self.reading = None;
        }
    }

    fn read_branch(&mut self, ctx: &Ctx) {
        if let Some(branch) = self.reading.as_mut().and_then(|(reading, _)| reading.arrived().next()) {
            self.branch = branch;
        }
        if self.reading.as_ref().is_none_or(|(_, started)| ctx.since(*started) > BRANCH_LASTS) {
            let project = project(ctx).to_owned();
            self.reading = Some((Background::once(ctx, move || git::branch(&project)), ctx.now));
        }
    }

    /// It sets the terminal's title even where it has no row.
    pub fn draw(&mut self, row: Rect, buf: &mut Buffer, is_demo: bool, ctx: &Ctx) {
        self.read_branch(ctx);
        let (theme, project) = (&ctx.theme, project(ctx));
        let project = project.file_name().unwrap_or(project.as_os_str()).to_string_lossy();
        let mut names = vec![Span::styled(one_line(&project, 30), theme.strong)];
        names.extend(self.branch.iter().map(|branch| Span::styled(one_line(branch, 30), theme.accent)));
        let label = if is_demo { "SCRIPTED DEMO  " } else { "" };
        // The effort takes its room from the session's name, and not from the sandbox.
        let for_name = if ctx.session.state.effort == Effort::Default { KEPT_FOR_NAME } else { 0 };
        let wanted = label.len() + names.iter().map(|name| name.width() + 3).sum::<usize>() + for_name;
        names.extend(ctx.session.title().map(|title| Span::raw(one_line(title, NAME_COLUMNS))));
        *ctx.title.borrow_mut() = Vec::from_iter(names.iter().map(|name| &*name.content)).join(" · ");

        let mut left = joined(names.into_iter().map(Line::from), ctx);
        left.spans.insert(0, Span::styled(label, theme.warning.patch(theme.strong)));
        // Without a tint, a line sets it off.
        buf.set_style(
            row,
            if theme.surface.bg.is_some() { theme.surface } else { Style::new().underlined() },
        );
        let width = usize::from(padded(row).width);
        let right = model_line(width.saturating_sub(wanted.min(left.width() + GAP)), ctx);
        let left = clip(left, width.saturating_sub(right.width() + GAP));
        put(buf, padded(row), 0, spread(left, right, width));
    }
}

/// A watched session may be of any folder.
fn project<'a>(ctx: &Ctx<'a>) -> &'a Path {
    let session = ctx.session;
    let is_elsewhere = session.watched.is_some() && session.header.cwd != session.places().cwd;
    if is_elsewhere { &session.header.cwd } else { &session.places().project }
}

fn joined(parts: impl IntoIterator<Item = Line<'static>>, ctx: &Ctx) -> Line<'static> {
    let dot = || Span::styled(" · ", ctx.theme.muted);
    parts.into_iter().flat_map(|part| [dot()].into_iter().chain(part)).skip(1).collect()
}

/// `openai/gpt-5.5 · auto · high effort · sandbox: bubblewrap`. The details show where `width` has room for them.
pub fn model_line(width: usize, ctx: &Ctx) -> Line<'static> {
    let (theme, settings, state) = (&ctx.theme, ctx.session.settings(), &ctx.session.state);
    if let Some(watched) = &ctx.session.watched {
        let agent = Line::from(Span::styled(format!("watching {}", watched.format.title), theme.accent));
        let model =
            ctx.session.ledger.requests().last().map(|last| Line::from(one_line(&last.model.name, 60)));
        let model = model.filter(|model| agent.width() + 3 + model.width() <= width);
        return joined([agent].into_iter().chain(model), ctx);
    }
    let model = one_line(&settings.model.as_ref().map(ToString::to_string).unwrap_or_default(), 60);
    let mode = match (settings.permission_mode, state.yolo) {
        (PermissionMode::Plan, _) => Span::styled("plan", theme.success.patch(theme.strong)),
        (_, true) => Span::styled("yolo", theme.warning.patch(theme.strong)),
        (PermissionMode::Ask, _) => Span::styled("ask", Style::new()),
        (PermissionMode::Auto, _) => Span::styled("auto", Style::new()),
    };
    let mut parts = vec![
        ctx.control(model, Click::Command(SlashCommand::Model)),
        ctx.control(mode, Click::Key(Action::CycleMode)),
    ];
    let is_open = state.sandbox == "none";
    let sandbox = (!state.yolo && !state.sandbox.is_empty()).then(|| {
        let style = if is_open { theme.warning } else { theme.muted };
        Span::styled(format!("sandbox: {}", one_line(&state.sandbox, 40)), style)
    });
    let effort = (state.effort != Effort::Default).then(|| {
        let words = if state.effort == Effort::Off {
            "thinking off".to_owned()
        } else {
            format!("{} effort", state.effort.name())
        };
        ctx.control(Span::styled(words, theme.muted), Click::Command(SlashCommand::Effort))
    });
    // That there is no sandbox is always said, so the effort has to leave room for it.
    let kept = sandbox.as_ref().filter(|_| is_open).map_or(0, |warning| warning.width() + 3);
    let used = |parts: &[Line]| parts.iter().map(|part| part.width() + 3).sum::<usize>();
    let room = width.saturating_sub(used(&parts) + kept);
    let plan = settings.model.as_ref().filter(|_| ctx.session.is_on_plan()).and_then(|model| {
        let title = Provider::named(&model.provider, settings).ok()?.title;
        Some(Line::from(Span::styled(format!("Using {} plan", one_line(&title, 24)), theme.muted)))
    });
    parts.extend(plan.filter(|plan| plan.width() <= room));
    let room = width.saturating_sub(used(&parts) + kept);
    parts.extend(effort.filter(|effort| effort.width() <= room));
    let room = width.saturating_sub(used(&parts));
    parts.extend(sandbox.filter(|sandbox| is_open || sandbox.width() <= room).map(Line::from));
    joined(parts, ctx)
}
