//! Reading and writing files with care, for every module above.

mod atomic;
mod private;
mod typed;
mod written_path;

pub use atomic::{is_draft, is_own_write, lock_if_abandoned, remove_abandoned, replace_file};
pub use private::{Lines, create_private_folder};
pub use typed::{read_bytes, read_text};
pub use written_path::absolute;
