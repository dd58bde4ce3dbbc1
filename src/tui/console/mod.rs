//! The terminal itself: its modes, its input, and when a frame is drawn.

mod background;
mod exit_signals;
mod keyboard;
mod modes;
mod painter;
mod tmux;

use std::env;
use std::future::pending;
use std::io::{self, IsTerminal};
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{Event, KeyEventKind};
use crossterm::execute;
use crossterm::style::Print;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use rustix::process::{Signal, getpid, kill_current_process_group, kill_process};
use tokio::process::Command;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::theme::Shade;
use super::ui::Ui;
use crate::settings::Notifications;
use crate::text::one_line;
use exit_signals::{ExitSignals, HANG_UP_STATUS};
use keyboard::Keyboard;
use painter::Painter;
pub use tmux::{is_in_tmux, missing_tmux_settings};

/// The least time between frames that no key asked for.
const FRAME_GAP: Duration = Duration::from_millis(50);

pub enum ConsoleEvent {
    Input(Event),
    /// Background work has a result, or the terminal changed.
    Woken,
    /// The terminal has told its background.
    Background(Shade),
    /// It is time to draw.
    Frame,
    /// With the exit status.
    End(u8),
}

pub struct Console {
    /// Whether several lines of keys that arrive at once are taken for a paste.
    pub guess_pastes: bool,
    painter: Painter,
    keyboard: Option<Keyboard>,
    shades: (mpsc::UnboundedSender<Shade>, mpsc::UnboundedReceiver<Shade>),
    /// As last written.
    title: String,
    exit_signals: ExitSignals,
    /// The exit status, if a signal came while another program had the terminal.
    exit_status: Option<u8>,
    mouse: bool,
    focused: bool,
    last_frame: Instant,
    next_frame: Option<Instant>,
}

impl Console {
    pub fn check() -> Result<()> {
        ensure!(
            io::stdin().is_terminal()
                && io::stdout().is_terminal()
                && env::var("TERM").as_deref() != Ok("dumb"),
            "the full screen needs a terminal; use `tiller -p PROMPT` in a script or a pipe"
        );
        Ok(())
    }

    pub fn open(mouse: bool) -> Result<Self> {
        let mut console = Self {
            guess_pastes: false,
            painter: Painter::default(),
            keyboard: None,
            shades: mpsc::unbounded_channel(),
            title: String::new(),
            exit_signals: ExitSignals::watch()?,
            exit_status: None,
            mouse,
            focused: true,
            last_frame: Instant::now(),
            next_frame: None,
        };
        console.enter_full_screen().context("cannot set up the terminal")?;
        // Linux's own console would print the question.
        if env::var("TERM").as_deref() != Ok("linux") {
            execute!(io::stdout(), Print(background::QUESTION))?;
        }
        Ok(console)
    }

    fn enter_full_screen(&mut self) -> io::Result<()> {
        modes::enter(self.mouse)?;
        self.keyboard = Some(Keyboard::start(self.shades.0.clone())?);
        self.title.clear();
        self.repaint();
        Ok(())
    }

    async fn leave_full_screen(&mut self) {
        if let Some(keyboard) = self.keyboard.take() {
            keyboard.stop().await;
        }
        modes::restore();
    }

    /// Input comes before a frame, so that a burst of keys is drawn once.
    pub async fn next(&mut self, ui: &Ui) -> ConsoleEvent {
        let (Some(keyboard), None) = (&mut self.keyboard, self.exit_status) else {
            return ConsoleEvent::End(self.exit_status.unwrap_or(HANG_UP_STATUS));
        };
        let frame_is_due = async {
            match self.next_frame {
                Some(time) if time <= Instant::now() => {}
                Some(time) => sleep_until(time).await,
                None => pending().await,
            }
        };
        let event = tokio::select! {
            biased;
            status = self.exit_signals.next(true) => return ConsoleEvent::End(status),
            Some(shade) = self.shades.1.recv() => {
                self.next_frame = Some(Instant::now());
                return ConsoleEvent::Background(shade);
            }
            event = keyboard.next(self.guess_pastes) => event,
            () = frame_is_due => return ConsoleEvent::Frame,
            () = ui.wake.notified() => {
                self.draw_soon();
                return ConsoleEvent::Woken;
            }
        };
        self.draw_now();
        match event {
            None => ConsoleEvent::End(HANG_UP_STATUS),
            Some(Event::Key(key)) if key.kind == KeyEventKind::Release => ConsoleEvent::Woken,
            Some(focus @ (Event::FocusGained | Event::FocusLost)) => {
                self.focused = focus == Event::FocusGained;
                ConsoleEvent::Woken
            }
            Some(Event::Resize(..)) => {
                // After two quick resizes the size may be the old one, but the content is not.
                self.repaint();
                ConsoleEvent::Woken
            }
            Some(event) => ConsoleEvent::Input(event),
        }
    }

