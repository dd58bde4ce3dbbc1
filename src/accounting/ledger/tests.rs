//! The ledger against a simulated provider.

use std::collections::HashMap;

use super::*;
use crate::accounting::BillPart;
use crate::accounting::simulation::{LIFETIME_S, RATES, Simulation, true_size};
use crate::session::{Bill, Cause, Change, Origin};

fn causes(ledger: &Ledger) -> Vec<&str> {
    ledger
        .requests()
        .iter()
        .map(|request| request.cache_break.as_ref().map_or("", |one| &one.cause))
        .collect()
}

fn random_session(seed: u64, hostile: bool) -> Simulation {
    let (mut rng, mut run) = (fastrand::Rng::with_seed(seed), Simulation::default());
    let mut results = vec![run.step(10)];
    for _ in 0..25 {
        let some = results[rng.usize(..results.len())];
        match rng.u8(..12) {
            0 => run.rewrite(Cause::Drop, Change::Stub(vec![some])),
            1 => run.rewrite(Cause::Drop, Change::Restore(vec![some])),
            2 => run.rewrite(Cause::Rewind, Change::Rewind(Some(some))),
            3 => run.rewrite(
                Cause::Compaction,
                Change::Compact { summary: "notes".into(), keep_from: Some(some), finished: Vec::new() },
            ),
            4 => run.pause(LIFETIME_S),
            _ => {}
        }
        let wild = [0, 1, 700, 90_000, u64::MAX / 4, u64::MAX][rng.usize(..6)];
        let alter = |bill: &mut Bill| bill.usage.input_tokens = if hostile { wild } else { 0 };
        results.push(run.step_billed(rng.usize(..400), alter));
    }
    run
}

#[test]
fn origins_and_blocks_add_up_to_the_bill_whatever_it_claims() {
    for seed in 0..30 {
        let Simulation { ledger, .. } = random_session(seed, seed % 2 == 0);
        for request in ledger.requests() {
            let billed = request.bill.usage.prompt_tokens();
            assert_eq!(request.origins.iter().map(|(_, tokens)| tokens).sum::<u64>(), billed);
            let recorded = request.origins.iter().filter(|(origin, _)| *origin != Origin::Unrecorded);
            let in_blocks: u64 = ledger.blocks_of(request).iter().map(|(_, tokens)| tokens).sum();
            assert_eq!(in_blocks, recorded.map(|(_, tokens)| tokens).sum::<u64>());
        }
        let split = ledger.split(&ledger.spending(), std::path::Path::new(""));
        let is_near = |a: f64, b: f64| (a - b).abs() <= b * 1e-9;
        assert!(is_near(split.shares.total().usd, ledger.known_cost_usd()), "seed {seed}");
        assert!(is_near(ledger.receipts()[0].shares.total().usd, ledger.known_cost_usd()));
        for (part, amount) in split.shares.parts().filter(|_| seed % 2 == 1) {
            assert!(is_near(split.groups(part).iter().map(|group| group.amount.usd).sum(), amount.usd));
        }
    }
}

#[test]
fn carrying_costs_equal_those_of_charging_each_block_in_each_request() {
    for seed in 0..30 {
        let Simulation { ledger, .. } = random_session(seed, false);
        let mut slowly = HashMap::<BlockId, (usize, f64)>::new();
        for request in ledger.requests() {
            let unrecorded = request.origins.iter().find(|(origin, _)| *origin == Origin::Unrecorded);
            let mut cached =
                request.bill.usage.cache_read_input_tokens.saturating_sub(unrecorded.map_or(0, |one| one.1));
            for (block, tokens) in ledger.blocks_of(request) {
                let read = cached.min(tokens);
                cached -= read;
                let (requests, usd) = slowly.entry(block).or_default();
                *requests += 1;
                *usd += (read as f64 * RATES.cache_read + (tokens - read) as f64 * RATES.cache_write) / 1e6;
            }
        }
        let spending = ledger.spending();
        for (block, (requests, usd)) in slowly {
            assert_eq!(spending.block(block).requests, requests);
            // Rounding can move a token of each request from one block to the next.
            assert!(
                (spending.block(block).usd - usd).abs() <= requests as f64 * 2.0 * RATES.cache_write / 1e6
            );
        }
        let sum = spending.origins.iter().map(|(_, carried)| carried.usd).sum::<f64>() + spending.output_usd;
        assert!((sum - ledger.known_cost_usd()).abs() < 5.0 * RATES.cache_write / 1e6, "seed {seed}");
    }
}

