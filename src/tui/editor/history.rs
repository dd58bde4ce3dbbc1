//! Earlier prompts. They are kept in one file of JSON lines, which is read when first needed.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::disk::{Lines, create_private_folder};
use crate::settings::Places;

/// Only the end of the file is read, so that years of use cost nothing.
const BYTES_READ: u64 = 1 << 20;
const LONGEST_KEPT: usize = 100_000;

#[derive(Serialize, Deserialize)]
struct Record {
    project: String,
    text: String,
}

pub struct PromptHistory {
    file: PathBuf,
    project: String,
    /// Oldest first.
    records: OnceCell<Vec<Record>>,
}

impl PromptHistory {
    pub fn new(places: &Places) -> Self {
        let project = places.project.to_string_lossy().into_owned();
        Self { file: places.data.join("history.jsonl"), project, records: OnceCell::new() }
    }

    /// Newest first, each once.
    pub fn prompts(&self, of_all_projects: bool) -> impl Iterator<Item = &str> {
        let mut seen = HashSet::new();
        let records = self.records.get_or_init(|| self.read().unwrap_or_default()).iter().rev();
        (records.filter(move |record| of_all_projects || record.project == self.project))
            .map(|record| record.text.as_str())
            .filter(move |text| seen.insert(*text))
    }

    fn read(&self) -> io::Result<Vec<Record>> {
        let mut file = File::open(&self.file)?;
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(BYTES_READ)))?;
        let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
        Ok(lines.filter_map(|line| serde_json::from_slice(&line).ok()).collect())
    }

    pub fn add(&mut self, text: &str) {
        if text.len() > LONGEST_KEPT {
            return;
        }
        let record = Record { project: self.project.clone(), text: text.to_owned() };
        // The session log is written next, and reports a full disk.
        let _ = self.append(&record);
        if let Some(records) = self.records.get_mut() {
            records.push(record);
        }
    }

    fn append(&self, record: &Record) -> io::Result<()> {
        if let Some(folder) = self.file.parent() {
            create_private_folder(folder)?;
        }
        Lines::open(&self.file)?.append(record)
    }
}
