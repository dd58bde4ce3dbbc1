//! The built-in tools, one to a file.

mod agent;
mod apply_patch;
mod bash;
mod documents;
mod edit;
mod fetch;
mod glob;
mod grep;
mod html;
mod indentation;
mod line_index;
mod missing;
mod nearest_text;
mod outline;
mod patch_hunks;
mod patch_places;
mod patch_syntax;
mod read;
mod search;
mod write;

pub use agent::agent_spec;
pub use documents::{Notebook, is_notebook, is_pdf, print_pdf_pages, revise_by_cells};
pub use patch_hunks::apply_hunks;
pub use patch_syntax::{FilePatch, parse_patch};
pub use read::attach;

use super::tool::Tool;

/// In the order in which the model is given them.
pub fn builtin_tools() -> Vec<Tool> {
    vec![
        read::tool(),
        write::tool(),
        edit::tool(),
        apply_patch::tool(),
        grep::tool(),
        glob::tool(),
        bash::tool(),
        fetch::tool(),
        agent::tool(),
    ]
}
