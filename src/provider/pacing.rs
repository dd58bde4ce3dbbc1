//! Reading a long stream in batches, since waking for each token costs more than handling it.

use std::time::Duration;

use tokio::runtime::{Handle, RuntimeMetrics};

/// A short reply, such as most tool calls, is never held up.
const WAITS_BEFORE_PAUSING: u32 = 64;
/// Less than the time between frames.
const PAUSE: Duration = Duration::from_millis(30);

pub(super) struct Pacing {
    runtime: RuntimeMetrics,
    /// How often the runtime had gone idle when the last piece was asked for.
    parks: u64,
    waits: u32,
}

impl Pacing {
    pub fn new() -> Self {
        Self { runtime: Handle::current().metrics(), parks: 0, waits: 0 }
    }

    /// Lets pieces gather if the last one had to be waited for. A reader that is behind never pauses.
    pub async fn before_piece(&mut self) {
        if self.runtime.worker_park_count(0) != self.parks {
            self.waits += 1;
            if self.waits > WAITS_BEFORE_PAUSING {
                tokio::time::sleep(PAUSE).await;
            }
            self.parks = self.runtime.worker_park_count(0);
        }
    }
}
