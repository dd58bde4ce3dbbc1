//! Replays of simulated sessions, against figures worked out by hand.

use super::Replayer;
use crate::accounting::Ledger;
use crate::accounting::simulation::{LIFETIME_S, RATES, Simulation};
use crate::session::{Body, Purpose, UserMessage};
use crate::settings::{CompactAt, Settings};

/// Two turns on a model whose cache has a known lifetime, with this pause between them.
fn paused_session(seconds: i64) -> Simulation {
    let mut run = Simulation::default();
    let priced = "model = 'anthropic/simulated'
        models.'anthropic/simulated'.price = { input = 4.0, output = 20.0, cache_read = 0.4, cache_write = 5.0 }";
    run.settings = toml::from_str(priced).unwrap();
    run.rewrite(crate::session::Cause::Model, crate::session::Change::Setup(run.setup().into()));
    run.step(20_000);
    run.step(10);
    run.pause(seconds);
    run.push(Body::User(UserMessage::new("go on")));
    run.step(10);
    run
}

fn replay(run: &Simulation, key: &str, change: impl FnOnce(&mut Settings)) -> Ledger {
    let mut settings = run.settings.clone();
    change(&mut settings);
    Replayer::new(&run.log, &run.ledger).replay(&settings, &[key])
}

fn count(ledger: &Ledger, purpose: Purpose) -> usize {
    ledger.requests().iter().filter(|request| request.purpose == purpose).count()
}

#[test]
fn the_long_cache_costs_more_to_write_and_outlasts_a_pause() {
    let run = paused_session(LIFETIME_S * 5);
    let long = replay(&run, "long_cache", |settings| settings.long_cache = true);
    let (written, read) = (run.last().bill.usage.prompt_tokens(), long.usage().cache_read_input_tokens);
    assert_eq!(long.usage().cache_creation_input_tokens, written);
    let expected = written as f64 * 2.0 * RATES.input + read as f64 * RATES.cache_read + 60.0 * RATES.output;
    assert!((long.known_cost_usd() - expected / 1e6).abs() < 1e-9);
}

#[test]
fn a_compaction_pays_for_its_summary_and_for_reading_again() {
    let mut run = Simulation::default();
    for _ in 0..60 {
        run.step(3000);
    }
    let early = replay(&run, "compact_at", |_| {});
    let at = early.requests().iter().position(|request| request.purpose == Purpose::Compaction).unwrap();
    let [summary, next] = [at, at + 1].map(|at| early.requests()[at].bill.usage);
    assert_eq!(summary.output_tokens, 2000);
    assert!(summary.cache_read_input_tokens > summary.prompt_tokens() * 9 / 10);
    assert!(next.fresh_tokens() > 12_000 + 2000 + 20_000 && next.prompt_tokens() < 50_000, "{next:?}");

    let late = replay(&run, "compact_at", |settings| settings.compact_at = CompactAt::Window);
    assert_eq!((late.usage(), count(&late, Purpose::Compaction)), (run.ledger.usage(), 0));
    run.settings.compact_at = CompactAt::Window;
    let savings = Replayer::new(&run.log, &run.ledger).savings(&run.settings);
    let saving = savings.iter().find(|saving| saving.setting == "compact_at").unwrap();
    assert_eq!(saving.saved_usd, run.ledger.known_cost_usd() - early.known_cost_usd());
    assert!((saving.by_request.iter().sum::<f64>() - early.known_cost_usd()).abs() < 1e-9);
}
