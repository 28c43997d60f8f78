//! Medians and ratios, as a Markdown table.

use std::thread;
use std::time::Duration;

use crate::shape::Shape;
use crate::tool::Tool;
use crate::trial::{FOLDER, Work};

/// One row of the table.
pub struct Samples {
    shape: Shape,
    pub work: Work,
    /// For each tool, Purlin first, the time of each repeat.
    pub times: Vec<Vec<Duration>>,
}

impl Samples {
    pub fn new(shape: Shape, work: Work, tools: usize) -> Self {
        let times = vec![Vec::new(); tools];
        Self { shape, work, times }
    }

    pub fn label(&self) -> String {
        format!("{}, {}", self.shape.name(), self.work.name())
    }

    fn cells(&self) -> Vec<String> {
        let medians: Vec<f64> = self.times.iter().map(|times| median(times)).collect();
        let mut cells = vec![self.label()];
        cells.extend(medians.iter().map(|seconds| format!("{seconds:.3} s")));
        let ratios = medians[1..].iter().map(|peer| peer / medians[0]);
        cells.extend(ratios.map(|ratio| format!("{ratio:.1}")));
        cells
    }
}

fn median(times: &[Duration]) -> f64 {
    let mut sorted = times.to_vec();
    sorted.sort();
    let (low, high) = (sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2]);
    (low + high).as_secs_f64() / 2.0
}

pub fn print_conditions(size: usize, repeats: usize) {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    println!("{size} resources, median of {repeats}, {cores} cores, in {FOLDER}");
    if cfg!(debug_assertions) {
        println!("Purlin is a debug build, so these figures say nothing of its speed.");
    }
    println!();
}

pub fn print_table(tools: &[Tool], rows: &[Samples]) {
    let mut header = vec!["Work".to_owned()];
    header.extend(tools.iter().map(|tool| tool.name.to_owned()));
    let ratio = |peer: &Tool| format!("{} / {}", peer.name, tools[0].name);
    header.extend(tools[1..].iter().map(ratio));

    let mut lines = vec![header];
    lines.extend(rows.iter().map(Samples::cells));
    let widths: Vec<usize> = (0..lines[0].len())
        .map(|column| {
            lines
                .iter()
                .fold(0, |widest, line| line[column].len().max(widest))
        })
        .collect();
    lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    for line in lines {
        for (cell, &width) in line.iter().zip(&widths) {
            print!("| {cell:width$} ");
        }
        println!("|");
    }
}
