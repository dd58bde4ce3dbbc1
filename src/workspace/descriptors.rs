//! Sharing out file descriptors, so that the connections of commands leave enough for tiller's own files.

use std::sync::LazyLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{Semaphore, SemaphorePermit};

/// The most that macOS gives a process.
const WANTED: u64 = 10_240;

static USERS_LIMIT: LazyLock<Option<u64>> = LazyLock::new(|| getrlimit(Resource::Nofile).current);

/// A connection takes two descriptors, and all of them together get half.
static CONNECTIONS: LazyLock<Semaphore> = LazyLock::new(|| {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let (usual, wanted) = (users_limit().unwrap_or(WANTED), maximum.unwrap_or(WANTED).min(WANTED));
    let is_raised =
        wanted > usual && setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok();
    Semaphore::new(if is_raised { wanted } else { usual } as usize / 4)
});

/// The limit on open files with which tiller was started.
pub fn users_limit() -> Option<u64> {
    *USERS_LIMIT
}

/// Held for as long as a connection is open.
pub type Slot = SemaphorePermit<'static>;

/// Waits until there is room for one more connection.
pub async fn connection_slot() -> Option<Slot> {
    CONNECTIONS.acquire().await.ok()
}
