//! Whether tiller's cost grows with a session or a repository. It drives the real program, on Linux.
//!
//! `cargo bench -- WORD` runs the parts whose name has the word. `cargo test --bench speed` runs
//! all of them at a fiftieth of the size, to check the benchmarks themselves.
#![allow(clippy::unwrap_used, reason = "a benchmark fails by panicking")]

#[allow(dead_code, unused_imports)]
#[path = "../support/mod.rs"]
mod support;

#[allow(dead_code)]
#[path = "../mcp/notes.rs"]
mod notes;

mod logs;
mod measure;
mod repository;
mod session;
mod streams;
mod undo;

/// Shrinks a size for a trial run.
type Scale = fn(usize) -> usize;
type Part = fn(Scale);

const PARTS: [(&str, Part); 7] = [
    ("session", session::long),
    ("context", session::full_context),
    ("scripts", session::script_calls),
    ("streams", streams::throughput),
    ("repository", repository::large),
    ("undo", undo::in_repository),
    ("logs", logs::of_another_agent),
];

fn main() {
    let (flags, words): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word.starts_with('-'));
    let scale: Scale =
        if flags.iter().any(|flag| flag == "--bench") { |size| size } else { |size| size / 50 };
    for (name, run) in PARTS {
        if words.is_empty() || words.iter().any(|word| name.contains(word)) {
            run(scale);
        }
    }
}
