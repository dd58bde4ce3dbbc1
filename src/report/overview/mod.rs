//! What every view of a bill opens with: one sentence, the split, and what to do.

mod advice;
mod headline;
mod rows;

pub use advice::{Advice, REPLAY_LIMIT, fan_out};
pub use headline::headline;
pub use rows::{SplitRow, group_label, remark, rest_label};
