//! The screen of `/usage`: what the sessions of every agent cost together.

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::background::Background;
use super::inspector::Inspector;
use super::keys::{Action, Scope};
use super::pager::Pager;
use super::pane::{Ctx, Effect, Pane};
use super::widgets::{Column, List, figure, fitting, frame, heading, put, table_row};
use crate::report::{Analysis, Grouping, Logs, Progress, Since, UsageReport};
use crate::text::{count, counted};

const HINTS: [(Action, &str); 5] = [
    (Action::NextGrouping, "group otherwise"),
    (Action::SwitchList, "other list"),
    (Action::Accept, "inspect"),
    (Action::ShowNotes, "notes"),
    (Action::Close, "close"),
];

const SESSION_COLUMNS: [Column; 4] =
    [Column::right(9), Column::right(11), Column::left(11), Column::left(14)];
const SESSION_COLUMNS_WIDTH: usize = 49;
const FIGURE_COLUMNS: [Column; 5] =
    [Column::right(8), Column::right(8), Column::right(6), Column::right(7), Column::right(9)];
const FIGURE_COLUMNS_WIDTH: usize = 43;

enum Update {
    Progress(Progress),
    Totals(Box<UsageReport>),
    Analysis(Box<Analysis>),
}

pub struct UsageScreen {
    updates: Background<Update>,
    progress: Option<Progress>,
    report: Option<UsageReport>,
    /// The place in [`Grouping::ALL`].
    grouping: usize,
    groups: List,
    sessions: List,
}

impl UsageScreen {
    pub fn new(since: Option<Since>, ctx: &Ctx) -> Self {
        let data = ctx.session.places().data.clone();
        let settings = ctx.session.state.layers.settings().clone();
        let updates = Background::thread(ctx, move |sender| {
            let progress = |progress| sender.send(Update::Progress(progress));
            let report = UsageReport::read(Logs::in_usual_places(&data), since, &settings, &progress);
            if sender.send(Update::Totals(Box::new(report.clone()))) {
                sender.send(Update::Analysis(Box::new(report.analyse(&settings, &progress))));
            }
        });
        let mut groups = List::default();
        groups.unfocused = true;
        Self { updates, progress: None, report: None, grouping: 0, groups, sessions: List::default() }
    }

    fn receive(&mut self) {
        for update in self.updates.arrived() {
            match update {
                Update::Progress(progress) => self.progress = Some(progress),
                Update::Totals(report) => (self.report, self.progress) = (Some(*report), None),
                Update::Analysis(analysis) => {
                    if let Some(report) = &mut self.report {
                        report.analysis = *analysis;
                    }
                }
            }
        }
    }

    fn status(&self, ctx: &Ctx) -> Line<'static> {
        let text = match self.progress {
            Some(Progress { task, done, total }) => {
                format!("{task}: {} of {}", count(done as u64), count(total as u64))
            }
            None => "working".to_owned(),
        };
        Line::styled(format!("{} {text}", ctx.spinner()), ctx.theme.muted)
    }

    fn savings(&self, report: &UsageReport, ctx: &Ctx) -> Vec<Line<'static>> {
        if !self.updates.has_ended() {
            return vec![self.status(ctx)];
        }
        let columns = [Column::right(22), Column::left(60)];
        let rows: Vec<_> = report
            .analysis
            .advice
            .iter()
            .map(|one| table_row(&columns, [one.price.clone(), one.text.clone()], usize::MAX))
            .collect();
        if rows.is_empty() {
            vec![Line::styled("  none that a replay can show", ctx.theme.muted)]
        } else {
            rows
        }
    }
}

impl Pane for UsageScreen {
    fn draw(&mut self, area: Rect, buf: &mut Buffer, ctx: &Ctx) {
        self.receive();
        let inner = frame(area, buf, ctx, "Usage", &HINTS);
        let width = usize::from(inner.width);
        let Some(report) = &self.report else { return put(buf, inner, 0, self.status(ctx)) };
        put(buf, inner, 0, Line::styled(report.outline(), ctx.theme.muted));
        if report.sessions.is_empty() {
            return;
        }
        let figures = report.figures().map(|(name, value, remark)| {
            figure(name, if remark.is_empty() { value } else { format!("{value} ({remark})") }, &ctx.theme)
        });
        let skipped = (!report.skipped_files.is_empty()).then(|| {
            Span::styled(
                format!("{} skipped", counted(report.skipped_files.len(), "file")),
                ctx.theme.warning,
            )
        });
        put(buf, inner, 1, fitting(figures.into_iter().chain(skipped.map(Line::from)), width, &ctx.theme));

        let grouping = Grouping::ALL[self.grouping];
        let mut groups = report.group_rows(grouping);
        if grouping.is_by_time() {
            groups.reverse();
        }
        let savings = self.savings(report, ctx);
        let savings_height = savings.len() as u16 + 1;
        let half = inner.height.saturating_sub(2 + savings_height) / 2;
        let groups_height = half.min(u16::try_from(groups.len() + 2).unwrap_or(u16::MAX));
        let heights = [
            Constraint::Length(2),
            Constraint::Length(groups_height),
            Constraint::Fill(1),
            Constraint::Length(savings_height),
        ];
        let [_, groups_area, sessions_area, savings_area] = Layout::vertical(heights).areas(inner);

        draw_groups(grouping, &groups, &mut self.groups, groups_area, buf, ctx);
        draw_sessions(report, &mut self.sessions, sessions_area, buf, ctx);
        put(
            buf,
            savings_area,
            0,
            heading("What would have saved the most", "estimated by replay", width, ctx),
        );
        for (at, line) in savings.into_iter().enumerate() {
            put(buf, savings_area, at + 1, line);
        }
    }

