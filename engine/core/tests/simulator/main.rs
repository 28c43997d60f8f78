//! Runs the real core against a model cloud, through random edits and faults. One seed is one case.
//!
//! `PURLIN_SEEDS=17` runs one seed, and `PURLIN_SEEDS=0..100000` a range.
//!
//! One seed makes one case: up to five blocks, and two to six rounds of edits, each with a plan and
//! an apply.
//!
//! | Part | Drawn from |
//! |---|---|
//! | Types | With or without `read`, `diff` and `precreate`; delete-first; named by an input; creates that cannot be repeated; natural keys; stateless; local and live variants. A quarter have the traits of a Terraform type |
//! | Graphs | References into inputs, replace triggers, bindings, `depends_on` and `count`; cycles; `count` and `for_each` |
//! | Edits | Updates, replacements, removals, renames with and without `moved`, reused addresses, `retain`, `create_before_destroy` |
//! | Other people | Foreign objects under a declared name; objects changed or deleted by hand |
//! | Governance | `on_gone` and `on_orphan` set to ask; a rule that denies or holds, installed before or after the plan; an approver who signs, rejects, stays silent, signs too early or signs another plan; another run, or a change by hand, between a plan and its apply |
//! | Flags | `-destroy`, `-repair`, `-refresh=false`, `-force`, `-adopt`, `-dev`, `-target`, `-exclude`, `-replace`, `-parallelism=1` |
//! | Faults | Errors before and after the effect, partial results, lost replies, hangs, deletes in progress, store failures, Ctrl-C, and a crash before or after any call or store write |
//!
//! Then the faults stop. The simulator applies until nothing is left to do, answering each question
//! truthfully from the model cloud and doing what a deserved refusal advises, and ends with a
//! destroy. A quarter of the cases go straight to the destroy.
//!
//! At every call and write (`audit/`):
//!
//! - The row durably records a changing call, with its inputs and idempotency key, before the call
//!   is made. A result is durable before another resource uses it. No two changes share a key.
//! - The plan allowed the call, and the selection allowed the plan.
//! - No call is one that a rule denies, or holds without a valid signature. None comes from a stale
//!   plan, and none deletes an orphan that awaits an answer.
//! - No foreign object is written, deleted or stored without `-adopt`. No live or retained object
//!   is deleted.
//! - The cloud refuses to delete an object that another still uses, and that refusal is a failure.
//!   The exceptions are where the engine promises no order: loops of dependencies, retained users,
//!   users that only update under a delete-first replacement, and an object that changed address
//!   without `moved`.
//! - The last record of an existing object goes only if the object is retained, or if its create
//!   returned an error, it cannot be looked up, and the `manual_cleanup` warning was given first.
//!
//! Once the faults have stopped (`settled.rs`):
//!
//! - Twelve applies are enough, and the next plan is empty.
//! - Each object has the inputs and bindings that the simulator works out for itself, and, if its
//!   type has marks, that of its address.
//! - Nothing else exists but foreign objects and those let go as above. Destroy leaves only those.
//!
//! The batch also counts what it exercised, such as crashes, cycles, questions and replacements,
//! and fails if any count is zero.
//!
//! It assumes two things of providers: a create that cannot be repeated reports what it made when
//! it fails, and a call has no effect after its reply is lost. It runs one stack, one run at a
//! time, with no tasks or data sources. The scenarios cover those.
//!
//! Any change to `generate.rs` changes what each seed means.

#[path = "../support/mod.rs"]
mod support;

mod audit;
mod case;
mod coverage;
mod director;
mod generate;
mod oversight;
mod settled;
mod shrink;
mod simulation;
mod stack;

use std::ops::Range;

use coverage::Coverage;
use simulation::{Report, simulate};

const QUICK_BATCH: Range<u64> = 0..400;
/// Beyond the quick batch, each of these has met a rare case that no other test has.
const RARE_SEEDS: [u64; 4] = [17_979, 85_059, 97_831, 99_272];
const MOST_FAILURES: usize = 20;

fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var("PURLIN_SEEDS").ok()?;
    let number = |text: &str| text.parse().expect("PURLIN_SEEDS is SEED or FROM..TO");
    let seeds = match text.split_once("..") {
        Some((from, to)) => number(from)..number(to),
        None => number(&text)..number(&text) + 1,
    };
    assert!(!seeds.is_empty(), "PURLIN_SEEDS holds no seed");
    Some(seeds)
}

#[test]
fn every_seed_is_safe_and_converges() {
    let seeds = chosen_seeds().unwrap_or(QUICK_BATCH);
    let mut coverage = Coverage::default();
    let failures = seeds.clone().filter_map(|seed| {
        let result = simulate(&generate::case(seed), false).result;
        let violation = result.map(|seen| coverage.merge(seen)).err()?;
        Some((seed, violation))
    });
    let failures: Vec<_> = failures.take(MOST_FAILURES).collect();
    if let Some((seed, violation)) = failures.first() {
        let case = shrink::shrink(generate::case(*seed), violation.rule);
        let Report { result, story } = simulate(&case, true);
        let ending = result.expect_err("a case always ends the same way");
        println!("Seed {seed}, shrunken:\n{story}{ending}\n");
        (failures.iter()).for_each(|(seed, violation)| println!("seed {seed} {violation}"));
        panic!("seed {seed} failed. Run it alone with PURLIN_SEEDS={seed}");
    }
    println!("seeds {seeds:?} passed, and exercised:\n{coverage}");
    if seeds.end - seeds.start >= QUICK_BATCH.end {
        assert_eq!(coverage.missing(), [], "the batch never exercised these");
    }
}

#[test]
fn a_seed_always_tells_the_same_story() {
    for seed in 0..10 {
        let story = || simulate(&generate::case(seed), true).story;
        assert_eq!(story(), story());
    }
}

#[test]
fn rare_cases_are_safe_and_converge() {
    for seed in RARE_SEEDS {
        let violation = simulate(&generate::case(seed), false).result.err();
        assert_eq!(
            violation.map(|broken| broken.to_string()),
            None,
            "seed {seed}"
        );
    }
}
