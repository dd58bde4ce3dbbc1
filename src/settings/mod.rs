//! The settings table, its layers, and the files behind them.

mod file;
mod layers;
mod parse;
mod places;
mod table;
mod trust;
mod values;

pub use file::edit_file;
pub use layers::{Layer, Layers, SaveTo};
pub use parse::Assignment;
pub use places::Places;
pub use table::{Row, Settings, TABLE};
pub use trust::Claim;
pub use values::*;
