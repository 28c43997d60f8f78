//! Many clients apply to one shared engine while it is killed again and again.
//!
//! ```sh
//! cargo bench --bench load -- --clients 4 --stages 8 --seconds 30 --kills 2
//! ```
//!
//! Clients run the real `purlin apply` over TLS on loopback, each on its own stages. Every apply
//! updates or replaces each `exec_resource` of its stage, whose objects are files. The engine is
//! killed with `SIGKILL` at even intervals. It prints throughput, latency and memory, and exits
//! with an error if a check fails:
//!
//! | Check | How |
//! |---|---|
//! | No acknowledged write is lost | After each kill, and before a stage's next apply, its rows and output are no older than the last apply that succeeded. At the end, history has every such run |
//! | No run is left hanging | At the end, every run is listed as `succeeded` or `interrupted` |
//! | No object is duplicated | After a last apply, the files that exist are exactly those in the state |
//! | Only kills cause errors | A command may fail only if a kill overlapped it |
//! | Memory is flat | The engine's peak in the last third of the time is within `--max-growth` (128 MiB) of that in the first. A kill resets memory, so `--kills 0` is the stricter test |
//! | A backup under load restores | With the data folder deleted and only the key put back, it passes the verifier and has all that was acknowledged before it |

mod memory;
mod stage;
#[path = "../../tests/support/mod.rs"]
mod support;
mod trial;

use std::num::{NonZeroU32, NonZeroUsize};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

use trial::Results;

/// Loads a shared engine, kills it, and checks that nothing was lost or made twice.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench load --")]
pub struct Options {
    /// Commands that run at once
    #[arg(long, default_value = "50")]
    clients: NonZeroUsize,
    /// They are shared out among the clients
    #[arg(long, default_value = "200")]
    stages: NonZeroUsize,
    /// In each stage. Every apply updates or replaces them all
    #[arg(long, default_value = "3")]
    resources: NonZeroUsize,
    /// How long the load lasts
    #[arg(long, default_value = "300")]
    seconds: NonZeroU32,
    /// How often the engine is killed, at even intervals
    #[arg(long, default_value = "10")]
    kills: u32,
    /// How far the engine's memory may rise from the first third of the time to the last
    #[arg(long, value_name = "MIB", default_value = "128")]
    max_growth: u64,
    /// Passed by `cargo bench`, and not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    if !std::env::args().any(|argument| argument == "--bench") {
        eprintln!("This benchmark holds no tests. Run it with `cargo bench --bench load`.");
        return ExitCode::SUCCESS;
    }
    let options = Options::parse();
    if options.stages < options.clients {
        eprintln!("error: --stages must be at least --clients");
        return ExitCode::FAILURE;
    }
    let mut results = trial::run(&options);
    print(&options, &results);
    let growth = results.memory.growth_mib();
    if growth > options.max_growth {
        results
            .failures
            .push(format!("memory grew by {growth} MiB"));
    }
    if results.failures.is_empty() {
        println!(
            "\nNo acknowledged write was lost, no object was duplicated, and the backup restored."
        );
        return ExitCode::SUCCESS;
    }
    for failure in results.failures.iter().take(20) {
        eprintln!("\nFAILED: {failure}");
    }
    eprintln!("\nFailures: {}", results.failures.len());
    ExitCode::FAILURE
}

fn print(options: &Options, results: &Results) {
    let build = if cfg!(debug_assertions) {
        "debug"
    } else {
        "release"
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let Options {
        clients,
        stages,
        resources,
        kills,
        ..
    } = options;
    let (latencies, seconds) = (&results.latencies, results.elapsed.as_secs_f64());
    println!(
        "{clients} clients, {stages} stages of {resources} resources, {kills} kills in {seconds:.0} s \
         ({build} build, {cores} cores)\n"
    );
    let rate = latencies.len() as f64 / seconds;
    println!(
        "Applies     {} acknowledged, {} cut off by a kill, {} of them in a run",
        latencies.len(),
        results.cut_off,
        results.interrupted
    );
    println!(
        "Throughput  {rate:.1} applies/s, {:.1} resources/s",
        rate * resources.get() as f64
    );
    println!(
        "Latency     {}, for a whole `purlin apply`",
        percentiles(latencies)
    );
    if !results.restarts.is_empty() {
        println!("Restart     {}", percentiles(&results.restarts));
    }
    println!(
        "Backup      {} bytes in {:.2?}, under load",
        results.backup_bytes, results.backup_time
    );
    println!(
        "Memory      {:?} MiB, the peak of each ninth of the time",
        results.memory.peaks_mib(9)
    );
}

fn percentiles(times: &[Duration]) -> String {
    let mut sorted = times.to_vec();
    sorted.sort();
    let at = |(name, percent): (&str, usize)| {
        let rank = (sorted.len() * percent).div_ceil(100).saturating_sub(1);
        format!(
            "{name} {} ms",
            sorted.get(rank).map_or(0, Duration::as_millis)
        )
    };
    [("p50", 50), ("p90", 90), ("p99", 99), ("max", 100)]
        .map(at)
        .join(", ")
}
