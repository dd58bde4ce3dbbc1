//! What holds for one model's prompt cache.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheTerms {
    /// How long a prompt stays cached after its last use.
    pub lifetime: Duration,
    /// The provider promises no lifetime, and the user has stated none.
    pub is_guess: bool,
    /// The provider has a one-hour cache for this model.
    pub sells_long: bool,
    /// Requests ask for that cache.
    pub is_long: bool,
    /// Requests carry `cache_control` marks.
    pub is_marked: bool,
    /// How many blocks before a mark an entry is still found, or without marks, how many requests back.
    /// `None` where any prefix of an earlier request is.
    pub look_back: Option<usize>,
}

impl CacheTerms {
    pub const SHORT_LIFETIME: Duration = Duration::from_mins(5);
    pub const LONG_LIFETIME: Duration = Duration::from_hours(1);
    /// What a write to each costs, in times the input price.
    pub const SHORT_WRITE_FACTOR: f64 = 1.25;
    pub const LONG_WRITE_FACTOR: f64 = 2.0;
    /// Most providers cache no prompt of fewer tokens.
    pub const SMALLEST_PROMPT: u64 = 1024;
    pub(super) const MARKS_LOOK_BACK: usize = 20;
    pub(super) const REQUESTS_LOOK_BACK: usize = 80;
}
