//! Fuzzing of tiller's own parsers with bolero, which generates edits to valid samples. `cargo test` gives
//! each target the same few hundred inputs. With `BOLERO_RANDOM_TEST_TIME_MS`, as `just fuzz` sets it,
//! each gets fresh ones for that long, and a failing input is shrunk.

mod agent_types;
mod borrowed;
mod calls;
mod definitions;
mod edits;
mod env_files;
mod logs;
mod markdown;
mod notebooks;
mod permissions;
mod status_line;
mod streams;

use std::panic::{self, AssertUnwindSafe};
use std::{env, fmt};

use bolero::generator::bolero_generator::driver::{ByteSliceDriver, Options};
use bolero::{ValueGenerator, produce};

use edits::{Edit, pick};

const SEEDED_INPUTS: usize = 300;

struct Target<'a> {
    name: &'a str,
    /// Valid inputs to start from.
    samples: Vec<String>,
    /// Pieces that mean something to the parser.
    words: &'a [&'a str],
    /// Inputs that once failed.
    findings: &'a [&'a str],
}

/// Prints as text in a report.
struct Input(Vec<u8>);

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "b\"{}\"", self.0.escape_ascii())
    }
}

impl Target<'_> {
    /// `check` panics on a fault.
    fn fuzz(&self, check: impl Fn(&[u8])) {
        for known in self.samples.iter().map(String::as_str).chain(self.findings.iter().copied()) {
            check(known.as_bytes());
        }
        let check = AssertUnwindSafe(check);
        if env::var_os("BOLERO_RANDOM_TEST_TIME_MS").is_some() {
            bolero::check!(name = self.name)
                .with_generator(self.inputs())
                .for_each(move |input| (*check)(&input.0));
            return;
        }
        // Bolero's own runner seeds itself from the system, and a test must not fail by chance.
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..SEEDED_INPUTS {
            let choices: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(256).collect();
            let input =
                self.inputs().generate(&mut ByteSliceDriver::new(&choices, &Options::default())).unwrap();
            let passed = panic::catch_unwind(AssertUnwindSafe(|| check.0(&input.0))).is_ok();
            assert!(passed, "{} fails on {input:?}", self.name);
        }
    }

    fn inputs(&self) -> impl ValueGenerator<Output = Input> {
        let edits = produce::<Vec<Edit>>().with().len(1..8usize);
        (produce::<u8>(), edits).map_gen(|(sample, edits)| {
            let sample = pick(&self.samples, sample).clone().into_bytes();
            Input(edits.iter().fold(sample, |input, edit| edit.apply(&input, &self.samples, self.words)))
        })
    }
}

#[test]
fn a_planted_fault_is_found() {
    let target =
        Target { name: "planted", samples: vec!["one two three".into()], words: &["#"], findings: &[] };
    let has_no_fault = |input: &[u8]| assert!(!input.windows(2).any(|pair| pair == b"##"));
    assert!(panic::catch_unwind(|| target.fuzz(has_no_fault)).is_err());
}
