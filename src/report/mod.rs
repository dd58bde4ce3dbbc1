//! Reports to print or save: the inspection of a session, the usage of many, the list of sessions,
//! and the verdicts of experiments.

mod bar_chart;
mod columns;
mod hand_over;
mod inspection;
mod limits;
mod listing;
pub mod markup;
mod overview;
mod paper;
mod scale;
mod status;
mod trajectory;
mod usage;
mod verdicts;

pub use columns::{Cell, context_of, cost_of, stretches, texture};
pub use inspection::Inspection;
pub use listing::Listing;
pub use overview::{
    Advice, Phrasebook, REPLAY_LIMIT, Whose, fan_out, group_label, headline, remark, rest_label,
};
pub use paper::{Paper, chart_title};
pub use scale::{Scale, Unit, bar, share_out};
pub use status::{Figures, StatusInput, Summaries, status_line};
pub use trajectory::Trajectory;
pub use usage::{Analysis, Grouping, Progress, Since, UsageReport};
pub use verdicts::{Evidence, Verdict, Verdicts};
