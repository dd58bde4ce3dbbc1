//! Results of work that runs beside the screen. Each one that arrives wakes the screen.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread;

use tokio::sync::Notify;

use super::ui::Ui;

pub struct Feed<T> {
    results: Receiver<T>,
    ended: bool,
}

pub struct Feeder<T> {
    results: mpsc::Sender<T>,
    /// Dropped after the sender, so that the screen wakes to a feed that has ended.
    wake: Wake,
}

struct Wake(Arc<Notify>);

impl Drop for Wake {
    fn drop(&mut self) {
        self.0.notify_one();
    }
}

impl<T> Feeder<T> {
    /// Whether anybody is still listening.
    pub fn send(&self, result: T) -> bool {
        let heard = self.results.send(result).is_ok();
        self.wake.0.notify_one();
        heard
    }
}

impl<T: Send + 'static> Feed<T> {
    fn pair(ui: &Ui) -> (Feeder<T>, Self) {
        let (sender, results) = mpsc::channel();
        (Feeder { results: sender, wake: Wake(ui.wake.clone()) }, Self { results, ended: false })
    }

    /// For work that blocks.
    pub fn thread(ui: &Ui, work: impl FnOnce(&Feeder<T>) + Send + 'static) -> Self {
        let (feeder, feed) = Self::pair(ui);
        thread::spawn(move || work(&feeder));
        feed
    }

    /// For work that blocks and has one result.
    pub fn once(ui: &Ui, work: impl FnOnce() -> T + Send + 'static) -> Self {
        Self::thread(ui, |feeder| _ = feeder.send(work()))
    }

    /// For work that waits.
    pub fn task(ui: &Ui, work: impl Future<Output = T> + Send + 'static) -> Self {
        let (feeder, feed) = Self::pair(ui);
        tokio::spawn(async move { feeder.send(work.await) });
        feed
    }

    /// The results that have come since the last call.
    pub fn arrived(&mut self) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| {
            self.results
                .try_recv()
                .inspect_err(|error| self.ended = *error == TryRecvError::Disconnected)
                .ok()
        })
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }
}
