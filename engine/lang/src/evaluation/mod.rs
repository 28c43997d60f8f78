//! Evaluates a configuration's blocks against the values published so far.

mod as_blocks;
mod assertions;
mod body;
mod cells;
mod conditions;
mod console;
mod dynamic;
mod expansion;
mod frames;
mod hooks;
mod instances;
mod lifecycle;
mod memo;
mod names;
mod nested;
mod providers;
mod provisioners;
mod results;
mod subjects;
mod verdicts;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use purlin_model::{
    Address, Diagnostic, Diagnostics, InstanceKey, Path, ProviderAddress, ResourceAddress, Schema,
    Step, Type, Value,
};

pub use assertions::Assertions;
use body::{Decoder, Destiny};
pub use console::Answer;
pub use expansion::PartialExpansion;
use frames::{BLIND_FRAME, FrameId, Frames, ROOT_FRAME, Which};
pub use hooks::StackHook;
use instances::{Instances, Keys};
pub use lifecycle::Lifecycles;
use memo::{Memo, Repeated};
use names::Names;
pub use provisioners::LocalCommand;
pub use subjects::{Imported, Trigger};

use crate::config::{
    Config, Flow, IgnoreChanges, Module, Place, Reads, Repetition, Resource, ResourceBlock,
};
use crate::eval::Scope;
use crate::fault::{Collect, Fault, Faults, Outcome, Span};
use crate::syntax::{Body, Expr, Name, walk_block};
use crate::{Files, ProviderFunctions};

/// What a configuration can learn about the run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Surroundings {
    /// `terraform.workspace`.
    pub stage: String,
    /// `path.cwd`.
    pub working_dir: String,
    /// `plantimestamp()`, which is unknown without it.
    pub planned_at: Option<purlin_model::Timestamp>,
    /// Without it `timestamp()`, `uuid()` and `bcrypt()` are unknown.
    pub applying: Option<Applying>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Applying {
    pub started_at: purlin_model::Timestamp,
    /// All of one apply's random values derive from it.
    pub seed: uuid::Uuid,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expansion {
    /// The instances, in address order.
    Known(Vec<Address>),
    Unknown,
}

/// One pass over a configuration. The caller takes blocks in dependency order, and for each calls
/// [`expand`](Self::expand), [`inputs`](Self::inputs) and [`publish`](Self::publish).
///
/// What [`load`](crate::load) has reported reads as unknown here, and is not reported again. The
/// fault of a local comes back to each of its readers, and `Diagnostics::distinct` merges them.
pub struct Evaluation<'a> {
    config: &'a Config,
    files: &'a dyn Files,
    variables: &'a BTreeMap<String, Value>,
    surroundings: Option<&'a Surroundings>,
    functions: Option<Rc<dyn ProviderFunctions>>,
    frames: RefCell<Frames>,
    types: RefCell<HashMap<Place, Type>>,
    /// By frame, and the block's position in its module.
    instances: RefCell<HashMap<(FrameId, usize), Instances>>,
    memo: RefCell<Memo>,
    /// Of everything that is not repeated.
    only_key: Arc<Keys>,
}

impl<'a> Evaluation<'a> {
    pub fn new(
        config: &'a Config,
        files: &'a dyn Files,
        variables: &'a BTreeMap<String, Value>,
        surroundings: &'a Surroundings,
    ) -> Self {
        Self {
            surroundings: Some(surroundings),
            ..Self::before_the_run(config, files, variables)
        }
    }

    /// Without this, providers' functions give unknowns.
    pub fn with_functions(self, functions: Rc<dyn ProviderFunctions>) -> Self {
        Self {
            functions: Some(functions),
            ..self
        }
    }

    pub(crate) fn before_the_run(
        config: &'a Config,
        files: &'a dyn Files,
        variables: &'a BTreeMap<String, Value>,
    ) -> Self {
        Self {
            config,
            files,
            variables,
            surroundings: None,
            functions: None,
            frames: RefCell::new(Frames::new()),
            types: RefCell::default(),
            instances: RefCell::default(),
            memo: RefCell::default(),
            only_key: Arc::new(vec![None]),
        }
    }

