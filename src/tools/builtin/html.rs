//! A web page as Markdown, without what a reader would skip.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use htmd::HtmlToMarkdown;
use htmd::element_handler::{Context, Element, HandlerResult, Handlers};
use htmd::node::Node;
use htmd::options::{BulletListMarker, Options};
use regex::Regex;

const SKIPPED: &[&str] =
    &["script", "style", "noscript", "template", "svg", "iframe", "nav", "footer", "button", "select"];
/// The converter recurses, and no page that people read comes near this.
const MAX_DEPTH: usize = 200;
/// Each list or quote copies and indents all the lines within it, so this bounds lines times depth.
const MAX_INDENTS: usize = 20_000_000;
/// The parser's time grows with the square of this.
const MAX_OPEN_TAGS: usize = 5000;
/// Their end tags may be left out, or do not exist.
const UNCLOSED: &[&str] = &[
    "p", "li", "dd", "dt", "td", "th", "tr", "option", "br", "hr", "img", "input", "link", "meta", "wbr",
    "source", "col",
];
const TOO_DEEP: &str = "its HTML is nested too deeply to convert";

pub fn to_markdown(html: &str) -> Result<String> {
    ensure!(!has_too_many_open_tags(html)?, TOO_DEEP);
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    let converter = HtmlToMarkdown::builder().options(options).skip_tags(SKIPPED.to_vec());
    let converter = converter.add_handler(vec!["table"], table).build();
    let tree = converter.html_to_tree(html)?;
    let (mut to_visit, mut indents) = (vec![(tree.root(), 0)], 0);
    while let Some((node, depth)) = to_visit.pop() {
        indents += depth * (1 + node.text().map_or(0, |text| text.matches('\n').count()));
        ensure!(depth <= MAX_DEPTH && indents <= MAX_INDENTS, TOO_DEEP);
        to_visit.extend(node.next_sibling().map(|sibling| (sibling, depth)));
        to_visit.extend(node.first_child().map(|child| (child, depth + 1)));
    }
    // An image that is written out in its address would cost thousands of tokens.
    Ok(Regex::new(r"\(data:[^)]*\)")?.replace_all(&converter.convert(&tree)?, "()").into_owned())
}

/// The converter's own tables pad each cell to the widest of its column, which costs tokens and has no bound.
fn table(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let is_header = |node: &Node| matches!(node.tag_name(), Some("th" | "thead"));
    let mut around = std::iter::successors(element.node.parent(), |node| node.parent());
    let is_nested = around.any(|node| node.tag_name() == Some("table"));
    // Such a table only lays out the page.
    if is_nested || element.node.find(is_header).is_none() {
        return Some(
            format!("\n\n{}\n\n", handlers.walk_children_content(element.node, element.context)).into(),
        );
    }
    let (mut captions, mut rows) = (String::new(), String::new());
    for section in element.node.children().iter() {
        if section.tag_name() == Some("caption") {
            captions += &format!("{}\n\n", handlers.walk_children_content(&section, Context::BLOCK).trim());
            continue;
        }
        for row in section.children().iter().filter(|row| row.tag_name() == Some("tr")) {
            let mut cells = Vec::new();
            for cell in row.children().iter().filter(|cell| matches!(cell.tag_name(), Some("td" | "th"))) {
                let text = handlers.walk_children_content(&cell, Context::INLINE);
                cells.push(Vec::from_iter(text.split_whitespace()).join(" ").replace('|', "\\|"));
            }
            let rule =
                if rows.is_empty() { format!("{}|\n", "|---".repeat(cells.len())) } else { String::new() };
            rows += &format!("| {} |\n{rule}", cells.join(" | "));
        }
    }
    Some(format!("\n\n{captions}{rows}\n").into())
}

fn has_too_many_open_tags(html: &str) -> Result<bool> {
    let mut open = HashMap::new();
    let tags = Regex::new("</?[a-zA-Z][a-zA-Z0-9-]*(?: [^<>]*/>)?")?;
    let mut tags = tags.find_iter(html).map(|tag| tag.as_str()).filter(|tag| !tag.ends_with("/>"));
    Ok(tags.any(|tag| {
        let name = tag.trim_start_matches(['<', '/']).to_ascii_lowercase();
        let is_counted = !UNCLOSED.contains(&name.as_str());
        let count: &mut usize = open.entry(name).or_default();
        *count = if tag.starts_with("</") { count.saturating_sub(1) } else { *count + 1 };
        is_counted && *count > MAX_OPEN_TAGS
    }))
}
