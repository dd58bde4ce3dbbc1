//! What the picker offers, one file for each kind of choice.

mod cap;
mod changes;
mod efforts;
mod job_output;
mod jobs;
mod models;
mod permissions;
mod prompts;
mod rewind;
mod sessions;
mod themes;
mod trust;
mod undo;

pub use cap::{CapOffer, ask_about_price};
pub use changes::show_changes;
pub use efforts::{pick_effort, use_effort};
pub use jobs::{leave_for, pick_job};
pub use models::{model_facts, pick_model, switch_model};
pub use permissions::{add_folder, add_rule, set_mode, show_permissions};
pub use prompts::pick_prompt;
pub use rewind::pick_rewind;
pub use sessions::{fork_session, pick_session, rename_session, resume_session};
pub use themes::{pick_theme, use_theme};
pub use trust::show_claims;
pub use undo::offer_undo;

use super::ui::Ui;

/// How long ago, to the nearest unit that matters.
pub fn age(ui: &Ui, then: jiff::Timestamp) -> String {
    match ui.since(then).as_secs() / 60 {
        0 => "just now".to_owned(),
        minutes @ 1..60 => format!("{minutes}m ago"),
        minutes @ 60..1440 => format!("{}h ago", minutes / 60),
        minutes => format!("{}d ago", minutes / 1440),
    }
}
