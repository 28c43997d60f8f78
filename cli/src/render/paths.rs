//! A set of paths that can be followed down a value, one cheap step at a time.

use std::collections::BTreeMap;

use purlin_proto::v1::{Path, path_step};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step<'a> {
    Name(&'a str),
    Index(u64),
}

#[derive(Default)]
pub struct PathTree<'a> {
    ends_here: bool,
    children: BTreeMap<Step<'a>, PathTree<'a>>,
}

impl<'a> PathTree<'a> {
    pub fn new(paths: &'a [Path]) -> Self {
        let mut root = Self::default();
        for path in paths {
            let mut node = &mut root;
            for step in path.steps.iter().filter_map(|step| step.step.as_ref()) {
                let step = match step {
                    path_step::Step::Attribute(name) | path_step::Step::Key(name) => {
                        Step::Name(name)
                    }
                    path_step::Step::Index(index) => Step::Index(*index),
                };
                node = node.children.entry(step).or_default();
            }
            node.ends_here = true;
        }
        root
    }

    pub fn root(&'a self) -> Cursor<'a> {
        Cursor::At(self)
    }
}

/// Where a place in a value stands with respect to the paths.
#[derive(Clone, Copy)]
pub enum Cursor<'a> {
    /// No path comes near.
    Clear,
    /// A path ends here or passes through.
    At(&'a PathTree<'a>),
    /// A path ended at something that holds this place.
    Within,
}

impl<'a> Cursor<'a> {
    pub fn child(self, step: Step<'a>) -> Self {
        match self {
            Self::At(node) => match node.children.get(&step) {
                Some(child) => Self::At(child),
                None if node.ends_here => Self::Within,
                None => Self::Clear,
            },
            other => other,
        }
    }

    /// The cursor for an element that has no one index, because it moved.
    pub fn any_child(self) -> Self {
        if self.touched() {
            Self::Within
        } else {
            Self::Clear
        }
    }

    pub fn touched(self) -> bool {
        !matches!(self, Self::Clear)
    }

    pub fn on_a_path(self) -> bool {
        matches!(self, Self::At(_))
    }

    pub fn ends_a_path(self) -> bool {
        matches!(self, Self::At(node) if node.ends_here)
    }
}
