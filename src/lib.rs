//! The inside of the `tiller` program. Nothing here is an API: it changes without notice.
#![doc(hidden)]
#![forbid(unsafe_code)]

mod ab;
mod accounting;
mod acp;
mod agent;
mod catalog;
mod cli;
mod context;
mod disk;
mod git;
mod headless;
mod message;
mod permission;
mod programs;
mod prompt;
mod provider;
mod readers;
mod repair;
mod report;
mod secrets;
mod session;
mod settings;
mod signals;
mod steering;
mod supplied;
mod text;
mod tools;
mod transcript;
mod tui;
mod workspace;

pub fn main() -> std::process::ExitCode {
    // First, since a supervisor confines itself while it has only one thread.
    workspace::serve_if_supervisor();
    workspace::tunnel_if_asked();
    cli::main()
}

/// What the fuzzers and the property tests reach directly.
pub mod internals {
    pub use crate::accounting::{Ledger, Pricing};
    pub use crate::context::{Context, SetupInputs};
    pub use crate::message::{Effort, Image, ModelRef, Part, ToolCall};
    pub use crate::permission::{Access, Rights, Script, Verdict};
    pub use crate::prompt::expand;
    pub use crate::provider::{Assembler, Attempt, Client, Delta, FailureKind, UserProxy};
    pub mod readers {
        pub use crate::readers::*;
    }
    pub use crate::repair::{TextCalls, may_be_meant, repair_reply};
    pub use crate::report::{StatusInput, status_line};
    pub use crate::secrets::Secrets;
    pub use crate::session::{
        Bill, Body, Cause, Change, Entry, EntryId, Log, Notice, Purpose, Reply, Rewrite, Stop, ToolResult,
        UserMessage,
    };
    pub use crate::settings::{Api, Layers, Places, Settings, TABLE};
    pub use crate::supplied::{AgentType, survey};
    pub use crate::text::TextFile;
    pub use crate::tools::{
        Definitions, EditScope, FilePatch, Notebook, Revision, apply_hunks, builtin_tools, parse_patch,
        revise_by_cells,
    };
    pub use crate::transcript::Transcript;
    pub use crate::tui::page::{Line, Markdown, ProseKind, View, code_blocks};
    pub use crate::tui::ui::Ui;
    pub use crate::workspace::Located;
}
