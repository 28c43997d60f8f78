//! Times whole commands of Purlin and its peers on the same generated configurations.
//!
//! ```sh
//! cargo bench --bench compare -- --size 1000 --repeats 5
//! ```

mod report;
mod shape;
#[path = "../../tests/support/mod.rs"]
mod support;
mod tool;
mod trial;

use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::Parser;

use report::Samples;
use shape::Shape;
use tool::{Peer, Tool};
use trial::{Trial, Work};

/// Times Purlin beside its peers, from a cold start, and prints medians and ratios.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench compare --")]
struct Options {
    /// Resources in each configuration
    #[arg(long, default_value = "1000")]
    size: NonZeroUsize,
    /// Times that each command is run
    #[arg(long, default_value = "3")]
    repeats: NonZeroUsize,
    #[arg(long, value_delimiter = ',', default_value = "tree,wide")]
    shapes: Vec<Shape>,
    /// Each must be on PATH
    #[arg(long, value_delimiter = ',', default_value = "tofu")]
    peers: Vec<Peer>,
    /// Passed by `cargo bench`, and not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    if !std::env::args().any(|argument| argument == "--bench") {
        eprintln!("This benchmark holds no tests. Run it with `cargo bench --bench compare`.");
        return ExitCode::SUCCESS;
    }
    match compare(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn compare(options: &Options) -> Result<(), String> {
    let mut tools = vec![Tool::purlin()];
    for &peer in &options.peers {
        tools.push(Tool::find(peer)?);
    }
    let mut rows = Vec::new();
    for &shape in &options.shapes {
        rows.extend(measure(shape, &tools, options)?);
    }
    for tool in &tools {
        println!("{}", trial::version(tool)?);
    }
    report::print_conditions(options.size.get(), options.repeats.get());
    report::print_table(&tools, &rows);
    Ok(())
}

/// The tools take turns, and a different one leads each repeat, so that a change in the machine's
/// speed falls on all of them.
fn measure(shape: Shape, tools: &[Tool], options: &Options) -> Result<Vec<Samples>, String> {
    let mut rows = Work::ALL.map(|work| Samples::new(shape, work, tools.len()));
    for repeat in 0..options.repeats.get() {
        let trials = tools
            .iter()
            .map(|tool| Trial::prepare(tool, shape, options.size.get()))
            .collect::<Result<Vec<_>, _>>()?;
        for row in &mut rows {
            for turn in 0..tools.len() {
                let index = (repeat + turn) % tools.len();
                let time = trials[index].time(row.work)?;
                eprintln!("{}, {}: {time:.3?}", row.label(), tools[index].name);
                row.times[index].push(time);
            }
        }
    }
    Ok(rows.into())
}
