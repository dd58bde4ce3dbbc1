//! The `read` tool.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::documents::{Notebook, describe_binary, is_notebook, is_pdf, pdf_pages};
use super::missing::missing;
use crate::message::{Image, ToolKind, ToolSpec};
use crate::permission::{ReadRules, Rights, Verdict};
use crate::secrets::{FileSecrets, Secrets};
use crate::session::{Attachment, ToolResult};
use crate::settings::{Layers, Rule};
use crate::text::{TextFile, count, counted, one_line};
use crate::tools::action::Action;
use crate::tools::seen::seen_as;
use crate::tools::tool::Tool;
use crate::workspace::{FILE_LIMIT, Located, is_binary, open_regular};

const PAGE_LINES: u64 = 2000;
const PAGE_BYTES: usize = 40_000;
const LINE_BYTES: usize = 2000;
/// In a notebook that is shown as its JSON, a longer line is most likely a picture.
const JSON_LINE_BYTES: usize = 200;

#[derive(Default, Deserialize)]
struct Input {
    path: String,
    offset: Option<u64>,
    limit: Option<u64>,
}

impl Input {
    fn first(&self) -> u64 {
        self.offset.unwrap_or(1).max(1)
    }

    fn limit(&self) -> Option<u64> {
        self.limit.filter(|limit| *limit > 0)
    }
}

pub fn tool() -> Tool {
    let description = "Read text, an image or a PDF. Long files come in pages.";
    let parameters = json!({
        "path": { "type": "string" },
        "offset": { "type": "integer", "description": "First line, from 1" },
        "limit": { "type": "integer", "description": "Number of lines" },
    });
    let spec = ToolSpec::new("read", ToolKind::Read, description, parameters, &["path"]);
    Tool::new(spec, plan)
}

fn plan(input: Input) -> Result<Action> {
    Ok(Action::read(input.path.clone(), move |scope| {
        let call = ReadCall {
            cwd: scope.cwd,
            rules: scope.rules,
            secrets: scope.secrets,
            cancel: scope.cancel,
            input: &input,
            takes_images: scope.takes_images,
        };
        read(&call, scope.target).with_context(|| format!("Cannot read {}", scope.target.shown))
    }))
}

/// A file that the user named in a message, as `read` would give it. Blocks.
pub fn attach(layers: &Layers, path: &str) -> Result<Attachment> {
    let (settings, places) = (layers.settings(), layers.places());
    let file = Located::new(&places.cwd, path);
    let cannot = || format!("cannot attach {}", file.shown);
    // Naming the file answers any question that a rule would ask.
    let rights = Rights { settings, places, yolo: true };
    if let Verdict::Deny(reason) = rights.to_read(Rule::READ, &file) {
        bail!("{}: {reason}", cannot());
    }
    // A pasted text can name one too.
    if let Some(Verdict::Ask { reason, rules }) = (Rights { yolo: false, ..rights }).about_store(&file) {
        bail!("{}: {reason} Have the model read it, which asks you, or allow `{}`", cannot(), rules.concat());
    }
    let (secrets, cancel) = (&Secrets::search(settings, places), &CancellationToken::new());
    let (cwd, rules) = (&places.cwd, &rights.read_rules(Rule::READ, &file));
    let call = ReadCall { cwd, rules, secrets, cancel, input: &Input::default(), takes_images: true };
    let ToolResult { text, mut images, .. } = read(&call, &file).with_context(cannot)?;
    Ok(match images.pop() {
        Some(image) => Attachment::Image { path: file.shown, image },
        None => Attachment::File { path: file.shown, text },
    })
}

struct ReadCall<'a> {
    cwd: &'a Path,
    rules: &'a ReadRules,
    secrets: &'a Secrets,
    cancel: &'a CancellationToken,
    input: &'a Input,
    takes_images: bool,
}