    pub fn planned_at(&self) -> Option<purlin_model::Timestamp> {
        self.surroundings?.planned_at
    }

    /// Sets the type of the unknown that an instance is until it is published.
    pub fn set_type(&self, block: &ResourceAddress, ty: Type) {
        let Some(place) = self.config.resource(block).map(|block| block.place) else {
            return;
        };
        for &frame in self.frames.borrow().of_node(place.node) {
            if let Some(instances) = self.instances.borrow_mut().get_mut(&(frame, place.at)) {
                instances.set_type(ty.clone());
            }
            self.memo.borrow_mut().forget_readers_of(frame, place.at);
        }
        self.types.borrow_mut().insert(place, ty);
    }

    /// Gives an instance a value, or a newer one. Whatever read the block in that module instance
    /// is evaluated afresh.
    pub fn publish(&self, instance: &Address, value: Value) {
        if let Ok((frame, at)) = self.find_instance(instance) {
            self.change(frame, at, |all| all.publish(instance.key.clone(), value));
        }
    }

    pub fn published(&self, instance: &Address) -> Option<Value> {
        let (frame, at) = self.find_instance(instance).ok()?;
        self.with_instances(frame, at, |all| all.published(&instance.key))
    }

    fn change(&self, frame: FrameId, at: usize, change: impl FnOnce(&mut Instances)) {
        self.with_instances(frame, at, change);
        self.memo.borrow_mut().forget_readers_of(frame, at);
    }

    fn with_instances<T>(
        &self,
        frame: FrameId,
        at: usize,
        work: impl FnOnce(&mut Instances) -> T,
    ) -> T {
        let fresh = || {
            let kind = self.module(frame).resources[at].address.kind;
            let (mut instances, node) = (Instances::of(kind), self.node(frame));
            if let Some(ty) = self.types.borrow().get(&Place { node, at }) {
                instances.set_type(ty.clone());
            }
            instances
        };
        work(
            self.instances
                .borrow_mut()
                .entry((frame, at))
                .or_insert_with(fresh),
        )
    }

    /// Checks all that can be checked without knowing the block's instances. The value is its
    /// inputs, with unknowns for `each`, `count` and whatever is faulty. Only this gives warnings.
    ///
    /// Variables are unknown too unless the block is known to have an instance, since
    /// `count = var.x == null ? 0 : 1` is there to keep `var.x.name` from being evaluated.
    pub fn check_block(&self, block: &ResourceAddress, schema: &Schema) -> (Value, Diagnostics) {
        let place = match self.find(block) {
            Ok(block) => block.place,
            Err(diagnostics) => return (Value::unknown(schema.implied_type()), diagnostics),
        };
        let block = self.config.declaration(place);
        let mut faults = Faults::new();
        let mut exists = false;
        for frame in faults
            .keep(self.frames_of(place.node))
            .unwrap_or_default()
            .frames
        {
            let keys = faults.keep(self.keys(frame, place.at)).flatten();
            exists |= keys.is_some_and(|keys| !keys.is_empty());
        }
        let frame = self.stand_in(if exists { ROOT_FRAME } else { BLIND_FRAME }, place.node);
        let names = Names::new(self.reader(), frame);
        let (value, found) = self.decode_block(names, block, schema);
        faults.extend(found);
        faults.keep(self.keys(frame, place.at));
        for binding in &block.bindings {
            faults.keep(self.lasting(frame, &binding.data, "a binding"));
        }
        let known = self.types.borrow().get(&place).cloned();
        let ty = known.unwrap_or_else(|| schema.implied_type());
        faults.extend(self.faults_in_hooks(names, place, &ty));
        faults.extend(names.with(|scope| conditions::faults_in_rules(scope, block, ty)));
        faults.extend(ignored_strangers(block, schema));
        faults.extend(schema.deprecation.as_ref().map(|text| {
            Fault::new(
                "deprecated",
                block.header,
                format!("{} is deprecated: {text}", block.address.type_name),
            )
            .warning()
        }));
        (value, self.diagnose(faults))
    }

