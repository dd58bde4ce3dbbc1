//! Where every token went: one incremental fold over a log, linear in its length.
//!
//! It reads only what was recorded of each request, never today's code for making one, so it
//! serves old logs and those of other agents alike.

mod billed;
mod block;
mod breaks;
mod calibration;
mod fold;
mod index;
mod lookup;
mod parts;
mod prefixes;
mod receipts;
mod sent;
mod spending;
mod stack;
mod tariff;
#[cfg(test)]
mod tests;

pub use billed::{Billed, CacheBreak};
pub use block::{BlockId, Carried};
pub use fold::Ledger;
pub use index::Stripped;
pub use receipts::Receipt;
pub use spending::{MeasureUse, Spending};
