//! Module instances, each of which has values of its own.

use foldhash::HashMap;
use purlin_model::{InstanceKey, ModulePath};

use super::Evaluation;
use super::expansion::too_many;
use super::memo::Repeated;
use crate::config::{Place, ROOT};
use crate::fault::Outcome;
use crate::limits::MAX_INSTANCES;

/// A position among the frames.
pub(super) type FrameId = usize;

pub(super) const ROOT_FRAME: FrameId = 0;
/// The root of the frames in which every variable is unknown. They check the modules and blocks
/// that have no instances, which may well fail with the real values.
pub(super) const BLIND_FRAME: FrameId = 1;

/// Which instance of a block or call.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Which {
    Exactly(Option<InstanceKey>),
    /// Stands for all of them. `each` and `count` are unknown.
    Any,
}

#[derive(Clone)]
pub(super) struct Frame {
    pub node: usize,
    /// The caller's frame, and the position of the call in it.
    pub caller: Option<(FrameId, usize)>,
    pub which: Which,
    pub path: ModulePath,
    pub blind: bool,
}

/// A node's instances in address order, and the frames above it that have none to show.
#[derive(Default)]
pub(super) struct Family {
    pub frames: Vec<FrameId>,
    /// Their call has unknown keys.
    pub unexpanded: Vec<FrameId>,
    /// Their call has no keys.
    pub childless: Vec<FrameId>,
}

/// Made as they are needed, and never removed.
pub(super) struct Frames {
    all: Vec<Frame>,
    children: HashMap<(FrameId, usize, Which), FrameId>,
    of_node: HashMap<usize, Vec<FrameId>>,
}

impl Frames {
    pub fn new() -> Self {
        let root = |blind| Frame {
            node: ROOT,
            caller: None,
            which: Which::Exactly(None),
            path: ModulePath::root(),
            blind,
        };
        Self {
            all: vec![root(false), root(true)],
            children: HashMap::default(),
            of_node: HashMap::from_iter([(ROOT, vec![ROOT_FRAME, BLIND_FRAME])]),
        }
    }

    pub fn of_node(&self, node: usize) -> &[FrameId] {
        self.of_node.get(&node).map_or(&[], Vec::as_slice)
    }
}

impl Evaluation<'_> {
    pub(super) fn frame(&self, id: FrameId) -> Frame {
        self.frames.borrow().all[id].clone()
    }

    pub(super) fn node(&self, id: FrameId) -> usize {
        self.frames.borrow().all[id].node
    }

    /// An instance of one of a frame's calls, if that module is loaded.
    pub(super) fn child(&self, parent: FrameId, at: usize, which: Which) -> Option<FrameId> {
        let frames = &mut *self.frames.borrow_mut();
        let name = (parent, at, which);
        if let Some(&known) = frames.children.get(&name) {
            return Some(known);
        }
        let Frame {
            node,
            ref path,
            blind,
            ..
        } = frames.all[parent];
        let place = Place { node, at };
        let key = match &name.2 {
            Which::Exactly(key) => key.clone(),
            Which::Any => None,
        };
        let frame = Frame {
            node: self.config.child(place)?,
            caller: Some((parent, at)),
            which: name.2.clone(),
            path: path.child(self.config.call(place).name.clone(), key),
            blind,
        };
        let id = frames.all.len();
        frames.of_node.entry(frame.node).or_default().push(id);
        frames.children.insert(name, id);
        frames.all.push(frame);
        Some(id)
    }

    /// Refuses a call's instances before they are made, if there would be too many.
    pub(super) fn check_room(&self, call: Place, instances: usize) -> Outcome<()> {
        // Stand-ins and keys that have since changed take room too.
        match instances > MAX_INSTANCES || self.frames.borrow().all.len() > 2 * MAX_INSTANCES {
            true => Err(too_many(self.config.call(call).header)),
            false => Ok(()),
        }
    }

    /// The frame of a module instance, whether or not its keys are declared.
    pub(super) fn frame_at(&self, path: &ModulePath) -> Option<FrameId> {
        path.steps().iter().try_fold(ROOT_FRAME, |frame, step| {
            let at = self.config.module(self.node(frame)).find_call(&step.name)?;
            self.child(frame, at, Which::Exactly(step.key.clone()))
        })
    }

    /// The frame under `root` that stands for all of a node's instances.
    pub(super) fn stand_in(&self, root: FrameId, node: usize) -> FrameId {
        let Some(caller) = self.config.nodes[node].caller else {
            return root;
        };
        let which = match self.config.call(caller).repetition.expr() {
            Some(_) => Which::Any,
            None => Which::Exactly(None),
        };
        let frame = self.child(self.stand_in(root, caller.node), caller.at, which);
        frame.expect("a node is the child of its caller")
    }

    pub(super) fn frames_of(&self, node: usize) -> Outcome<Family> {
        let Some(caller) = self.config.nodes[node].caller else {
            return Ok(Family {
                frames: vec![ROOT_FRAME],
                ..Family::default()
            });
        };
        let mut family = self.frames_of(caller.node)?;
        let (mut expanded, mut count) = (Vec::new(), 0);
        for &parent in &family.frames {
            match self.reader().keys(parent, Repeated::Call(caller.at))? {
                Some(keys) if keys.is_empty() => family.childless.push(parent),
                Some(keys) => {
                    count += keys.len();
                    self.check_room(caller, count)?;
                    expanded.push((parent, keys));
                }
                None => family.unexpanded.push(parent),
            }
        }
        let frames = expanded.iter().flat_map(|(parent, keys)| {
            let child = |key: &Option<InstanceKey>| {
                self.child(*parent, caller.at, Which::Exactly(key.clone()))
            };
            keys.iter().filter_map(child)
        });
        family.frames = frames.collect();
        Ok(family)
    }
}
