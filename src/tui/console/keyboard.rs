//! Reads the terminal on a thread of its own, since a read blocks in the middle of a long paste.

use std::collections::VecDeque;
use std::io;
use std::thread;
use std::time::Duration;

use crossterm::event::{self, Event, EventStream, KeyCode, KeyEventState, KeyModifiers};
use futures_util::StreamExt;
use tokio::sync::{mpsc, oneshot};

use super::background::{may_start_answer, shade_of_answer};
use crate::tui::keys::Key;
use crate::tui::theme::Shade;

/// Keys that come this close together were not typed.
const BURST_GAP: Duration = Duration::from_micros(200);
/// A long paste comes in pieces, and has ended after this much silence.
const PASTE_GAP: Duration = Duration::from_millis(50);

/// Nobody types this many characters ahead. Taken key by key, each would cost a look at the whole draft.
const LONG_RUN: usize = 1024;

pub struct Keyboard {
    bursts: mpsc::UnboundedReceiver<Vec<Event>>,
    /// The rest of the last burst.
    unread: VecDeque<Event>,
    stop: oneshot::Sender<()>,
}

impl Keyboard {
    /// The terminal's answer about its background goes to `shades`.
    pub fn start(shades: mpsc::UnboundedSender<Shade>) -> io::Result<Self> {
        let (sender, bursts) = mpsc::unbounded_channel();
        let (stop, stopped) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        thread::Builder::new().spawn(move || {
            runtime.block_on(async {
                // A stream, because a plain read could not be called off.
                let mut stream = EventStream::new().take_until(stopped);
                while let Some(Ok(first)) = stream.next().await
                    && read_burst(first, &shades)
                        .is_ok_and(|burst| burst.is_empty() || sender.send(burst).is_ok())
                {}
            });
        })?;
        Ok(Self { bursts, unread: VecDeque::new(), stop })
    }

    pub async fn next(&mut self, guess_pastes: bool) -> Option<Event> {
        if self.unread.is_empty() {
            let mut burst = self.bursts.recv().await?;
            if guess_pastes && let Some(text) = typed_paste(&burst) {
                burst.splice(..text.chars().count(), [Event::Paste(text)]);
            }
            self.unread = burst.into();
            // A slow line delivers a paste in small pieces, which pile up.
            while self.unread.back().and_then(in_line).is_some()
                && let Ok(more) = self.bursts.try_recv()
            {
                self.unread.extend(more);
            }
        }
        if self.unread.len() >= LONG_RUN
            && self.unread.iter().take(LONG_RUN).all(|event| in_line(event).is_some())
        {
            let text: String = self.unread.iter().map_while(in_line).collect();
            self.unread.drain(..text.chars().count());
            return Some(Event::Paste(text));
        }
        self.unread.pop_front()
    }

    /// Returns once the terminal's input is free for another program.
    pub async fn stop(mut self) {
        drop(self.stop);
        while self.bursts.recv().await.is_some() {}
    }
}

fn read_burst(first: Event, shades: &mpsc::UnboundedSender<Shade>) -> io::Result<Vec<Event>> {
    let mut burst = vec![first];
    read_text(&mut burst, BURST_GAP)?;
    if burst.len() >= LONG_RUN || typed_paste(&burst).is_some() {
        read_text(&mut burst, PASTE_GAP)?;
    }
    if burst.last().is_some_and(may_start_answer) && event::poll(PASTE_GAP)? {
        let mut rest = vec![event::read()?];
        read_text(&mut rest, PASTE_GAP)?;
        match shade_of_answer(&String::from_iter(rest.iter().map_while(character))) {
            Some(shade) => {
                burst.pop();
                _ = shades.send(shade);
            }
            None => burst.extend(rest),
        }
    }
    Ok(burst)
}

/// A terminal without bracketed paste types a paste, and its first line break would send the draft.
/// So text, Enter and more text in one burst count as a paste. Text and Enter alone stay keys.
fn typed_paste(burst: &[Event]) -> Option<String> {
    Some(burst.iter().map_while(character).collect::<String>()).filter(|text| text.trim().contains('\r'))
}

/// Reads up to a pause, or to an event that is not text.
fn read_text(events: &mut Vec<Event>, pause: Duration) -> io::Result<()> {
    while events.last().and_then(character).is_some() && event::poll(pause)? {
        events.push(event::read()?);
    }
    Ok(())
}

/// The character of pasted text that would arrive as this event.
fn character(event: &Event) -> Option<char> {
    let key = event.as_key_press_event().filter(|key| key.state == KeyEventState::NONE)?;
    match (key.code, key.modifiers) {
        (KeyCode::Enter, KeyModifiers::NONE) => Some('\r'),
        (KeyCode::Tab, KeyModifiers::NONE) => Some('\t'),
        (KeyCode::Char('j'), KeyModifiers::CONTROL) => Some('\n'),
        _ => Key::from(key).typed(),
    }
}

fn in_line(event: &Event) -> Option<char> {
    character(event).filter(|c| *c != '\r')
}
