//! What is said of the chosen setting: its purpose, then the evidence, then the price.

use ratatui::style::Style;

use super::measures::MeasureInfo;
use super::{Field, SettingsScreen};
use crate::settings::Layer;
use crate::text::{count, counted, money, one_line};
use crate::tui::keys::Action;
use crate::tui::pane::Ctx;

pub type Paragraph = (String, Style);

impl SettingsScreen {
    /// What matters most comes first, since a small screen shows only the start.
    pub(super) fn detail(&self, ctx: &Ctx) -> Vec<Paragraph> {
        let (info, theme, plain) = (self.chosen(), &ctx.theme, Style::new());
        let mut all = vec![(info.doc.clone(), plain)];
        all.extend(info.evidence.clone().map(|evidence| (evidence, plain)));
        all.extend(info.measure.as_ref().and_then(|measure| usage(measure, ctx)).map(|usage| (usage, plain)));
        if let Some((change, words)) = self.price.as_ref().and_then(|price| price.offer.as_ref()) {
            let is_typed = matches!(self.typing, Some((Field::Value, _)));
            let key = ctx.keys.label(if is_typed { Action::Accept } else { Action::Flip });
            let to = match &change.value {
                toml::Value::Boolean(on) => format!("turns it {}", if *on { "on" } else { "off" }),
                value => format!(
                    "sets {}",
                    one_line(&value.as_str().map_or_else(|| value.to_string(), str::to_owned), 30)
                ),
            };
            all.push((format!("{key} {to} · {words}"), theme.accent));
        }
        all.extend(
            info.measure.as_ref().and_then(|measure| measure.place.clone()).map(|place| (place, plain)),
        );
        if info.layer != Layer::Default && !info.is_table() {
            all.push((format!("{} = {}, from: {}", info.key, info.short_value(), info.layer), theme.muted));
        }
        if info.measure.is_some()
            || info.evidence.is_some()
            || ["instructions", "skills"].contains(&info.row.key)
        {
            let verdict = self.verdicts.describe(&info.key, self.layers.settings().model.as_ref());
            all.push((format!("A/B {verdict}"), theme.muted));
        }
        all.extend(info.file.as_ref().map(|file| (file.display().to_string(), theme.muted)));
        if info.row.choices.is_empty() && !info.is_file() && info.is_table() {
            all.push((info.entries().join("\n"), theme.code));
        }
        all.retain(|(text, _)| !text.is_empty());
        all
    }

    /// What it adds to a request, word for word.
    pub(super) fn exact_text(&self) -> Option<&str> {
        self.chosen().measure.as_ref().map(|measure| measure.text.as_str()).filter(|text| !text.is_empty())
    }

    pub(super) fn detail_text(&self, ctx: &Ctx) -> String {
        let paragraphs = self.detail(ctx).into_iter().map(|(text, _)| text);
        paragraphs.chain(self.exact_text().map(str::to_owned)).map(|text| text + "\n\n").collect()
    }
}

/// `None` until it has acted.
fn usage(MeasureInfo { used, .. }: &MeasureInfo, ctx: &Ctx) -> Option<String> {
    let mut parts = Vec::from_iter((used.fired > 0).then(|| format!("used {}", counted(used.fired, "time"))));
    if used.carried.requests > 0 {
        let cost = ctx.session.ledger.cost_usd().map(|_| format!(" for {}", money(used.carried.usd)));
        parts.push(format!("~{} tokens sent{}", count(used.carried.tokens as u64), cost.unwrap_or_default()));
    }
    parts.extend((used.requests_usd > 0.0).then(|| format!("{} in requests", money(used.requests_usd))));
    parts.extend((used.breaks_usd > 0.0).then(|| format!("{} in lost cache", money(used.breaks_usd))));
    (!parts.is_empty()).then(|| format!("So far: {}", parts.join(" · ")))
}