    fn on_key(&mut self, key: KeyEvent, ctx: &Ctx) -> Vec<Effect> {
        self.receive();
        let action = ctx.keys.action(&[Scope::Usage, Scope::List], key);
        if action == Some(Action::Close) {
            return vec![Effect::Close];
        }
        let Some((action, report)) = action.zip(self.report.as_ref()) else { return Vec::new() };
        match action {
            Action::NextGrouping | Action::PreviousGrouping => {
                let step = if action == Action::NextGrouping { 1 } else { Grouping::ALL.len() - 1 };
                self.grouping = (self.grouping + step) % Grouping::ALL.len();
                self.groups.selected = 0;
            }
            Action::SwitchList => std::mem::swap(&mut self.groups.unfocused, &mut self.sessions.unfocused),
            Action::ShowNotes => {
                let notes = [report.notes(), report.skipped_files.clone()].concat();
                return vec![Effect::open(Pager::text("Notes on these figures", &notes.join("\n\n")))];
            }
            Action::Accept if !self.sessions.unfocused => {
                let session = report.sessions.get(self.sessions.selected);
                let inspector =
                    session.map(|session| Inspector::of_file(&session.path.to_string_lossy(), ctx));
                return inspector.map(Effect::open).into_iter().collect();
            }
            _ if self.sessions.unfocused => {
                self.groups.on_action(action, report.groups(Grouping::ALL[self.grouping]).len());
            }
            _ => _ = self.sessions.on_action(action, report.sessions.len()),
        }
        Vec::new()
    }
}

fn draw_groups(
    grouping: Grouping,
    groups: &[(Vec<String>, f64)],
    list: &mut List,
    area: Rect,
    buf: &mut Buffer,
    ctx: &Ctx,
) {
    let width = usize::from(area.width);
    let names = Grouping::ALL.map(Grouping::name).join(" · ");
    put(buf, area, 0, heading(&format!("By {}", grouping.name()), &names, width, ctx));
    let longest = groups.iter().map(|(cells, _)| Span::raw(&cells[0]).width()).max().unwrap_or(0);
    let key_width = longest.min(width.saturating_sub(FIGURE_COLUMNS_WIDTH + 2).max(10));
    let columns = [&[Column::left(key_width)], &FIGURE_COLUMNS[..]].concat();
    let headings =
        [""].into_iter().chain(UsageReport::GROUP_HEADINGS.map(|name| name.trim_start_matches('>')));
    let mut headings = table_row(&columns, headings, width.saturating_sub(2)).style(ctx.theme.muted);
    headings.spans.insert(0, Span::raw("  "));
    put(buf, area, 1, headings);
    list.draw(below(area, 2), buf, ctx, groups.len(), |at, width| {
        let (cells, share) = &groups[at];
        let mut row = table_row(&columns, cells.clone(), width);
        let room = width.saturating_sub(row.width() + 1);
        row.push_span(Span::styled(format!(" {}", crate::report::bar(*share, room)), ctx.theme.accent));
        row
    });
}

fn draw_sessions(report: &UsageReport, list: &mut List, area: Rect, buf: &mut Buffer, ctx: &Ctx) {
    put(buf, area, 0, heading("Costliest sessions", "", area.width.into(), ctx));
    list.draw(below(area, 1), buf, ctx, report.sessions.len(), |at, width| {
        let prompt_width = width.saturating_sub(SESSION_COLUMNS_WIDTH);
        let columns = [&SESSION_COLUMNS[..], &[Column::left(prompt_width)]].concat();
        table_row(&columns, report.sessions[at].cells(report.session_scale(), prompt_width), width)
    });
}

fn below(area: Rect, rows: u16) -> Rect {
    Rect { y: area.y + rows.min(area.height), height: area.height.saturating_sub(rows), ..area }
}
