//! The full screen. Each pane owns its state, update and view; overlays are a stack; effects are an enum.

pub mod approval;
pub mod calls;
pub mod effect;
pub mod help;
pub mod inspector;
pub mod keys;
pub mod meter;
pub mod overlay;
pub mod page;
pub mod pager;
pub mod pane;
pub mod session_view;
pub mod settings_screen;
pub mod slash;
pub mod theme;
pub mod transcript;
pub mod ui;
pub mod widgets;
