//! Reads the terminal on a thread of its own, since a read blocks in the middle of a long paste.

use std::io;
use std::thread;

use crossterm::event::{Event, EventStream};
use futures_util::StreamExt;
use tokio::sync::{mpsc, oneshot};

pub struct Keyboard {
    pub events: mpsc::UnboundedReceiver<Event>,
    stop: oneshot::Sender<()>,
}

impl Keyboard {
    pub fn start() -> io::Result<Self> {
        let (sender, events) = mpsc::unbounded_channel();
        let (stop, stopped) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        thread::Builder::new().spawn(move || {
            runtime.block_on(async {
                // A stream, because a plain read could not be called off.
                let mut stream = EventStream::new().take_until(stopped);
                while let Some(Ok(event)) = stream.next().await
                    && sender.send(event).is_ok()
                {}
            });
        })?;
        Ok(Self { events, stop })
    }

    /// Returns once the terminal's input is free for another program.
    pub async fn stop(mut self) {
        drop(self.stop);
        while self.events.recv().await.is_some() {}
    }
}
