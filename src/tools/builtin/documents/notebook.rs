//! A Jupyter notebook, and what the model is shown of it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::cells::{CellKind, CellText, to_text};
use crate::secrets::Secrets;
use crate::text::{strip_escapes, without_middle};
use crate::workspace::content_hash;

/// Of one cell. Its code matters more.
const OUTPUT_BYTES: usize = 2000;
/// The forms of an output that are shown, the better first.
const READABLE: [&str; 2] = ["text/markdown", "text/plain"];

/// The data of an address such as `data:image/png;base64,…`.
static EMBEDDED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(";base64,[A-Za-z0-9+/=]{64}[A-Za-z0-9+/=]*").expect("the pattern is valid"));

pub fn is_notebook(path: &str) -> bool {
    path.to_ascii_lowercase().ends_with(".ipynb")
}

/// It borrows the JSON, so that an edit can leave the rest as it is.
pub struct Notebook<'a> {
    pub(super) list: &'a str,
    pub(super) cells: Vec<Cell<'a>>,
    pub(super) needs_ids: bool,
}

pub(super) struct Cell<'a> {
    pub json: &'a str,
    pub source_json: &'a str,
    kind: CellKind,
    source: String,
    outputs: Vec<Output>,
}

#[derive(Deserialize)]
struct StoredNotebook<'a> {
    #[serde(borrow)]
    cells: &'a RawValue,
    #[serde(default)]
    nbformat_minor: u32,
}

#[derive(Deserialize)]
struct StoredCell<'a> {
    cell_type: CellKind,
    #[serde(borrow)]
    source: &'a RawValue,
    outputs: Option<Vec<Output>>,
}

/// The fields of every type of output.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Output {
    text: Value,
    data: BTreeMap<String, Value>,
    ename: String,
    evalue: Value,
    traceback: Vec<String>,
}

impl<'a> Notebook<'a> {
    pub fn parse(json: &'a str) -> serde_json::Result<Self> {
        let StoredNotebook { cells: list, nbformat_minor } = serde_json::from_str(json)?;
        let mut cells = Vec::new();
        for cell in serde_json::from_str::<Vec<&RawValue>>(list.get())? {
            let StoredCell { cell_type, source, outputs } = serde_json::from_str(cell.get())?;
            cells.push(Cell {
                json: cell.get(),
                source_json: source.get(),
                kind: cell_type,
                source: joined(&serde_json::from_str(source.get())?),
                outputs: outputs.unwrap_or_default(),
            });
        }
        Ok(Self { list: list.get(), cells, needs_ids: nbformat_minor >= 5 })
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    /// `secrets` are taken out before anything is cut or paged, since half a key is no longer recognised.
    pub fn text(&self, secrets: &Secrets) -> String {
        secrets.redact(&to_text(&self.cell_texts(secrets))).into_owned()
    }

    pub(super) fn cell_texts(&self, secrets: &Secrets) -> Vec<CellText> {
        let text = |(cell, number): (&Cell, usize)| {
            let outputs = String::from_iter(cell.outputs.iter().map(Output::text));
            let outputs = without_data(outputs.trim_end());
            let output = without_middle(&secrets.redact(&outputs), OUTPUT_BYTES);
            let source = without_data(&cell.source).into_owned();
            CellText { number: Some(number), kind: cell.kind, source, output }
        };
        self.cells.iter().zip(1..).map(text).collect()
    }

    /// A source as it is stored, from what the model made of its text.
    pub(super) fn with_data(&self, mut source: String) -> String {
        if source.contains(";base64,[") {
            for data in self.cells.iter().flat_map(|cell| EMBEDDED.find_iter(&cell.source)) {
                source = source.replace(&stand_in(data.as_str()), data.as_str());
            }
        }
        source
    }
}

impl Output {
    fn text(&self) -> String {
        let readable = READABLE.into_iter().find_map(|kind| self.data.get(kind));
        let mut text = joined(readable.unwrap_or(&self.text)) + &self.traceback.join("\n");
        if self.traceback.is_empty() && !self.ename.is_empty() {
            text += &format!("{}: {}", self.ename, joined(&self.evalue));
        }
        // A progress bar writes over its line.
        let last_state = |line: &str| strip_escapes(line.trim_end().rsplit('\r').next().unwrap_or_default());
        let lines = text.lines().map(|line| last_state(line) + "\n");
        // Such as `<IPython.core.display.HTML object>`, which says nothing of what the user sees.
        let is_stand_in = readable.is_none() || text.starts_with('<');
        let is_unseen = |kind: &&String| {
            kind.starts_with("image/") || (is_stand_in && !READABLE.contains(&kind.as_str()))
        };
        let unseen = self.data.keys().filter(is_unseen);
        lines.chain(unseen.map(|kind| format!("[{kind}, not shown]\n"))).collect()
    }
}

/// Text is stored as one string, or as a list of lines.
fn joined(text: &Value) -> String {
    match text {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        text => text.as_str().unwrap_or_default().to_owned(),
    }
}

fn without_data(text: &str) -> Cow<'_, str> {
    EMBEDDED.replace_all(text, |data: &Captures| stand_in(&data[0]))
}

fn stand_in(data: &str) -> String {
    format!(";base64,[Data left out: {}]", &content_hash(data.as_bytes())[..8])
}
