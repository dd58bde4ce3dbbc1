//! Repairs a slip in a call where it has only one meaning. Whatever is left is refused by the tool's check.

mod call;
mod call_syntax;
mod json;
mod json_file;
mod names;
mod text_calls;
mod values;

pub use call::{TextCalls, is_cut_off, repair_call, repair_reply};
pub use text_calls::{bare_calls, may_be_meant};
