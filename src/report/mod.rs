//! Pure folds over a log's entries, which the screens and the printed reports show.

mod ledger;

pub use ledger::{
    Billed, BlockId, CacheBreak, Carried, Ledger, MeasureUse, SMALLEST_MISS, Spending, Stripped,
};
