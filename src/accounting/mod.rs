//! What a session cost and what a change would cost. Pure folds over a log's entries.

mod ledger;
mod placement;
mod pricing;
mod quote;
mod rates;
mod seam;
mod shares;
#[cfg(test)]
pub mod simulation;
mod split;
mod subagents;
mod totals;
mod what_if;
mod wording;

pub use ledger::{Billed, BlockId, CacheBreak, Carried, Ledger, MeasureUse, Receipt, Spending, Stripped};
pub use placement::Placement;
pub use pricing::{Pricing, RequestPrice};
pub use quote::Quote;
pub use shares::{Amount, BillPart, Shares};
pub use split::{Group, Split, Subject, Work};
pub use subagents::SubagentUse;
pub use totals::Totals;
pub use what_if::{ALLOWANCE, Replayer, Saving};
