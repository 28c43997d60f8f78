//! How every condition stands, for tools that read a plan.

use purlin_model::check::{Check, CheckStatus, Checked, CheckedInstance};
use purlin_model::{InstanceKey, Value};

use super::Evaluation;
use super::conditions::{Truth, truth};
use super::frames::{Family, FrameId, Which};
use super::memo::Repeated;
use super::names::Names;
use crate::config::Validation;
use crate::eval::undecided;

/// A declaration that may have conditions.
struct Declaration<'a> {
    subject: Checked,
    conditions: Vec<&'a Validation>,
    /// Its position, if it is a block that has instances.
    block: Option<usize>,
}

impl Evaluation<'_> {
    /// One for each declaration that has conditions.
    pub fn verdicts(&self) -> Vec<Check> {
        let mut checks = Vec::new();
        for node in 0..self.config.nodes.len() {
            let mut declared = self.with_conditions(node).peekable();
            if declared.peek().is_some() {
                let family = self.frames_of(node).unwrap_or_default();
                checks.extend(declared.map(|each| self.verdict(node, &family, each)));
            }
        }
        checks.sort_by_cached_key(Check::address);
        checks
    }

    fn with_conditions(&self, node: usize) -> impl Iterator<Item = Declaration<'_>> {
        let module = self.config.module(node);
        let checks = module
            .checks
            .iter()
            .map(|c| (Checked::Check(c.name.clone()), &c.assertions));
        let outputs = (module.outputs.iter())
            .map(|(name, o)| (Checked::Output(name.clone()), &o.preconditions));
        let variables = (module.variables.iter())
            .map(|(name, v)| (Checked::Variable(name.clone()), &v.validations));
        let named = checks.chain(outputs).chain(variables);
        let named = named.map(|(subject, conditions)| Declaration {
            subject,
            conditions: conditions.iter().collect(),
            block: None,
        });
        let addressed = &self.config.resources[self.config.nodes[node].first_block..];
        let blocks = module.resources.iter().zip(addressed).enumerate();
        let blocks = blocks.map(|(at, (written, block))| Declaration {
            subject: Checked::Block(block.address.clone()),
            conditions: (written.rules.preconditions.iter())
                .chain(&written.rules.postconditions)
                .collect(),
            block: Some(at),
        });
        named
            .chain(blocks)
            .filter(|each| !each.conditions.is_empty())
    }

    fn verdict(&self, node: usize, family: &Family, declared: Declaration) -> Check {
        let (mut instances, mut all_known) = (Vec::new(), family.unexpanded.is_empty());
        for &frame in &family.frames {
            match declared.block.map(|at| self.keys(frame, at)) {
                None => instances.push(self.judge(frame, &declared, None)),
                Some(Ok(Some(keys))) => instances.extend(
                    keys.iter()
                        .map(|key| self.judge(frame, &declared, key.clone())),
                ),
                Some(_) => all_known = false,
            }
        }
        let best = if all_known {
            CheckStatus::Pass
        } else {
            CheckStatus::Unknown
        };
        Check {
            module: self.config.nodes[node].path.clone(),
            subject: declared.subject,
            status: instances
                .iter()
                .map(|each| each.status)
                .fold(best, Ord::max),
            instances,
        }
    }

    fn judge(
        &self,
        frame: FrameId,
        declared: &Declaration,
        key: Option<InstanceKey>,
    ) -> CheckedInstance {
        let (path, which) = (self.frame(frame).path, Which::Exactly(key.clone()));
        let (mut names, mut own) = (Names::new(self.reader(), frame), None);
        if let Some(at) = declared.block {
            names = names.of(Repeated::Block(at), &which);
            own = self.with_instances(frame, at, |all| all.published(&key));
        }
        let own = own.unwrap_or_else(undecided);
        let (mut status, mut problems) = (CheckStatus::Pass, Vec::new());
        for condition in &declared.conditions {
            let found = names.with(|scope| truth(&scope.bind("self", &own), condition));
            status = status.max(match found {
                Ok(Truth::Holds) => CheckStatus::Pass,
                Ok(Truth::Unknown) => CheckStatus::Unknown,
                Ok(Truth::Fails(message)) => {
                    problems.push(message);
                    CheckStatus::Fail
                }
                Err(_) => CheckStatus::Error,
            });
        }
        let suffix = key.as_ref().map(ToString::to_string).unwrap_or_default();
        CheckedInstance {
            address: path.prefix() + &declared.subject.local_address() + &suffix,
            module: path.to_string(),
            key: key.map(|key| match key {
                InstanceKey::Index(index) => (index as i64).into(),
                InstanceKey::Key(text) => Value::string(&*text),
            }),
            status,
            problems,
        }
    }
}