fn read(call: &ReadCall, file: &Located) -> Result<ToolResult> {
    let mut opened = open_regular(&file.real)?.with_context(|| missing(file, call.cwd, call.rules))?;
    let size = opened.metadata()?.len();
    let mut bytes = Vec::new();
    (&mut opened).take(if size > FILE_LIMIT { 8000 } else { FILE_LIMIT }).read_to_end(&mut bytes)?;
    let seen = (size <= FILE_LIMIT).then(|| seen_as(file, &bytes));
    if let Some(media_type) = Image::media_type_of(&bytes) {
        ensure!(call.takes_images, "it is an image ({media_type}), and this model takes none");
        ensure!(
            size <= Image::MAX_BYTES as u64,
            "it is an image of more than {} bytes; scale it down",
            count(Image::MAX_BYTES as u64)
        );
        let images = vec![Image::new(media_type, bytes)];
        return Ok(ToolResult {
            images,
            seen,
            ..ToolResult::text(format!("{} is an image ({media_type}).", file.shown))
        });
    }
    let is_pdf = is_pdf(&file.shown, &bytes);
    if is_pdf && size <= FILE_LIMIT {
        let text = pdf_pages(&bytes, call.input.first(), call.input.limit())?;
        return Ok(ToolResult { seen, ..ToolResult::text(call.secrets.redact(&text).into_owned()) });
    }
    ensure!(!is_pdf && !is_binary(&bytes), describe_binary(&bytes, size, &file.shown));
    let secrets = &call.secrets.in_file(&file.real);
    let text = if size > FILE_LIMIT {
        ensure!(
            !is_notebook(&file.shown),
            "it is a notebook of more than {} MiB; `jq -r '.cells[].source[]'` prints its code",
            FILE_LIMIT >> 20
        );
        page(call, secrets, BufReader::new(bytes.chain(opened)), None, LINE_BYTES)
    } else {
        page_of_text(call, secrets, file, TextFile::new(&bytes).view())
    }?;
    Ok(ToolResult { seen, ..ToolResult::text(text) })
}

fn page_of_text(call: &ReadCall, secrets: &FileSecrets, file: &Located, text: &str) -> Result<String> {
    let page_of = |text: &str, width| page(call, secrets, text.as_bytes(), Some(text.lines().count()), width);
    match (is_notebook(&file.shown) && !text.is_empty()).then(|| Notebook::parse(text)) {
        None => page_of(text, LINE_BYTES),
        Some(Ok(notebook)) if notebook.is_empty() => Ok("[The notebook has no cells.]".to_owned()),
        // A paragraph of a cell is one line, and no command gives the rest of that.
        Some(Ok(notebook)) => page_of(&notebook.text(call.secrets), PAGE_BYTES),
        Some(Err(error)) => {
            let why = secrets.redact(&error.to_string()).into_owned();
            Ok(format!(
                "[This is no valid notebook: {}]\n{}",
                one_line(&why, 200),
                page_of(text, JSON_LINE_BYTES)?
            ))
        }
    }
}

fn page(
    call: &ReadCall,
    secrets: &FileSecrets,
    mut source: impl BufRead,
    lines: Option<usize>,
    line_bytes: usize,
) -> Result<String> {
    let (first, limit) = (call.input.first(), call.input.limit().unwrap_or(PAGE_LINES));
    let mut last = 0;
    while last + 1 < first && !call.cancel.is_cancelled() && source.skip_until(b'\n')? > 0 {
        last += 1;
    }
    let mut text = String::new();
    while last.saturating_sub(first - 1) < limit && text.len() < PAGE_BYTES && !source.fill_buf()?.is_empty()
    {
        last += 1;
        text += &next_line(secrets, &mut source, last, line_bytes)?;
    }
    if last == 0 {
        return Ok("[The file is empty.]".to_owned());
    } else if last < first {
        bail!("offset {first} is past its end; it has {}", counted(last as usize, "line"));
    } else if !source.fill_buf()?.is_empty() {
        let of = lines.map(|lines| format!(" of {lines}")).unwrap_or_default();
        text += &format!("[Lines {first}-{last}{of}. Go on with offset={}.]", last + 1);
    }
    Ok(text)
}

fn next_line(secrets: &FileSecrets, source: &mut impl BufRead, number: u64, most: usize) -> Result<String> {
    let mut bytes = Vec::new();
    // More than is shown, so that a key across the cut is still recognised.
    source.take(4 * most as u64).read_until(b'\n', &mut bytes)?;
    if !bytes.ends_with(b"\n") {
        source.skip_until(b'\n')?;
    }
    let line = secrets.redact(&String::from_utf8_lossy(&bytes)).replace("\r\n", "\n");
    if line.trim_end_matches('\n').len() <= most {
        return Ok(line);
    }
    let cut = line.floor_char_boundary(most);
    Ok(format!("{} [line cut; for the rest: sed -n {number}p FILE | cut -b {}-]\n", &line[..cut], cut + 1))
}
