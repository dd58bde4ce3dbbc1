//! The full screen. Each pane owns its state, update and view; overlays are a stack; effects are an enum.

mod app;
pub mod approval;
mod browse;
pub mod calls;
mod clipboard;
mod console;
mod custom;
mod demo;
mod editor;
pub mod effect;
mod feed;
pub mod help;
pub mod inspector;
pub mod keys;
pub mod meter;
pub mod overlay;
pub mod page;
pub mod pager;
pub mod pane;
mod pickers;
mod run;
pub mod servers;
mod session_view;
pub mod settings_screen;
mod setup;
pub mod slash;
mod start;
mod status;
pub mod theme;
pub mod transcript;
pub mod ui;
pub mod widgets;

pub use browse::browse;
pub use start::{Options, check, demo, run};