#[test]
fn a_block_is_measured_by_the_growth_and_keeps_its_size() {
    let mut run = Simulation::default();
    let big = run.step(4000);
    let size = |run: &Simulation| {
        let blocks = run.ledger.blocks_of(run.last()).into_iter();
        let mut blocks = blocks.map(|(block, tokens)| (run.ledger.tag(block).clone(), tokens));
        blocks.find(|(tag, _)| tag.source == Some((big, 0))).unwrap()
    };
    run.step(10);
    let (tag, measured) = size(&run);
    assert!(measured.abs_diff(true_size(&tag)) < 20, "{measured}");
    run.step(900);
    run.step(10);
    assert_eq!(size(&run).1, measured);
    let split = run.ledger.split(&run.ledger.spending(), std::path::Path::new(""));
    let dearest = split.groups(BillPart::ToolResults)[0].blocks[0];
    assert_eq!(run.ledger.label(run.ledger.tag(dearest)), "read file1.txt");
}

#[test]
fn input_that_no_block_explains_is_not_blamed_on_one() {
    let mut run = Simulation::default();
    for _ in 0..2 {
        run.step_billed(100, |bill| bill.usage.input_tokens = 20_000);
        assert_eq!(run.last().origins.last(), Some(&(Origin::Unrecorded, 20_000)));
    }
}

#[test]
fn each_break_has_its_cause_and_its_price() {
    let mut run = Simulation::default();
    let miss =
        |bill: &mut Bill| bill.usage.input_tokens = std::mem::take(&mut bill.usage.cache_read_input_tokens);
    run.step(10);
    let big = run.step_billed(3000, miss);
    run.step(10);
    run.pause(LIFETIME_S);
    let before = run.last().bill.usage.prompt_tokens();
    run.step(10);
    let expired = run.last().cache_break.clone().unwrap();
    assert_eq!((expired.lost_tokens, expired.first_changed), (before, None));
    assert!((expired.cost_usd.unwrap() - before as f64 * 4.6e-6).abs() < 1e-12);
    run.step_billed(10, miss);
    run.step_billed(10, |bill| {
        miss(bill);
        bill.cache_reported = false;
    });
    run.rewrite(Cause::Drop, Change::Stub(vec![big]));
    run.step(10);
    assert_eq!(causes(&run.ledger), ["", "", "", "expired", "unknown", "", "drop"]);
    let changed = run.last().cache_break.as_ref().unwrap().first_changed.unwrap();
    assert_eq!(run.ledger.label(run.ledger.tag(changed)), "read file2.txt");
}

#[test]
fn a_request_whose_base_was_lost_still_counts() {
    let mut run = Simulation::default();
    for _ in 0..3 {
        run.step(10);
    }
    let lost = run.ledger.requests()[1].id;
    run.log.entries.retain(|entry| entry.id != lost);
    let ledger = Ledger::of(&run.log.entries);
    assert_eq!((ledger.usage(), ledger.cost_usd()), (run.ledger.usage(), run.ledger.cost_usd()));
    assert_eq!(ledger.requests()[2].origins, [(Origin::Unrecorded, run.last().bill.usage.prompt_tokens())]);
}

#[test]
fn one_request_without_a_price_makes_the_cost_unknown() {
    let mut run = Simulation::default();
    run.step(10);
    let known = run.ledger.known_cost_usd();
    run.step_billed(10, |bill| bill.rates = None);
    assert_eq!((run.ledger.cost_usd(), run.ledger.known_cost_usd()), (None, known));
}
