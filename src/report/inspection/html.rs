//! The report as one page that loads nothing and runs nothing.

use super::contents::Inspection;
use crate::report::markup::{advice, escape, figures, page, section, split, table};
use crate::text::{count, counted, head_and_tail};

const MISSES_SHOWN: usize = 40;
const EXCERPT_BYTES: usize = 6000;

impl Inspection<'_> {
    pub fn html(&self) -> String {
        let body = if self.ledger.requests().is_empty() { String::new() } else { self.html_sections() };
        page(
            &format!("Where {} went", self.unit().spell(self.split.shares.total())),
            &self.title(),
            &self.outline(),
            &body,
            &self.notes(),
        )
    }

    fn html_sections(&self) -> String {
        let what_if = self.what_if.as_ref().map(|what_if| {
            let body = format!("{}<p>{}</p>", table(&what_if.table(&self.ledger)), escape(&what_if.caveat()));
            section(&what_if.title(), &body)
        });
        let (misses_title, misses) = self.misses_table(MISSES_SHOWN);
        [
            split(&self.split, |group| self.remark(group)),
            self.charts(),
            advice(&self.advice),
            what_if.unwrap_or_default(),
            figures(&self.totals()),
            section("Costliest tool results", &self.html_results()),
            section(&misses_title, &table(&misses)),
            section("Steering", &table(&self.measures_table())),
            section("Sub-agents", &table(&self.subagents_table())),
        ]
        .concat()
    }

    fn html_results(&self) -> String {
        let results = self.costliest_results();
        let scale = self.unit().scale(results.iter().map(|(_, carried)| carried.own()));
        let results = results.into_iter().map(|(id, carried)| {
            let text = self.text(id);
            let excerpt = head_and_tail(&text, EXCERPT_BYTES).map_or(text.to_string(), |(head, tail)| {
                format!("{head}\n\n[{} bytes left out]\n\n{tail}", count((text.len() - head.len() - tail.len()) as u64))
            });
            format!(
                "<details><summary><code>{}</code><span>{} tokens × {}</span><b>{}</b></summary><pre>\n{}</pre></details>\n",
                escape(&self.label(id)),
                count(self.ledger.size(id)),
                counted(carried.requests, "request"),
                escape(&scale.show(carried.own())),
                escape(&excerpt),
            )
        });
        results.collect()
    }
}
