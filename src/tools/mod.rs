//! The tools, and the pipeline that every call goes through.

mod action;
mod approvals;
mod arguments;
mod builtin;
mod hooks;
mod host_gate;
mod mcp;
mod panics;
mod pipeline;
mod report;
mod scripts;
mod seen;
mod shared;
mod shell;
#[cfg(test)]
mod tests;
mod tool;
mod toolbox;
mod undo;

pub use action::{EditScope, Revision};
pub use builtin::{
    FilePatch, Notebook, agent_spec, apply_hunks, attach, builtin_tools, parse_patch, print_pdf_pages,
    revise_by_cells,
};
pub use mcp::{Login, PromptCommand, ScriptRequest, ServerState, ServerStatus, send_to_agent, sign_out};
pub use panics::panic_is_contained;
pub use report::{Answer, Delegation, Job, Question, QuestionId, Report, Reporter, Subject};
pub use seen::SeenFiles;
pub use shared::Shared;
pub use shell::{Definitions, EndedBy};
pub use toolbox::{Batch, Toolbox};

pub use hooks::{Occasion, Ruling, SessionSource};
pub use shared::SessionFiles;
