//! What a run cannot go below, however little its planning and applying cost.

use std::io::Write;
use std::time::Instant;

use crate::meter::Cost;
use crate::race::{self, Samples};
use crate::report::{self, count, time};
use crate::shape::{Kind, PROOF, Shape};
use crate::tool::Tool;
use crate::trial::Work::{Create, EmptyPlan};
use crate::trial::{FOLDER, Trial};
use crate::versus::SHORT_REPEATS;
use crate::{Options, Result};

pub fn measure(options: &Options) -> Result<()> {
    println!("\n### The floor\n");
    report::header(&["`tree`", "`output`", "`validate`", "`state list`", "`plan`"]);
    let times = options.repeats.get() * SHORT_REPEATS;
    for size in [1000, 10_000].map(|size| options.size(size)) {
        let stack = Shape::Tree.of(Kind::Data, size);
        let trial = [Trial::of(Tool::Purlin, stack)?];
        trial[0].perform(stack, Create)?;
        let first = stack.first_address();
        let mut cells = vec![count(size)];
        for (arguments, expected) in [
            (&["output"][..], PROOF),
            (&["validate"], "valid"),
            (&["state", "list"], &first),
        ] {
            let command = |trial: &Trial| trial.time(arguments, expected);
            cells.push(time(race::repeat(times, &trial, command)?[0]));
        }
        let plan = |trial: &Trial| trial.perform(stack, EmptyPlan);
        cells.push(time(race::repeat(times, &trial, plan)?[0]));
        report::line(&cells);
    }
    let syncs = 2 * options.size(1000);
    let costs = (0..options.repeats.get()).map(|_| sync(syncs));
    let cost = Samples(costs.collect::<Result<_>>()?).median();
    println!(
        "\nAppending a row's bytes to a file and syncing it, {} times: {}.",
        count(syncs),
        time(cost)
    );
    Ok(())
}

fn sync(times: usize) -> Result<Cost> {
    let mut log = tempfile::tempfile_in(FOLDER)?;
    let start = Instant::now();
    for _ in 0..times {
        log.write_all(&[1; 600])?;
        log.sync_data()?;
    }
    Ok(Cost {
        seconds: start.elapsed().as_secs_f64(),
        bytes: 0,
        cut_off: false,
    })
}
