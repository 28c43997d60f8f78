//! Times whole commands of Purlin and its peers, and prints Markdown for `docs/performance.md`.

mod alone;
mod chart;
mod floor;
mod idle;
mod meter;
#[path = "../../tests/aws/moto.rs"]
mod moto;
mod race;
mod report;
mod shape;
#[path = "../../tests/support/mod.rs"]
mod support;
mod tool;
mod trial;
mod versus;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use purlin_sdk::handshake::SOCKET_VARIABLE;

use shape::Shape;
use tool::Tool;
use trial::Trial;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Times Purlin beside its peers, from a cold start, and says which targets it meets.
#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Options {
    /// What to measure [default: everything]
    rows: Vec<Row>,
    /// Times that each command is run. A peer that has spent a minute on one stack is not run on it again
    #[arg(long, default_value = "3")]
    repeats: NonZeroUsize,
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "tree,chain,wide,modules,large"
    )]
    shapes: Vec<Shape>,
    #[arg(long, value_delimiter = ',', default_value = "tofu,terraform")]
    peers: Vec<Tool>,
    /// Seconds after which a peer's command is cut off
    #[arg(long, default_value = "300")]
    limit: u64,
    /// Also cut a peer off once it has taken a tenth longer than the target needs
    #[arg(long)]
    decide: bool,
    /// Divide the sizes by this, for a quick look. The targets are not meant for those sizes
    #[arg(long, default_value = "1")]
    shrink: NonZeroUsize,
    /// Where to write the chart
    #[arg(long, default_value = "docs/performance.svg")]
    chart: PathBuf,
    /// Passed by `cargo bench`, and not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Row {
    /// 1,000 terraform_data, against the peers
    Thousand,
    /// 10,000 terraform_data, against the peers
    TenThousand,
    /// A plan of 10 resources, against the peers
    Cold,
    /// 1,000 null_resource, against the peers
    Bridge,
    /// The AWS VPC module on an emulator, against the peers
    Aws,
    /// 100,000 resources, against 10,000
    Growth,
    /// 1,000 calls of 100 ms each
    Waiting,
    /// 10,000 creates by a plugin that does nothing
    Idle,
    /// `state show` among 100,000 rows, against 100
    Show,
    /// What starting, loading, reading rows and syncing cost by themselves
    Floor,
    /// A chart of time against size
    Chart,
}

impl Options {
    fn tools(&self) -> Vec<Tool> {
        [&[Tool::Purlin], &self.peers[..]].concat()
    }

    fn size(&self, full: usize) -> usize {
        full / self.shrink
    }
}

fn main() -> ExitCode {
    if std::env::var_os(SOCKET_VARIABLE).is_some() {
        return idle::serve();
    }
    if !std::env::args().any(|argument| argument == "--bench") {
        eprintln!("This benchmark holds no tests. Run it with `scripts/bench`.");
        return ExitCode::SUCCESS;
    }
    match measure(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn measure(options: &Options) -> Result<()> {
    print_conditions(options)?;
    let rows = match options.rows.is_empty() {
        true => Row::value_variants(),
        false => &options.rows,
    };
    rows.iter().try_for_each(|row| match row {
        Row::Thousand => versus::thousand(options),
        Row::TenThousand => versus::ten_thousand(options),
        Row::Cold => versus::cold(options),
        Row::Bridge => versus::bridge(options),
        Row::Aws => versus::aws(options),
        Row::Growth => alone::growth(options),
        Row::Waiting => alone::waiting(options),
        Row::Idle => alone::idle(options),
        Row::Show => alone::show(options),
        Row::Floor => floor::measure(options),
        Row::Chart => chart::draw(options),
    })
}

fn print_conditions(options: &Options) -> Result<()> {
    let mut versions = Vec::new();
    for tool in options.tools() {
        let text = Trial::new(tool).ask(&["--version"])?;
        versions.extend(text.lines().next().map(str::to_owned));
    }
    let cores = std::thread::available_parallelism()?;
    let processors = std::fs::read_to_string("/proc/cpuinfo")?;
    let model = processors
        .lines()
        .find(|line| line.starts_with("model name"));
    let model = model.and_then(|line| line.split_once(": "));
    let model = model.map_or(std::env::consts::ARCH, |(_, model)| model);
    let (versions, repeats) = (versions.join(", "), options.repeats);
    println!("{versions}, on {cores} cores of {model}. Medians of {repeats}.");
    if cfg!(debug_assertions) {
        println!("Purlin is a debug build, so these figures say nothing of its speed.");
    }
    Ok(())
}
