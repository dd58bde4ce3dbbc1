//! Pure folds over a log's entries, which the screens and the printed reports show.

mod findings;
mod inspection;
mod ledger;
mod masking;
mod quote;
#[cfg(test)]
pub mod simulation;
mod transcript;
mod verdicts;

pub use findings::{Finding, Subject};
pub use inspection::Inspection;
pub use ledger::{
    Billed, BlockId, CacheBreak, Carried, Ledger, MeasureUse, SMALLEST_MISS, Spending, Stripped,
};
pub use quote::{Pricing, Quote};
pub use transcript::{Altered, Call, CallState, Item, Said, Transcript};
pub use verdicts::{Evidence, Verdict, Verdicts};
