//! Draws the settings screen: the tabs, the list, the chosen setting, and what was stripped.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Widget};

use super::info::SettingInfo;
use super::rows::{Rows, TABS};
use super::{Field, SettingsScreen, stripped};
use crate::accounting::Amount;
use crate::report::{Scale, Unit};
use crate::settings::{Group, Layer};
use crate::text::{one_line, shorten};
use crate::tui::controls::Click;
use crate::tui::keys::Action;
use crate::tui::pane::Ctx;
use crate::tui::widgets::{
    Hint, Input, clip, frame_titled, hint_line, put, put_prose, spread, tabs, take_bottom, take_top,
    wrap_words,
};

/// A switch and a space.
const SWITCH_COLUMNS: usize = 5;
const TITLE_COLUMNS: usize = 22;
const KEY_COLUMNS: usize = 23;
/// The measures that the first view has to show, and a row for the headings.
const LEAST_LIST_ROWS: u16 = 5;
/// With their rules.
const LEAST_DETAIL_ROWS: u16 = 6;
const MOST_STRIPPED_ROWS: u16 = 11;

impl SettingsScreen {
    pub(super) fn view(&mut self, area: Rect, buf: &mut Buffer, ctx: &Ctx) {
        let open_tab = if self.rows.filter.is_empty() { self.rows.tab } else { TABS.len() - 1 };
        let names = tabs(&TABS.map(|(name, _)| name), open_tab, ctx);
        let find = hint_line(if self.typing.is_some() { &[] } else { &[(Action::Filter, "find")] }, ctx);
        let mut rest = frame_titled(area, buf, ctx, names, find, &self.hints(area.width.into(), ctx));
        let width = usize::from(rest.width);
        let rule =
            |row: Rect, buf: &mut Buffer, left: Line, right: Line| divide(area, row, buf, left, right, ctx);

        let least = LEAST_LIST_ROWS + LEAST_DETAIL_ROWS;
        if self.rows.group() == Some(Group::Steering) {
            let most = (rest.height.saturating_sub(least + 1) / 2 + 1).min(MOST_STRIPPED_ROWS);
            let lines = stripped::lines(width, usize::from(most.max(3)) - 1, ctx);
            let mut section = take_bottom(&mut rest, lines.len() + 1, LEAST_LIST_ROWS);
            ctx.control_area(buf, section, Click::Key(Action::ShowStripped));
            let (note, hints) = match ctx.session.ledger.stripped().len() {
                0 => (" · none yet".to_owned(), &[][..]),
                some => (format!(" · {some}"), &[(Action::ShowStripped, "all")][..]),
            };
            let title =
                vec![Span::styled("Stripped warnings", ctx.theme.title), Span::styled(note, ctx.theme.muted)];
            rule(take_top(&mut section, 1, 0), buf, title.into(), hint_line(hints, ctx));
            for (row, line) in lines.into_iter().enumerate() {
                put(buf, section, row, line);
            }
        }
        let detail_rows = (rest.height / 2).max(LEAST_DETAIL_ROWS);
        let list_rows =
            (self.rows.shown.len().max(1) + 1).min(rest.height.saturating_sub(detail_rows).into());
        let list = take_top(&mut rest, list_rows.max(LEAST_LIST_ROWS.into()), 0);
        self.draw_list(list, buf, ctx);
        let (title, hints) = self.detail_title(ctx);
        rule(take_top(&mut rest, 1, 0), buf, title, hint_line(hints, ctx));
        self.draw_detail(rest, buf, ctx);
    }

