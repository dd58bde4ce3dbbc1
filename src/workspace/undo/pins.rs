//! Hard links to a repository's objects. They take no space, and outlive the repository.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use parking_lot::Mutex;

use super::content_id::ContentId;
use super::fault;
use super::state::unless_missing;
use crate::disk::create_private_folder;
use crate::workspace::git;

/// A bare repository with no branch, which is all that git needs to read the objects.
pub struct Pins {
    folder: PathBuf,
    reader: Mutex<Option<CatFile>>,
}

struct CatFile {
    _process: Process,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

impl Pins {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, reader: Mutex::default() }
    }

    pub fn objects(&self) -> PathBuf {
        self.folder.join("objects")
    }

    /// Links every pack in the folder `objects`, and those of `ids` that lie loose there.
    pub fn link(&self, objects: &Path, ids: &[ContentId]) -> io::Result<()> {
        fault::point()?;
        self.stop_reading();
        for name in ["objects/pack", "refs"] {
            create_private_folder(&self.folder.join(name))?;
        }
        let head = self.folder.join("HEAD");
        if !head.metadata().is_ok_and(|head| head.len() > 0) {
            fs::write(head, "ref: refs/heads/none\n")?;
        }
        let link = |name: &Path| match fs::hard_link(objects.join(name), self.objects().join(name)) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists) => Ok(()),
            linked => linked,
        };
        // The loose ones first, so that one which git packs meanwhile is not missed.
        let mut by_folder: HashMap<u8, Vec<ContentId>> = HashMap::new();
        for &id in ids {
            if let ContentId::Blob([first, ..]) = id {
                by_folder.entry(first).or_default().push(id);
            }
        }
        for (first, ids) in by_folder {
            let folder = PathBuf::from(format!("{first:02x}"));
            let loose = names_in(&objects.join(&folder))?;
            if loose.is_empty() {
                continue;
            }
            create_private_folder(&self.objects().join(&folder))?;
            for name in ids.iter().map(|id| id.to_string().split_off(2)).filter(|name| loose.contains(name)) {
                link(&folder.join(name))?;
            }
        }
        for name in names_in(&objects.join("pack"))? {
            if name.ends_with(".pack") || name.ends_with(".idx") {
                link(&Path::new("pack").join(name))?;
            }
        }
        Ok(())
    }

    /// The sizes of those of `ids` that are here.
    pub fn sizes(&self, ids: &[ContentId]) -> io::Result<HashMap<ContentId, u64>> {
        let CatFile { _process, mut input, output } =
            self.cat_file(&["cat-file", "--batch-check", "--buffer"])?;
        let questions: String = ids.iter().map(|id| format!("{id}\n")).collect();
        std::thread::scope(|scope| {
            scope.spawn(move || input.write_all(questions.as_bytes()));
            let mut sizes = HashMap::with_capacity(ids.len());
            for (id, answer) in ids.iter().zip(output.lines()) {
                sizes.extend(blob_size(&answer?).map(|size| (*id, size)));
            }
            Ok(sizes)
        })
    }

    pub fn read(&self, id: ContentId) -> io::Result<Option<Vec<u8>>> {
        if !matches!(id, ContentId::Blob(_)) || !self.folder.join("HEAD").exists() {
            return Ok(None);
        }
        let mut idle = self.reader.lock();
        let mut reader = match idle.take() {
            Some(reader) => reader,
            None => self.cat_file(&["cat-file", "--batch"])?,
        };
        reader.input.write_all(format!("{id}\n").as_bytes())?;
        let mut answer = String::new();
        // git gives up on a damaged object.
        if reader.output.read_line(&mut answer)? == 0 {
            return Ok(None);
        }
        let mut content = None;
        if let Some(size) = blob_size(&answer) {
            let bytes = content.insert(Vec::new());
            (&mut reader.output).take(size + 1).read_to_end(bytes)?;
            bytes.pop();
        }
        *idle = Some(reader);
        Ok(content)
    }

    pub fn stop_reading(&self) {
        self.reader.lock().take();
    }

    /// Whether the repository has dropped a pack, so that the pin alone takes up its space.
    pub fn outlive_their_pack(&self) -> bool {
        let mut packs = self.objects().join("pack").read_dir().into_iter().flatten().flatten();
        packs.any(|pack| pack.metadata().is_ok_and(|pack| pack.nlink() == 1))
    }

    pub fn remove(&self) -> io::Result<()> {
        unless_missing(fs::remove_dir_all(&self.folder)).map(drop)
    }

    fn cat_file(&self, args: &[&str]) -> io::Result<CatFile> {
        let mut git = git::command(&self.folder, args).map_err(io::Error::other)?;
        git.env("GIT_DIR", ".")
            .env_remove("GIT_OBJECT_DIRECTORY")
            .env_remove("GIT_ALTERNATE_OBJECT_DIRECTORIES");
        let mut process =
            Process(git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
        let (input, output) =
            process.0.stdin.take().zip(process.0.stdout.take()).ok_or(ErrorKind::BrokenPipe)?;
        Ok(CatFile { _process: process, input, output: BufReader::new(output) })
    }
}

fn blob_size(answer: &str) -> Option<u64> {
    answer.trim_end().split_once(" blob ")?.1.parse().ok()
}

fn names_in(folder: &Path) -> io::Result<HashSet<String>> {
    let entries = unless_missing(folder.read_dir())?.into_iter().flatten();
    entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}
