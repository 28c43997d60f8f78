//! Places inside a value.

use purlin_proto::v1 as pb;

use super::Place;
use crate::tfplugin as tf;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Attribute(String),
    Key(String),
    Index(usize),
}

impl Step {
    pub fn place(&self) -> Place<'_> {
        match self {
            Self::Attribute(name) | Self::Key(name) => Place::Name(name),
            Self::Index(index) => Place::Index(*index),
        }
    }
}

/// Ends where a step means nothing to us.
pub fn from_provider(path: tf::Path) -> Vec<Step> {
    let step = |step: tf::PathStep| match step.step? {
        tf::path_step::Step::Attribute(name) => Some(Step::Attribute(name)),
        tf::path_step::Step::Key(key) => Some(Step::Key(key)),
        tf::path_step::Step::Index(index) => index.try_into().ok().map(Step::Index),
    };
    path.steps.into_iter().map_while(step).collect()
}

pub fn from_engine(path: pb::Path) -> Vec<Step> {
    let step = |step: pb::PathStep| match step.step? {
        pb::path_step::Step::Attribute(name) => Some(Step::Attribute(name)),
        pb::path_step::Step::Key(key) => Some(Step::Key(key)),
        pb::path_step::Step::Index(index) => index.try_into().ok().map(Step::Index),
    };
    path.steps.into_iter().map_while(step).collect()
}

pub fn to_engine(path: &[Step]) -> pb::Path {
    let step = |step: &Step| pb::PathStep {
        step: Some(match step.clone() {
            Step::Attribute(name) => pb::path_step::Step::Attribute(name),
            Step::Key(key) => pb::path_step::Step::Key(key),
            Step::Index(index) => pb::path_step::Step::Index(index as u64),
        }),
    };
    pb::Path {
        steps: path.iter().map(step).collect(),
    }
}

/// The argument that a path lies in, for a message. The keys below it may be secret.
pub fn argument(path: &[Step]) -> &str {
    match path.first() {
        Some(Step::Attribute(name) | Step::Key(name)) => name,
        _ => "the object",
    }
}
