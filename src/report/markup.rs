//! Pieces of HTML.

use super::overview::{Advice, REPLAY_LIMIT, SplitRow, headline};
use super::scale::Unit;
use crate::accounting::{BillPart, Group, Split};
use crate::text::{Table, visible};

const STYLE: &str = include_str!("../../assets/inspect/page.css");

/// A page that loads nothing and runs nothing. Only `body` is HTML.
pub fn page(heading: &str, title: &str, outline: &str, body: &str, notes: &[String]) -> String {
    let (title, outline) = (escape(title), escape(outline));
    let notes: String = notes.iter().map(|note| format!("<p>{}</p>", escape(note))).collect();
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{STYLE}</style>\n\
         <header><h1>{heading}</h1><p>{title}<br>{outline}</p></header>\n\
         <main>\n{body}</main>\n<footer>{notes}</footer>\n</html>\n"
    )
}

/// Each has a name, a figure and a remark.
pub fn figures(figures: &[(&str, String, String)]) -> String {
    let items = figures.iter().map(|(name, figure, remark)| {
        format!("<div><dt>{name}</dt><dd><b>{}</b>{}</dd></div>", escape(figure), escape(remark))
    });
    format!("<dl class=\"totals\">{}</dl>\n", items.collect::<String>())
}

/// Every text from the session passes through here.
pub fn escape(text: &str) -> String {
    visible(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

pub fn section(title: &str, body: &str) -> String {
    if body.is_empty() {
        String::new()
    } else {
        format!("<section><h2>{}</h2>\n{body}</section>\n", escape(title))
    }
}

pub fn table(table: &Table) -> String {
    if table.is_empty() {
        return String::new();
    }
    let rows = table.rows().enumerate().map(|(at, row)| {
        let tag = if at == 0 { "th" } else { "td" };
        let cell = |(text, is_figure)| {
            format!("<{tag}{}>{}</{tag}>", if is_figure { " class=\"n\"" } else { "" }, escape(text))
        };
        format!("<tr>{}</tr>\n", row.map(cell).collect::<String>())
    });
    format!("<div class=\"wide\"><table>\n{}</table></div>", rows.collect::<String>())
}

/// The style sheet gives each its colour.
pub(super) fn class(part: BillPart) -> &'static str {
    match part {
        BillPart::ToolResults => "results",
        BillPart::ModelOutput => "output",
        BillPart::CacheMisses => "misses",
        BillPart::Subagents => "subagents",
        BillPart::Other => "other",
    }
}

/// A bar that fills `share` of its cell.
pub fn bar(share: f64, class: &str) -> String {
    let width = if share > 0.0 { format!("max(2px,{:.2}%)", 100.0 * share.min(1.0)) } else { "0".to_owned() };
    format!("<td class=\"bar\"><i class=\"{class}\" style=\"width:{width}\"></i></td>")
}

/// The headline, and under it the parts with their groups.
pub(super) fn split(split: &Split, remark: impl Fn(&Group) -> String) -> String {
    let Some((_, headline)) = headline(split) else { return String::new() };
    let scale = Unit::of_bill(split.shares.total()).scale(split.shares.parts().map(|(_, amount)| amount));
    let rows = SplitRow::all(split, 48, remark).into_iter().map(|row| {
        format!(
            "<tr class=\"{}\"><td>{}</td>{}<td class=\"n\">{}</td><td class=\"n\">{}</td><td class=\"why\">{}</td></tr>\n",
            if row.is_group { "group" } else { "part" },
            escape(&row.label),
            bar(scale.share(row.amount), class(row.part)),
            escape(&scale.show(row.amount)),
            escape(&row.percentage),
            escape(&row.remark),
        )
    });
    section(
        &headline,
        &format!("<div class=\"wide\"><table class=\"split\">\n{}</table></div>", String::from_iter(rows)),
    )
}

pub(super) fn advice(advice: &[Advice]) -> String {
    let items = String::from_iter(advice.iter().map(|one| {
        let [text, price, how] = [&one.text, &one.price, &one.how()].map(|text| escape(text));
        format!("<li><div>{text}<p><code>{how}</code></p></div><b>{price}</b></li>")
    }));
    let list = if items.is_empty() { items } else { format!("<ol class=\"advice\">{items}</ol>") };
    section(&format!("What to do ({REPLAY_LIMIT})"), &list)
}
