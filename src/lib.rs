//! The inside of the `tiller` program. Nothing here is an API: it changes without notice.
#![doc(hidden)]

pub mod text;

pub mod message;

pub mod settings;

pub mod session;

pub mod steering;

pub mod context;

pub mod report;

pub mod provider;

pub mod workspace;

pub mod permission;

pub mod tools;

pub mod agent;

pub mod tui;

pub mod headless;

pub mod ab;

pub mod cli;
