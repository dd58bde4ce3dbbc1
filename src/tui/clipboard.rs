//! The desktop's clipboard programs. Copying goes through the terminal too, but not every terminal obeys,
//! and none can paste an image. A library would lose the copy when tiller exits, and would not reach tmux.

use std::env;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;

use anyhow::{Context, Result, ensure};

use crate::programs;
use crate::workspace::Scratch;

/// Each program with the variable that shows that its desktop is there.
type Programs = &'static [(&'static str, &'static [&'static str])];

/// macOS sets this in every program started from its desktop.
const MAC_DESKTOP: &str = "__CFBundleIdentifier";

const COPIERS: Programs = &[
    ("TMUX", &["tmux", "load-buffer", "-w", "-"]),
    ("WAYLAND_DISPLAY", &["wl-copy"]),
    ("DISPLAY", &["xclip", "-selection", "clipboard"]),
    (MAC_DESKTOP, &["pbcopy"]),
];

const IMAGE_PASTERS: Programs = &[
    ("WAYLAND_DISPLAY", &["wl-paste", "--type", "image/png"]),
    ("DISPLAY", &["xclip", "-selection", "clipboard", "-target", "image/png", "-out"]),
    (MAC_DESKTOP, &["osascript", "-e", "the clipboard as «class PNGf»"]),
];

fn commands(listed: Programs) -> impl Iterator<Item = Command> {
    listed.iter().filter(|(variable, _)| env::var_os(variable).is_some()).filter_map(|(_, words)| {
        let mut command = programs::command(words[0]).ok()?;
        command.args(&words[1..]).stdin(Stdio::null()).stderr(Stdio::null());
        Some(command)
    })
}

/// Returns at once. A program that is missing or fails is no loss.
pub fn copy(text: String) {
    thread::spawn(move || {
        for mut command in commands(COPIERS) {
            if let Ok(mut child) = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn() {
                let _ = child.stdin.take().map(|mut input| input.write_all(text.as_bytes()));
                let _ = child.wait();
            }
        }
    });
}

/// A file that goes when this is dropped.
pub struct PastedImage {
    pub path: PathBuf,
    _folder: Scratch,
}

/// Saves the clipboard's image. This blocks.
pub fn paste_image() -> Result<PastedImage> {
    let outputs: Vec<_> = commands(IMAGE_PASTERS).filter_map(|mut command| command.output().ok()).collect();
    ensure!(
        !outputs.is_empty(),
        "pasting an image needs wl-paste or xclip, or a Mac's own desktop; @PATH attaches a saved one"
    );
    let image = outputs.into_iter().find_map(|output| png_in(output.stdout));
    let folder = Scratch::new()?;
    let path = folder.path().join("pasted.png");
    std::fs::write(&path, image.context("the clipboard holds no image")?)?;
    Ok(PastedImage { path, _folder: folder })
}

/// AppleScript prints one as `«data PNGf89504E47…»`.
fn png_in(printed: Vec<u8>) -> Option<Vec<u8>> {
    if printed.starts_with(b"\x89PNG") {
        return Some(printed);
    }
    let text = String::from_utf8_lossy(&printed);
    hex::decode(text.split_once("data PNGf")?.1.split(|c: char| !c.is_ascii_hexdigit()).next()?).ok()
}