    pub fn draw_now(&mut self) {
        self.next_frame = Some(Instant::now());
    }

    pub fn draw_soon(&mut self) {
        let soon = self.last_frame + FRAME_GAP;
        self.next_frame = Some(self.next_frame.map_or(soon, |due| due.min(soon)));
    }

    /// Puts off the frame that is due, and leaves the screen as it is.
    pub fn skip_frame(&mut self) {
        self.next_frame = Some(Instant::now() + FRAME_GAP);
    }

    /// Makes the next frame write every cell.
    pub fn repaint(&mut self) {
        self.painter = Painter::default();
        self.draw_now();
    }

    pub fn draw(&mut self, ui: &Ui, view: impl FnOnce(Rect, &mut Buffer)) {
        let (width, height) = terminal_size();
        let mut frame = Buffer::empty(Rect::new(0, 0, width, height));
        view(frame.area, &mut frame);
        let mut update = self.painter.paint(frame, ui.cursor.take());
        if *ui.title.borrow() != self.title {
            self.title.clone_from(&ui.title.borrow());
            update.insert_str(0, &format!("\x1b]2;{}\x07", one_line(&self.title, 120)));
        }
        if modes::is_entered() && execute!(io::stdout(), Print(update)).is_err() {
            self.exit_status = Some(HANG_UP_STATUS);
        }
        self.last_frame = Instant::now();
        self.next_frame = ui.take_next_frame().map(|wait| self.last_frame + wait.max(FRAME_GAP));
    }

    pub fn capture_mouse(&mut self, on: bool) {
        if std::mem::replace(&mut self.mouse, on) != on {
            let _ = modes::capture_mouse(on);
        }
    }

    pub fn is_focused(&self) -> bool {
        self.focused
    }

    /// Through the terminal, so that it works over SSH.
    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))
    }

    pub fn notify(&mut self, how: Notifications, text: &str) {
        let text = one_line(text, 100);
        let sequence = match how {
            Notifications::Off => return,
            Notifications::Bell => "\x07".to_owned(),
            Notifications::Osc9 => format!("\x1b]9;tiller: {text}\x07"),
            Notifications::Osc777 => format!("\x1b]777;notify;tiller;{text}\x07"),
        };
        let _ = execute!(io::stdout(), Print(sequence));
    }

    pub async fn suspend(&mut self) -> Result<()> {
        self.leave_full_screen().await;
        let stopped = stop_job();
        self.enter_full_screen()?;
        stopped.context("cannot suspend")
    }

    /// Gives the terminal to a program until it ends, and returns whether it succeeded.
    pub async fn run_in_foreground(&mut self, program: &mut Command) -> Result<ExitStatus> {
        self.leave_full_screen().await;
        let status = tokio::select! {
            status = program.kill_on_drop(true).status() => status,
            status = self.exit_signals.next(false) => {
                self.exit_status = Some(status);
                Err(io::ErrorKind::Interrupted.into())
            }
        };
        self.enter_full_screen()?;
        Ok(status?)
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        modes::restore();
    }
}

/// Spares the rest of the group, since a child that stops while it is being started holds up tiller's own
/// stop for ever. The shell waits only for the leader, which may be a script that wraps tiller.
fn stop_job() -> rustix::io::Result<()> {
    let stop_leader = |leader| if leader == getpid() { Ok(()) } else { kill_process(leader, Signal::TSTP) };
    match rustix::termios::tcgetpgrp(io::stdin()).and_then(stop_leader) {
        Ok(()) => kill_process(getpid(), Signal::TSTP),
        // The leader has ended, or has no id in this container.
        Err(_) => kill_current_process_group(Signal::TSTP),
    }
}

/// A terminal that was never given a size, as on a serial line, reports none.
fn terminal_size() -> (u16, u16) {
    let size = rustix::termios::tcgetwinsize(io::stdout()).map(|size| (size.ws_col, size.ws_row));
    size.ok().filter(|(width, height)| *width > 0 && *height > 0).unwrap_or((80, 24))
}
