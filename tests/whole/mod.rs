//! Whole sessions: the real program is driven through any mix of what can happen, and after each act its
//! promises are checked. A new feature joins `acts.rs`; a new promise is a file beside `instructions.rs`.

mod acts;
mod bill;
mod cases;
mod instructions;
mod model;
mod quotes;
mod resume;
mod secrets;
mod turn;
mod undo;
mod user;
mod what_if;
mod world;

use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::thread;

use acts::Act;
use world::World;

/// Sessions mostly wait, so more than one runs on each core.
const AT_ONCE: usize = 6;

/// A failure prints the acts so far, as a case for `cases.rs`.
fn play(acts: &[Act]) {
    play_in(&mut World::start_with(&[], ""), acts, World::act);
}

fn play_in(world: &mut World, acts: &[Act], perform: fn(&mut World, &Act)) {
    for (number, act) in acts.iter().enumerate() {
        if let Err(panic) = panic::catch_unwind(AssertUnwindSafe(|| perform(world, act))) {
            let case = format!("{:?}", &acts[..=number]).replace("([", "(vec![");
            eprintln!(
                "The screen:\n{}\nThe acts up to the failure:\n    play(&{case});",
                world.screen.text()
            );
            panic::resume_unwind(panic);
        }
    }
}

/// `just sessions` runs many more.
#[test]
fn random_sessions_keep_every_promise() {
    for_each_seed(12, |seed| play(&acts::session(seed)));
}

fn for_each_seed(usual_count: u64, test: fn(u64)) {
    let number = |name, usual| std::env::var(name).map_or(usual, |value| value.parse().unwrap());
    let (first, count) = (number("TILLER_TEST_FIRST_SEED", 0), number("TILLER_TEST_SESSIONS", usual_count));
    let (seeds, failed) = (Mutex::new(first..first + count), Mutex::new(Vec::new()));
    let next = || seeds.lock().unwrap().next().filter(|_| failed.lock().unwrap().len() < 10);
    thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    let named = thread::Builder::new().name(format!("seed {seed}"));
                    if named.spawn(move || test(seed)).unwrap().join().is_err() {
                        failed.lock().unwrap().push(seed);
                    }
                    if (seed + 1) % 100 == 0 {
                        eprintln!("played seed {seed}");
                    }
                }
            });
        }
    });
    assert_eq!(*failed.lock().unwrap(), [0; 0], "these seeds broke a promise");
}