    /// The instance's arguments, as an object of the schema's type.
    pub fn inputs(&self, instance: &Address, schema: &Schema) -> Result<Value, Diagnostics> {
        let (frame, at) = self.find_instance(instance)?;
        let (block, which) = (
            &self.module(frame).resources[at],
            Which::Exactly(instance.key.clone()),
        );
        let names = Names::new(self.reader(), frame).of(Repeated::Block(at), &which);
        let decoded = self.validate_around(frame).and_then(|()| {
            names.with(|scope| conditions::preconditions(scope, block, instance))?;
            errors_only(self.decode_block(names, block, schema))
        });
        decoded.map_err(|faults| {
            self.diagnose(faults)
                .into_iter()
                .map(|error| error.about(instance))
                .collect()
        })
    }

    /// The data bound to an instance, by sid. Of several with one sid, the last declared wins.
    pub fn bindings(&self, instance: &Address) -> Result<BTreeMap<String, Value>, Diagnostics> {
        let (frame, at) = self.find_instance(instance)?;
        let all = &self.module(frame).resources[at].bindings;
        let with_key = |key: &Option<InstanceKey>| {
            &all[all.partition_point(|binding| binding.key < *key)
                ..all.partition_point(|binding| binding.key <= *key)]
        };
        let mut matching: Vec<_> = with_key(&None)
            .iter()
            .chain(with_key(&instance.key))
            .collect();
        matching.sort_by_key(|binding| binding.order);
        let winners: BTreeMap<_, _> = matching
            .iter()
            .map(|binding| (&binding.sid, &binding.data))
            .collect();
        let mut faults = Faults::new();
        let bound = winners
            .into_iter()
            .filter_map(|(sid, data)| {
                Some((
                    sid.clone(),
                    faults.keep(self.lasting(frame, data, "a binding"))?,
                ))
            })
            .collect();
        faults.or(bound).map_err(|faults| self.diagnose(faults))
    }

    /// The blocks that feed one argument or kind of nested block, through named values and
    /// `each.value`.
    pub fn references_of(
        &self,
        block: &ResourceAddress,
        argument: &str,
    ) -> BTreeSet<ResourceAddress> {
        let Some(block) = self.config.resource(block) else {
            return BTreeSet::new();
        };
        let mut reads = Reads::new(self.config, block.place.node, Flow::Data);
        let block = self.config.declaration(block.place);
        reads.all(
            block
                .body
                .attribute(argument)
                .map(|attribute| &attribute.value),
        );
        for property in (block.body.undecided.iter()).filter(|p| p.name.text == argument) {
            crate::syntax::walk_body(property.outline(), &mut |visit| reads.visit(visit));
        }
        for nested in block
            .body
            .blocks
            .iter()
            .filter(|nested| nested.generated_kind().text == argument)
        {
            walk_block(nested, &mut |visit| reads.visit(visit));
        }
        if reads.each_value {
            reads.all(block.repetition.expr());
        }
        reads.dependencies()
    }

    /// A provider's arguments. A provider with no block is read as an empty one.
    pub fn provider_config(
        &self,
        provider: &ProviderAddress,
        schema: &Schema,
    ) -> Result<Value, Diagnostics> {
        let decoded = match self.config.provider(provider).map(|block| block.place) {
            Some(Place { node, at }) => {
                let block = &self.config.module(node).providers[at];
                let which = Which::Exactly(provider.key.clone().map(InstanceKey::Key));
                let root = match (&provider.key, block.repetition.expr()) {
                    (None, Some(_)) => BLIND_FRAME,
                    _ => ROOT_FRAME,
                };
                let names = Names::new(self.reader(), self.stand_in(root, node))
                    .of(Repeated::Provider(at), &which);
                errors_only(self.decode(
                    names,
                    &block.body,
                    Some(block.header),
                    schema,
                    Destiny::Provider,
                ))
            }
            None => {
                let names = Names::new(self.reader(), ROOT_FRAME);
                errors_only(self.decode(names, &Body::default(), None, schema, Destiny::Provider))
                    .map_err(|faults| {
                        let help = format!("Set it in a provider {:?} block.", provider.name);
                        let explain = |fault: Fault| {
                            Fault {
                                message: format!("provider {provider}: {}", fault.message),
                                ..fault
                            }
                            .help(&help)
                        };
                        faults.into_iter().map(explain).collect()
                    })
            }
        };
        decoded.map_err(|faults| self.diagnose(faults))
    }

