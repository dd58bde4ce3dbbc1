//! Reports to print or save: the inspection of a session, the usage of many, the list of sessions,
//! and the verdicts of experiments.

mod bar_chart;
mod inspection;
mod listing;
mod markup;
mod trajectory;
mod usage;
mod verdicts;

pub use inspection::Inspection;
pub use listing::Listing;
pub use trajectory::Trajectory;
pub use usage::{Analysis, Grouping, Logs, Progress, Since, UsageReport};
pub use verdicts::{Evidence, Verdict, Verdicts};
