//! The `fetch` tool.

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8};
use reqwest::Url;
use serde::Deserialize;
use serde_json::json;

use super::documents::{Notebook, describe_binary, is_notebook, is_pdf, pdf_pages};
use super::html;
use crate::message::{Image, ToolKind, ToolSpec};
use crate::secrets::Secrets;
use crate::session::ToolResult;
use crate::settings::FETCH_TOOL;
use crate::text::{count, counted, one_line, strip_escapes};
use crate::tools::action::{Action, Download, WebFetch};
use crate::tools::tool::Tool;
use crate::workspace::is_binary;

const PAGE_BYTES: usize = 40_000;
/// A longer line counts as several, since a whole document may be one.
const LINE_BYTES: usize = 4000;
const ERROR_COLUMNS: usize = 500;

#[derive(Deserialize)]
struct Input {
    url: String,
    offset: Option<usize>,
}

pub fn tool() -> Tool {
    let parameters = json!({ "url": { "type": "string" }, "offset": { "type": "integer" } });
    Tool::new(ToolSpec::new(FETCH_TOOL, ToolKind::Fetch, "Read a web page.", parameters, &["url"]), plan)
}

fn plan(Input { url, offset }: Input) -> Result<Action> {
    let url = Url::parse(&url).context("Not run: give a whole address, starting with https://")?;
    let asked = url.clone();
    let show = move |download: Download| {
        let mut result = show(&download, offset.unwrap_or(1).max(1))?;
        if download.url != asked {
            result.text.insert_str(0, &format!("[Redirected to {}]\n", download.url));
        }
        Ok(result)
    };
    Ok(Action::Fetch(WebFetch { url, show: Box::new(show) }))
}

fn show(download: &Download, first: usize) -> Result<ToolResult> {
    let Download { url, status, bytes, .. } = download;
    if !status.is_success() {
        let words = text_of(download).unwrap_or_default();
        bail!("the server answered {status}. {}", one_line(&words, ERROR_COLUMNS));
    }
    if is_pdf(url.path(), bytes) {
        return pdf_pages(bytes, first as u64, None).map(ToolResult::text);
    }
    let Some(media_type) = Image::media_type_of(bytes) else {
        let text = text_of(download)?;
        let notebook = is_notebook(url.path()).then(|| Notebook::parse(&text).ok()).flatten();
        let cells = notebook.map(|notebook| notebook.text(&Secrets::default()));
        return page(cells.as_ref().unwrap_or(&text), first).map(ToolResult::text);
    };
    ensure!(download.takes_images, "it is an image ({media_type}), and this model takes none");
    ensure!(
        bytes.len() <= Image::MAX_BYTES,
        "it is an image of more than {} bytes",
        count(Image::MAX_BYTES as u64)
    );
    let images = vec![Image::new(media_type, bytes.clone())];
    Ok(ToolResult { images, ..ToolResult::text(format!("{url} is an image ({media_type}).")) })
}

fn text_of(Download { content_type, bytes, .. }: &Download) -> Result<String> {
    let content_type = content_type.to_lowercase();
    let mut fields = content_type.split(';').map(str::trim);
    let media_type = fields.next().unwrap_or_default();
    let charset = fields.find_map(|field| field.strip_prefix("charset=")).map(|name| name.trim_matches('"'));
    let encoding = charset.and_then(|name| Encoding::for_label(name.as_bytes())).unwrap_or(UTF_8);
    let is_text = media_type.starts_with("text/")
        || ["json", "xml", "javascript", "yaml", "toml", "x-sh"].iter().any(|end| media_type.ends_with(end))
        // Servers have many names for source code, and for what they do not know.
        || !is_binary(bytes);
    ensure!(
        is_text,
        "the server sends {}, which `curl -Lo FILE` saves; {}",
        if media_type.is_empty() { "data".to_owned() } else { one_line(media_type, 100) },
        describe_binary(bytes, bytes.len() as u64, "FILE")
    );
    let text = encoding.decode(bytes).0;
    let is_html = ["text/html", "application/xhtml+xml"].contains(&media_type);
    Ok(strip_escapes(&if is_html { html::to_markdown(&text)? } else { text.into_owned() }))
}

fn page(text: &str, first: usize) -> Result<String> {
    if text.trim().is_empty() {
        return Ok("[The page has no text. It may need JavaScript.]".to_owned());
    }
    let mut lines = Vec::new();
    for mut line in text.split_inclusive('\n') {
        while !line.is_empty() {
            let (start, rest) = line.split_at(line.floor_char_boundary(LINE_BYTES));
            lines.push(start);
            line = rest;
        }
    }
    ensure!(first <= lines.len(), "offset {first} is past its end; it has {}", counted(lines.len(), "line"));
    let (mut page, mut last) = (String::new(), first - 1);
    while last < lines.len() && page.len() < PAGE_BYTES {
        page += lines[last];
        last += 1;
    }
    if last < lines.len() {
        page += &format!("\n[Lines {first}-{last} of {}. Go on with offset={}.]", lines.len(), last + 1);
    }
    Ok(page)
}