    /// An expression of a node, as far as it is the same in all of the node's instances.
    pub(crate) fn in_any_instance(&self, node: usize, expr: &Expr) -> Outcome<Value> {
        match expr.as_literal() {
            Some(value) => Ok(value.clone()),
            None => self.reader().eval(self.stand_in(ROOT_FRAME, node), expr),
        }
    }

    /// Evaluates an expression whose value will be stored.
    fn lasting(&self, frame: FrameId, expr: &Expr, place: &str) -> Outcome<Value> {
        match self.reader().eval(frame, expr)? {
            value if value.deep_marks().ephemeral => {
                Err(Fault::ephemeral(&value, expr.span, place).into())
            }
            value => Ok(value),
        }
    }

    fn find(&self, address: &ResourceAddress) -> Result<&'a ResourceBlock, Diagnostics> {
        self.config
            .resource(address)
            .ok_or_else(|| undeclared(address))
    }

    /// An instance's frame, and the position of its block there.
    fn find_instance(&self, instance: &Address) -> Result<(FrameId, usize), Diagnostics> {
        let at = self.find(&instance.resource)?.place.at;
        let frame = self.frame_at(instance.module());
        Ok((frame.ok_or_else(|| undeclared(instance))?, at))
    }

    fn module(&self, frame: FrameId) -> &'a Module {
        self.config.module(self.node(frame))
    }

    fn repetition(&self, frame: FrameId, of: Repeated) -> &'a Repetition {
        match of {
            Repeated::Block(at) => &self.module(frame).resources[at].repetition,
            Repeated::Provider(at) => &self.module(frame).providers[at].repetition,
            Repeated::Call(at) => &self.module(frame).calls[at].repetition,
        }
    }

    fn decode_block(&self, names: Names, block: &Resource, schema: &Schema) -> (Value, Faults) {
        let destiny = match block.address.kind {
            purlin_model::BlockKind::Ephemeral => Destiny::Ephemeral,
            _ => Destiny::Stored,
        };
        self.decode(names, &block.body, Some(block.header), schema, destiny)
    }

    fn decode(
        &self,
        names: Names,
        body: &Body,
        header: Option<Span>,
        schema: &Schema,
        destiny: Destiny,
    ) -> (Value, Faults) {
        names.with(|scope| self.decode_in(scope, body, header, schema, destiny))
    }

    fn decode_in(
        &self,
        scope: &Scope,
        body: &Body,
        header: Option<Span>,
        schema: &Schema,
        destiny: Destiny,
    ) -> (Value, Faults) {
        let mut decoder = Decoder {
            sources: &self.config.sources,
            destiny,
            faults: Faults::new(),
        };
        let value = decoder.object(scope, body, header, schema);
        (schema.mark_sensitive(&value), decoder.faults)
    }

    fn diagnose(&self, faults: Faults) -> Diagnostics {
        self.config.sources.diagnose(faults)
    }
}

fn undeclared(address: &dyn std::fmt::Display) -> Diagnostics {
    Diagnostic::error("undeclared_reference", format!("{address} is not declared")).into()
}

fn errors_only((value, mut faults): (Value, Faults)) -> Outcome<Value> {
    faults.retain(Fault::is_error);
    faults.or(value)
}

/// The entries of `ignore_changes` that name nothing in the schema.
fn ignored_strangers(block: &Resource, schema: &Schema) -> Faults {
    let IgnoreChanges::Paths(paths) = &block.lifecycle.ignore_changes else {
        return Faults::new();
    };
    let known = || {
        schema
            .attributes
            .keys()
            .chain(schema.blocks.keys())
            .map(String::as_str)
    };
    let check = |(path, span): (&Path, &Span)| match path.steps().first()? {
        Step::Attribute(name) if !known().any(|known| known == name) => Some(
            Name {
                text: name.clone(),
                span: *span,
            }
            .unknown_argument(known()),
        ),
        _ => None,
    };
    paths
        .iter()
        .zip(&block.ignored_at)
        .filter_map(check)
        .collect()
}