    /// As many as fit in one row, and the last in any case.
    fn hints(&self, width: usize, ctx: &Ctx) -> Vec<Hint<'static>> {
        if self.typing.is_some() {
            return vec![(Action::Accept, "accept"), (Action::Close, "cancel")];
        }
        let info = self.chosen();
        let mut hints = vec![match info.switch() {
            Some(_) => (Action::Flip, "on/off"),
            None if info.row.choices.is_empty() => (Action::Accept, "type"),
            None => (Action::Flip, "next"),
        }];
        hints.extend(info.automatic().map(|_| (Action::Automatic, "auto")));
        hints.extend((info.row.key == "measures").then_some((Action::EditMeasure, "write")));
        hints.push((Action::SaveForUser, "save"));
        hints.extend((info.layer != Layer::Default).then_some((Action::Unset, "unset")));
        hints.extend([
            (Action::SaveForProject, "to project"),
            (Action::NextTab, "next tab"),
            (Action::Close, "close"),
        ]);
        while hints.len() > 2 && hint_line(&hints, ctx).width() + 4 > width {
            hints.remove(hints.len() - 2);
        }
        hints
    }

    fn draw_list(&mut self, mut area: Rect, buf: &mut Buffer, ctx: &Ctx) {
        let by_key = self.rows.group().is_none();
        let (head, theme) = (take_top(&mut area, 1, 1), &ctx.theme);
        match (&self.typing, self.rows.filter.as_str()) {
            (Some((Field::Filter, input)), _) => {
                draw_field("/ ", input, "a name, a key or any word", head, buf, ctx)
            }
            (_, "") => {
                let indent = 2 + SWITCH_COLUMNS + if by_key { KEY_COLUMNS } else { TITLE_COLUMNS };
                let has_costs = self.rows.shown.iter().any(|at| self.info[*at].measure.is_some());
                let line = spread(
                    format!("{:indent$}now", ""),
                    if has_costs { "cost so far" } else { "" },
                    head.width.into(),
                );
                put(buf, head, 0, line.style(theme.muted));
            }
            (_, filter) => {
                put(buf, head, 0, Span::styled(format!("/ {}", one_line(filter, 80)), theme.accent))
            }
        }
        let Rows { shown, list, .. } = &mut self.rows;
        let unit = Unit::of_bill(ctx.session.ledger.shares().total());
        // With two decimals, cents would pass for dollars.
        let cent = Amount { usd: 0.01, tokens: 0.0 };
        let scale = unit.scale(shown.iter().filter_map(|at| cost(&self.info[*at])).chain([cent]));
        if shown.is_empty() {
            put(buf, area, 0, Span::styled("  No setting matches.", theme.muted));
        }
        list.draw(area, buf, ctx, shown.len(), |at, width| {
            row(&self.info[shown[at]], at, by_key, scale, width, ctx)
        });
    }

    fn detail_title(&self, ctx: &Ctx) -> (Line<'static>, &'static [Hint<'static>]) {
        if let Some((Field::NewMeasure, _)) = self.typing {
            return (Line::styled("A measure of your own", ctx.theme.title), &[]);
        }
        if self.rows.is_empty() {
            return (Line::default(), &[]);
        }
        let key = Span::styled(format!(" · {}", one_line(&self.chosen().key, 200)), ctx.theme.muted);
        let hints: &[_] = match self.exact_text() {
            _ if self.typing.is_some() => &[],
            Some(_) => &[(Action::ShowSetting, "exact text")],
            None => &[(Action::ShowSetting, "more")],
        };
        (vec![Span::styled(self.chosen().title(), ctx.theme.title), key].into(), hints)
    }

    fn draw_detail(&self, mut area: Rect, buf: &mut Buffer, ctx: &Ctx) {
        if let Some((level, text)) = &self.message {
            let rows = wrap_words(text, area.width.into()).len().min(3);
            put_prose(buf, take_bottom(&mut area, rows, 1), &[(text.clone(), ctx.theme.level(*level))]);
        }
        match &self.typing {
            Some((Field::NewMeasure, input)) => {
                draw_field("name: ", input, "such as terse", take_top(&mut area, 1, 0), buf, ctx);
                let help = "Your editor opens steering/NAME.md. What you write there is added to the system prompt while the measure is on.";
                return put_prose(buf, area, &[(help.to_owned(), ctx.theme.muted)]);
            }
            Some((Field::Value, input)) => {
                draw_field("= ", input, "a TOML value, or a bare word", take_top(&mut area, 1, 0), buf, ctx)
            }
            _ if self.rows.is_empty() => return,
            _ => {}
        }
        let mut paragraphs = self.detail(ctx);
        let used: usize = paragraphs.iter().map(|(text, _)| wrap_words(text, area.width.into()).len()).sum();
        if let Some(text) = self.exact_text().filter(|_| used + 2 < area.height.into()) {
            let start = &text[..text.floor_char_boundary(area.area() as usize * 4)];
            paragraphs.extend([(String::new(), Style::new()), (start.to_owned(), ctx.theme.steering)]);
        }
        put_prose(buf, area, &paragraphs);
    }
}

