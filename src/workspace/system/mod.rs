//! All that differs between operating systems. Nothing outside this folder is compiled for only one of them.

mod interface;
#[cfg(target_os = "linux")]
mod linux;
// Compiled on Linux too, where it would otherwise go unchecked.
#[cfg_attr(target_os = "linux", allow(dead_code))]
mod macos;

pub use interface::{FolderWatch, Scratch, System};
#[cfg(target_os = "linux")]
pub use linux::Linux as Host;
#[cfg(not(target_os = "linux"))]
pub use macos::MacOs as Host;
