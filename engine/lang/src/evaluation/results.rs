//! Outputs, and the checks that belong to no block.

use std::collections::BTreeMap;

use purlin_model::{Diagnostics, Value};

use super::Evaluation;
use super::frames::{BLIND_FRAME, FrameId, ROOT_FRAME};
use super::memo::{Cell, Repeated};
use crate::config::ROOT;
use crate::fault::{Collect, Fault, Faults, Outcome};

impl Evaluation<'_> {
    /// The root module's outputs, each sensitive one marked at its root. This also reports the
    /// faults of values that nothing reads, in every module, and failed validations.
    pub fn outputs(&self) -> Result<BTreeMap<String, Value>, Diagnostics> {
        let mut faults = Faults::new();
        for node in 0..self.config.nodes.len() {
            let mut frames = faults.keep(self.frames_of(node)).unwrap_or_default().frames;
            if frames.is_empty() {
                frames.push(self.stand_in(BLIND_FRAME, node));
            }
            faults.extend(frames.into_iter().flat_map(|frame| self.faults_in(frame)));
        }
        let names = self.config.root().outputs.keys().enumerate();
        let values = names
            .filter_map(|(at, name)| Some((name.clone(), faults.keep(self.output(at, name))?)))
            .collect();
        faults.or(values).map_err(|faults| self.diagnose(faults))
    }

    fn faults_in(&self, frame: FrameId) -> Faults {
        let module = self.module(frame);
        let cells = (0..module.variables.len())
            .flat_map(|at| [Cell::Variable(at), Cell::Validated(at)])
            .chain((0..module.locals.len()).map(Cell::Local))
            .chain((0..module.outputs.len()).map(Cell::Output))
            .chain((0..module.calls.len()).map(|at| Cell::Keys(Repeated::Call(at))));
        let failed = cells.filter_map(|cell| self.reader().outcome(frame, cell).err());
        failed.flatten().collect()
    }

    fn output(&self, at: usize, name: &str) -> Outcome<Value> {
        let output = &self.config.root().outputs[at];
        let value = self.reader().outcome(ROOT_FRAME, Cell::Output(at))?;
        if output.sensitive || !value.deep_marks().sensitive {
            return Ok(value);
        }
        let message = format!("the output {name:?} holds a sensitive value");
        let fault = Fault::new("sensitive_output", output.value.span, message);
        Err(fault.help("Add sensitive = true to the output.").into())
    }

    /// The root module's variables that fail a validation, and why.
    pub(crate) fn failed_validations(&self) -> Vec<(String, Faults)> {
        let names = self.config.root().variables.keys().enumerate();
        let failed = names.filter_map(|(at, name)| {
            let outcome = self.reader().outcome(ROOT_FRAME, Cell::Validated(at));
            Some((name.clone(), outcome.err()?))
        });
        failed.collect()
    }

    /// Validates the variables of a module instance and of those around it, so that a value which
    /// only an apply reveals is checked before a block can use it.
    pub(super) fn validate_around(&self, frame: FrameId) -> Outcome<()> {
        let frames = std::iter::successors(Some(frame), |&f| Some(self.frame(f).caller?.0));
        for frame in frames.filter(|&frame| self.node(frame) != ROOT) {
            let variables = self.module(frame).variables.values().enumerate();
            for (at, _) in variables.filter(|(_, variable)| !variable.validations.is_empty()) {
                self.reader().outcome(frame, Cell::Validated(at))?;
            }
        }
        Ok(())
    }
}
