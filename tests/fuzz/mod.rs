//! Seeded mutation fuzzing of tiller's own parsers. Each target gets a few hundred inputs, or with
//! `TILLER_FUZZ_SECONDS`, fresh ones for that long.

mod logs;
mod markdown;
mod mutate;
mod permissions;
mod streams;

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs};

use fastrand::Rng;

struct Target<'a> {
    name: &'a str,
    /// Valid inputs to start from.
    samples: Vec<String>,
    /// Pieces that mean something to the parser.
    words: &'a [&'a str],
    /// Inputs that once failed.
    findings: &'a [&'a str],
}

impl Target<'_> {
    /// `check` panics on a fault.
    fn fuzz(&self, check: impl Fn(&[u8])) {
        self.samples
            .iter()
            .map(String::as_str)
            .chain(self.findings.iter().copied())
            .for_each(|known| check(known.as_bytes()));
        let span =
            env::var("TILLER_FUZZ_SECONDS").ok().map(|seconds| Duration::from_secs(seconds.parse().unwrap()));
        let mut rng = if span.is_some() { Rng::new() } else { Rng::with_seed(1) };
        let fails = |input: &[u8]| panic::catch_unwind(AssertUnwindSafe(|| check(input))).is_err();
        let latest = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fuzz-{}", self.name));
        let (started, mut count) = (Instant::now(), 0);
        while span.map_or(count < 300, |span| started.elapsed() < span) {
            let input = mutate::mutant(&mut rng, &self.samples, self.words);
            if span.is_some() {
                // A hang or a stack overflow cannot be caught, but leaves its input here.
                fs::write(&latest, &input).unwrap();
            }
            if fails(&input) {
                let small = shrink(input, fails);
                fs::write(&latest, &small).unwrap();
                panic!("{} fails on {}: {:?}", self.name, latest.display(), String::from_utf8_lossy(&small));
            }
            count += 1;
        }
        println!("{}: {count} inputs", self.name);
    }
}

/// Removes ever smaller pieces, for as long as the input still fails.
fn shrink(mut input: Vec<u8>, fails: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let mut size = input.len();
    while size > 0 {
        let mut at = 0;
        while at < input.len() {
            let shorter = [&input[..at], &input[(at + size).min(input.len())..]].concat();
            if fails(&shorter) {
                input = shorter;
            } else {
                at += size;
            }
        }
        size /= 2;
    }
    input
}

#[test]
fn a_planted_fault_is_found_and_shrunk() {
    let target =
        Target { name: "planted", samples: vec!["one two three".into()], words: &["#"], findings: &[] };
    let report = panic::catch_unwind(|| target.fuzz(|input| assert!(!input.contains(&b'#')))).unwrap_err();
    assert!(report.downcast_ref::<String>().unwrap().ends_with(": \"#\""));
}
