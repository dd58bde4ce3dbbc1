//! Any notebook can be shown, and an edit of its cells leaves a notebook whose other cells are as they were.

use std::path::Path;

use serde_json::Value;
use tiller::internals::{
    EditScope, Located, Notebook, Places, Revision, Rights, Secrets, Settings, TextFile, revise_by_cells,
};

use super::Target;

const NOTEBOOK: &str = r##"{
 "cells": [
  {"cell_type": "markdown", "metadata": {}, "source": "# Title\n[output]\n![](data:image/png;base64,AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA==)"},
  {"cell_type": "code", "source": ["x = 1\r\n", "\\[cell 2: code]\n"], "outputs": [
   {"text": ["1%\r9%\n"]}, {"data": {"text/plain": "<Figure>", "image/png": "AA"}},
   {"ename": "E", "evalue": "v", "traceback": ["\u001b[31mE"]}]}
 ],
 "nbformat_minor": 5
}"##;
const WORDS: &[&str] = &[
    "[cell 1: code]\n",
    "[cell: raw]\n",
    "[output]\n",
    "\\",
    "\n",
    "\r",
    "\t",
    "é",
    "raw",
    "99999999999",
    ";base64,[",
];

/// The notebook after `change` was made to the text that the model sees of it. `None` if that was refused.
fn edited(notebook: &[u8], change: impl Fn(&TextFile) -> anyhow::Result<Vec<u8>>) -> Option<TextFile> {
    let (cwd, settings) = (Path::new("/nowhere"), &Settings::default());
    let (file, places) = (&Located::new(cwd, "a.ipynb"), &Places::at(cwd.into(), cwd.into(), cwd.into()));
    let rules = &Rights { settings, places, yolo: true }.read_rules("read", file);
    let (old, secrets) = (&TextFile::new(notebook), &Secrets::default());
    let revise = |scope: &EditScope| {
        Ok(Revision { bytes: Some(change(scope.old.unwrap())?), needs_read: false, summary: String::new() })
    };
    let revision = revise_by_cells(&EditScope { file, old: Some(old), cwd, rules, secrets }, revise).ok()?;
    Some(TextFile::new(&revision.bytes?))
}

fn cells(file: &TextFile) -> Option<Vec<Value>> {
    serde_json::from_str::<Value>(file.view()).ok()?["cells"].as_array().cloned()
}

fn add_a_cell(text: &TextFile) -> anyhow::Result<Vec<u8>> {
    let end = text.view().len();
    Ok(text.with_replaced(std::slice::from_ref(&(end..end)), "[cell: code]\nadded()\n")?)
}

#[test]
fn notebook_files() {
    assert!(edited(NOTEBOOK.as_bytes(), add_a_cell).is_some());
    Target { name: "notebooks", samples: vec![NOTEBOOK.to_owned()], words: WORDS, findings: &[] }.fuzz(
        |input| {
            let file = TextFile::new(input);
            let Ok(notebook) = Notebook::parse(file.view()) else { return };
            notebook.text(&Secrets::default());
            if let Some((before, after)) = cells(&file).zip(edited(input, add_a_cell)) {
                assert_eq!(cells(&after).unwrap().split_last().unwrap().1, before);
            }
        },
    );
}

#[test]
fn cells_as_a_model_writes_them() {
    let sample = Notebook::parse(NOTEBOOK).unwrap().text(&Secrets::default());
    Target { name: "cells", samples: vec![sample], words: WORDS, findings: &[] }.fuzz(|input| {
        if let Some(after) = edited(NOTEBOOK.as_bytes(), |_| Ok(input.to_vec())) {
            Notebook::parse(after.view()).unwrap();
        }
    });
}