/// A rule across the frame, in the height of `row`.
fn divide(frame: Rect, row: Rect, buf: &mut Buffer, left: Line, right: Line, ctx: &Ctx) {
    let across = Rect { x: frame.x, width: frame.width, ..row };
    let border = |text: &str| Span::styled(text.to_owned(), ctx.theme.border);
    let room = usize::from(across.width).saturating_sub(4);
    let left = clip(left, room);
    let right = Some(right).filter(|right| right.width() > 0 && left.width() + right.width() + 3 <= room);
    let right = right.map(|right| Line::from_iter([" ".into()].into_iter().chain(right).chain([" ".into()])));
    let dashes = "─".repeat(room.saturating_sub(left.width() + right.as_ref().map_or(0, Line::width)));
    let mut line = Line::from(border("├ "));
    line.extend(left.spans.into_iter().map(|span| Span { style: left.style.patch(span.style), ..span }));
    line.extend(
        [" ".into(), border(&dashes)].into_iter().chain(right.into_iter().flatten()).chain([border("┤")]),
    );
    Clear.render(across, buf);
    put(buf, across, 0, line);
}

fn cost(info: &SettingInfo) -> Option<Amount> {
    info.measure
        .as_ref()
        .map(|measure| Amount { usd: measure.used.usd(), tokens: measure.used.carried.tokens })
}

/// `at` is its place in the list.
fn row(info: &SettingInfo, at: usize, by_key: bool, scale: Scale, width: usize, ctx: &Ctx) -> Line<'static> {
    let theme = &ctx.theme;
    let switch = match info.switch() {
        Some(true) => Span::styled("[ ●]", theme.steering.patch(theme.strong)),
        Some(false) => Span::styled("[○ ]", theme.muted),
        None if info.row.choices.is_empty() => Span::raw("    "),
        None => Span::styled("[‹›]", theme.accent),
    };
    let columns = if by_key { KEY_COLUMNS } else { TITLE_COLUMNS };
    let name = match by_key {
        _ if info.is_file() => format!("  {}", shorten(&info.title(), columns - 3)),
        true => info.key.clone(),
        false => info.title(),
    };
    let mut line = ctx.control(switch, Click::Button(at));
    line.extend(spread(format!(" {name}"), "", columns + 1));
    let is_set = info.layer != Layer::Default;
    let shows_value = info.switch().is_none() && (info.measure.is_none() || !info.row.choices.is_empty());
    if shows_value {
        line.push_span(Span::styled(
            info.short_value() + "  ",
            if is_set { theme.strong } else { Style::new() },
        ));
    }
    let state = match (&info.measure, info.switch()) {
        (Some(measure), _) if shows_value && !measure.status.active => Span::raw(""),
        (Some(measure), _) => {
            let has_acted = measure.status.active && !measure.state.starts_with("waiting");
            Span::styled(
                one_line(&measure.state, width),
                if has_acted { theme.steering } else { theme.muted },
            )
        }
        (None, Some(on)) => Span::styled(if on { "on" } else { "off" }, theme.muted),
        (None, None) => Span::raw(""),
    };
    line.push_span(state);
    let cost = cost(info).filter(|cost| scale.unit.value(*cost) > 0.0).map(|cost| scale.short(cost));
    let source =
        (is_set && info.measure.is_none()).then(|| Span::styled(info.layer.to_string(), theme.muted));
    spread(line, cost.map(Span::raw).or(source).unwrap_or_default(), width)
}

fn draw_field(prompt: &str, input: &Input, placeholder: &str, row: Rect, buf: &mut Buffer, ctx: &Ctx) {
    let [mark, field] =
        row.layout(&Layout::horizontal([Constraint::Length(prompt.len() as u16), Constraint::Fill(1)]));
    put(buf, mark, 0, Span::styled(prompt, ctx.theme.accent));
    input.draw(field, buf, ctx, placeholder);
}
