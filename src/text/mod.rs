//! Small pure functions on text that every layer needs.

mod diff;
mod escapes;
mod failure;
mod format;
mod front_matter;
mod glob;
mod table;
mod text_file;
mod tokens;

pub use diff::{line_diff, unified_diff};
pub use escapes::{strip_escapes, visible};
pub use failure::failure_lines;
pub use format::{
    compact_count, count, counted, dollars, duration, for_shell, money, nearest, one_line, percent, shorten,
    some_of, with_unix_line_ends,
};
pub use front_matter::{front_matter, list_items};
pub use glob::check_glob;
pub use table::{Table, escape_markdown};
pub use text_file::TextFile;
pub use tokens::{estimate_tokens, head_and_tail, without_middle};
