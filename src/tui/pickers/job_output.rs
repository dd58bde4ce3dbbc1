//! The end of a job's output, as it grows.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use crossterm::event::{KeyEvent, MouseEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::secrets::Secrets;
use crate::text::{one_line, strip_escapes};
use crate::tools::Job;
use crate::tui::background::Background;
use crate::tui::pager::Pager;
use crate::tui::pane::{Ctx, Effect, Lines, Pane};
use crate::workspace::as_displayed;

const BYTES_SHOWN: u64 = 1 << 16;
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub struct JobOutput {
    title: String,
    pager: Pager,
    versions: Background<String>,
    /// The newest version, which waits for as long as the user reads further up.
    unshown: Option<String>,
    /// The file is read for as long as this lives.
    _open: Arc<()>,
}

impl JobOutput {
    pub fn new(job: &Job, ctx: &Ctx) -> Self {
        let (open, path, secrets) =
            (Arc::new(()), job.output.clone(), Secrets::of(&ctx.session.state.layers));
        let is_open = Arc::downgrade(&open);
        let versions = Background::thread(ctx, move |screen| {
            let mut shown = None;
            while is_open.strong_count() > 0 {
                let length = Some(path.metadata().ok().map(|file| file.len()));
                if std::mem::replace(&mut shown, length) != length {
                    let text = read_end(&path).unwrap_or_else(|error| format!("{error:#}"));
                    screen.send(secrets.redact(&text).into_owned());
                }
                thread::sleep(LOOK_EVERY);
            }
        });
        let title = format!("Latest output of {}", one_line(&job.command, 50));
        Self { pager: Pager::text(&title, "").following(), title, versions, unshown: None, _open: open }
    }
}

fn read_end(path: &Path) -> Result<String> {
    let mut file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let start = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(BYTES_SHOWN)))?;
    let mut bytes = Vec::new();
    file.take(BYTES_SHOWN).read_to_end(&mut bytes)?;
    let text = strip_escapes(&as_displayed(&String::from_utf8_lossy(&bytes)));
    Ok(match text.split_once('\n').filter(|_| start > 0) {
        Some((_, whole_lines)) => format!("[Earlier output is in {}]\n{whole_lines}", path.display()),
        None => text,
    })
}

impl Pane for JobOutput {
    fn draw(&mut self, area: Rect, buf: &mut Buffer, ctx: &Ctx) {
        self.unshown = self.versions.arrived().last().or(self.unshown.take());
        if let Some(text) = self.unshown.take_if(|_| !self.pager.is_held()) {
            self.pager.update(Pager::text(&self.title, &text));
        }
        self.pager.draw(area, buf, ctx);
    }

    fn on_key(&mut self, key: KeyEvent, ctx: &Ctx) -> Vec<Effect> {
        self.pager.on_key(key, ctx)
    }

    fn as_lines(&mut self, _: &Ctx) -> Option<Lines> {
        let text = self.versions.arrived().last().map(|text| format!("{}\n{text}", self.title));
        Some(Lines { is_loading: text.is_none(), text: text.unwrap_or_default(), takes_answer: false })
    }

    fn on_paste(&mut self, text: &str, ctx: &Ctx) {
        self.pager.on_paste(text, ctx);
    }

    fn on_mouse(&mut self, mouse: MouseEvent, ctx: &Ctx) -> Vec<Effect> {
        self.pager.on_mouse(mouse, ctx)
    }
}
