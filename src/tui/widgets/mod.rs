//! Pieces that several panes draw with. All of them cope with an area of any size.

mod frame;
mod input;
mod list;
mod rows;
mod text_buffer;

pub use frame::{Hint, centered, frame, hint_line};
pub use input::Input;
pub use list::List;
pub use rows::{clip, put, spread, wrap_words};
pub use text_buffer::TextBuffer;
