//! Evaluates a configuration's blocks against the values published so far.

mod body;
mod dynamic;
mod expansion;
mod instances;
mod memo;
mod names;
mod nested;
mod results;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use purlin_model::{
    Address, Diagnostic, Diagnostics, InstanceKey, Path, ProviderAddress, ResourceAddress, Schema,
    Step, Type, Value,
};

use body::Decoder;
use instances::Instances;
use memo::Memo;
use names::Names;

use crate::Files;
use crate::config::{Config, IgnoreChanges, Reads, ResourceBlock};
use crate::eval::Scope;
use crate::fault::{Collect, Fault, Faults, Outcome, Span};
use crate::reference::{self, Reference};
use crate::syntax::{Body, Expr, Name, Visit, walk, walk_block};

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
    /// By the block's position.
    instances: RefCell<Vec<Instances>>,
    memo: RefCell<Memo>,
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

    pub(crate) fn before_the_run(
        config: &'a Config,
        files: &'a dyn Files,
        variables: &'a BTreeMap<String, Value>,
    ) -> Self {
        let instances = RefCell::new(
            config
                .resources()
                .iter()
                .map(|_| Instances::default())
                .collect(),
        );
        Self {
            config,
            files,
            variables,
            surroundings: None,
            instances,
            memo: RefCell::new(Memo::new(&config.root)),
        }
    }

    pub fn planned_at(&self) -> Option<purlin_model::Timestamp> {
        self.surroundings?.planned_at
    }

    /// Sets the type of the unknown that an instance is until it is published.
    pub fn set_type(&self, block: &ResourceAddress, ty: Type) {
        self.change(block, |instances| instances.set_type(ty));
    }

    /// Gives an instance a value, or a newer one. Whatever read the block is evaluated afresh.
    pub fn publish(&self, instance: &Address, value: Value) {
        self.change(&instance.resource, |instances| {
            instances.publish(instance.key.clone(), value)
        });
    }

    fn change(&self, block: &ResourceAddress, change: impl FnOnce(&mut Instances)) {
        if let Some(at) = self.config.position(block) {
            change(&mut self.instances.borrow_mut()[at]);
            self.memo.borrow_mut().forget_readers_of(at);
        }
    }

    /// Checks all that can be checked without knowing the block's instances. The value is its
    /// inputs, with unknowns for `each`, `count` and whatever is faulty. Only this gives warnings.
    pub fn check_block(&self, block: &ResourceAddress, schema: &Schema) -> (Value, Diagnostics) {
        let (at, block) = match self.find(block) {
            Ok(found) => found,
            Err(diagnostics) => return (Value::unknown(schema.implied_type()), diagnostics),
        };
        let (value, mut faults) = self.decode(&block.body, Some(block.header), schema, None);
        faults.keep(self.keys(at));
        for binding in &block.bindings {
            faults.keep(self.eval(&binding.data));
        }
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

    /// Works out the block's instances from its `count` or `for_each`.
    pub fn expand(&self, block: &ResourceAddress) -> Result<Expansion, Diagnostics> {
        let (at, _) = self.find(block)?;
        let keys = self.keys(at).map_err(|faults| self.diagnose(faults))?;
        let addresses = keys
            .as_ref()
            .map(|keys| keys.iter().map(|key| block.instance(key.clone())).collect());
        self.change(block, |instances| instances.set_keys(keys));
        Ok(addresses.map_or(Expansion::Unknown, Expansion::Known))
    }

    /// The instance's arguments, as an object of the schema's type.
    pub fn inputs(&self, instance: &Address, schema: &Schema) -> Result<Value, Diagnostics> {
        let (at, block) = self.find(&instance.resource)?;
        let current = instance.key.as_ref().map(|key| (at, key));
        let decoded = errors_only(self.decode(&block.body, Some(block.header), schema, current));
        decoded.map_err(|faults| {
            self.diagnose(faults)
                .into_iter()
                .map(|error| error.about(instance))
                .collect()
        })
    }

    /// The data bound to an instance, by sid. Of several with one sid, the last declared wins.
    pub fn bindings(&self, instance: &Address) -> Result<BTreeMap<String, Value>, Diagnostics> {
        let all = &self.find(&instance.resource)?.1.bindings;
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
            .filter_map(|(sid, data)| Some((sid.clone(), faults.keep(self.eval(data))?)))
            .collect();
        faults.or(bound).map_err(|faults| self.diagnose(faults))
    }

    /// The blocks that feed one argument or kind of nested block, through locals and `each.value`.
    pub fn references_of(
        &self,
        block: &ResourceAddress,
        argument: &str,
    ) -> BTreeSet<ResourceAddress> {
        let Some(block) = self.config.resource(block) else {
            return BTreeSet::new();
        };
        let mut reads = Reads::default();
        let mut note = |visit| {
            if let Visit::Reference(root, accesses, span) = visit {
                match reference::parse(root, accesses, span) {
                    Ok((Reference::EachValue, _)) => reads.extend(&block.repetition_reads),
                    Ok((reference, _)) => reads.add(&self.config.root, reference),
                    Err(_) => {}
                }
            }
        };
        if let Some(attribute) = block.body.attribute(argument) {
            walk(&attribute.value, &mut note);
        }
        for nested in block
            .body
            .blocks
            .iter()
            .filter(|nested| nested.generated_kind().text == argument)
        {
            walk_block(nested, &mut note);
        }
        reads.dependencies(&self.config.root)
    }

    /// A provider's arguments. A provider with no block is read as an empty one.
    pub fn provider_config(
        &self,
        provider: &ProviderAddress,
        schema: &Schema,
    ) -> Result<Value, Diagnostics> {
        let decoded = match self.config.root.provider(provider) {
            Some(block) => errors_only(self.decode(&block.body, Some(block.header), schema, None)),
            None => {
                errors_only(self.decode(&Body::default(), None, schema, None)).map_err(|faults| {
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

    fn find(&self, address: &ResourceAddress) -> Result<(usize, &'a ResourceBlock), Diagnostics> {
        let undeclared =
            || Diagnostic::error("undeclared_reference", format!("{address} is not declared"));
        let at = self.config.position(address).ok_or_else(undeclared)?;
        Ok((at, &self.config.resources()[at]))
    }

    fn eval(&self, expr: &Expr) -> Outcome<Value> {
        Scope::with(
            &Names {
                evaluation: self,
                current: None,
            },
            |scope| scope.eval(expr),
        )
    }

    fn decode(
        &self,
        body: &Body,
        header: Option<Span>,
        schema: &Schema,
        current: Option<(usize, &InstanceKey)>,
    ) -> (Value, Faults) {
        let mut decoder = Decoder {
            sources: &self.config.sources,
            faults: Faults::new(),
        };
        let value = Scope::with(
            &Names {
                evaluation: self,
                current,
            },
            |scope| decoder.object(scope, body, header, schema),
        );
        (schema.mark_sensitive(&value), decoder.faults)
    }

    fn diagnose(&self, faults: Faults) -> Diagnostics {
        self.config.sources.diagnose(faults)
    }
}

fn errors_only((value, mut faults): (Value, Faults)) -> Outcome<Value> {
    faults.retain(Fault::is_error);
    faults.or(value)
}

/// The entries of `ignore_changes` that name nothing in the schema.
fn ignored_strangers(block: &ResourceBlock, schema: &Schema) -> Faults {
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
