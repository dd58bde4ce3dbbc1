//! Long styled text that can be scrolled, searched and copied. Only the rows in view are laid out.

mod diff;
mod highlight;
mod line;
mod markdown;
mod paint;
mod reader;
mod search;
mod selection;
mod table;
mod view;
mod wrap;

pub use diff::{Names, diff, diff_size};
pub use highlight::Highlighter;
pub use line::{Line, Mark, Role, Shape, code, plain};
pub use markdown::{Markdown, Voice, code_blocks};
pub use reader::{Click, Reader};
pub use view::{Source, View};
