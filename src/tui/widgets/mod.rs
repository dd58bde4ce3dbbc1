//! Pieces that several panes draw with. All of them cope with an area of any size.

mod areas;
mod charts;
mod frame;
mod input;
mod list;
mod menu;
mod rows;
mod table;
mod text_buffer;
mod wrapping;

pub use areas::{padded, take_bottom, take_top};
pub use charts::{Columns, Ink, figure, fitting, ruled, stacked_bar};
pub use frame::{Hint, centered, frame, frame_titled, hint_line, hint_rows, tabs};
pub use input::Input;
pub use list::List;
pub use menu::Menu;
pub use rows::{clip, put, spread};
pub use table::{Column, heading, put_prose, table_row};
pub use text_buffer::TextBuffer;
pub use wrapping::{Wrap, columns, glyphs, wrap, wrap_glyphs, wrap_words};
