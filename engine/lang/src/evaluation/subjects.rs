//! The instances that `import` blocks and `replace_triggered_by` name.

use std::collections::BTreeMap;

use purlin_model::object::Locator;
use purlin_model::{Address, Diagnostics, InstanceKey, KnownValue, SourceSpan, Type, Value};

use super::Evaluation;
use super::frames::ROOT_FRAME;
use super::names::Names;
use crate::config::{Import, Keying, ResourceBlock};
use crate::eval::{Scope, entries, require};
use crate::fault::{Fault, Faults, Outcome, Span};
use crate::reference::{self, Reference, instance_key};
use crate::syntax::{Access, Expr};

/// One entry of `replace_triggered_by`.
pub struct Trigger {
    /// With no key, it stands for all of the block's instances in that module instance.
    pub subject: Address,
    /// The attributes and keys that lead to the part which counts. Empty if any change does.
    pub part: Vec<InstanceKey>,
}

/// One instance of an `import` block.
pub struct Imported {
    /// An error if the id is faulty or unknown, which matters only while the address has no row.
    pub locator: Result<Locator, Diagnostics>,
    pub source: SourceSpan,
}

impl Evaluation<'_> {
    pub fn triggers(&self, instance: &Address) -> Result<Vec<Trigger>, Diagnostics> {
        self.as_instance(instance, |scope, block| {
            let triggers = block.rules.triggers.iter();
            let read = triggers.filter_map(|expr| self.trigger(scope, instance, expr).transpose());
            read.collect()
        })
    }

    /// Absent if loading has refused it.
    fn trigger(&self, scope: &Scope, of: &Address, expr: &Expr) -> Outcome<Option<Trigger>> {
        let parsed =
            (expr.as_traversal()).map(|(root, rest)| reference::parse(root, rest, expr.span));
        let Some((Reference::Block((kind, type_name, name)), rest)) = parsed.transpose()? else {
            return Ok(None);
        };
        // This refuses an instance or attribute that does not exist.
        scope.eval(expr)?;
        let steps = rest.iter().filter_map(|access| match access {
            Access::Attribute(name) => Some(Ok(InstanceKey::Key(name.text.as_str().into()))),
            Access::Index(expr) => Some(key(scope, expr)),
            Access::Splat(..) => None,
        });
        let mut part = steps.collect::<Outcome<Vec<_>>>()?;
        let block = purlin_model::ResourceAddress::new(kind, type_name, name);
        let subject = block.instance(None).in_module(of.module().clone());
        let keying = self
            .config
            .resource(&subject.resource)
            .map(ResourceBlock::keying);
        let has_key = keying != Some(Keying::Single) && !part.is_empty();
        let key = has_key.then(|| match (keying, part.remove(0)) {
            (Some(Keying::ForEach), InstanceKey::Index(at)) => {
                InstanceKey::Key(at.to_string().into())
            }
            (Some(Keying::Count), InstanceKey::Key(text)) => {
                (text.parse()).map_or(InstanceKey::Key(text), InstanceKey::Index)
            }
            (_, key) => key,
        });
        let subject = subject.with_key(key);
        Ok(Some(Trigger { subject, part }))
    }

    /// The imports into a block's instances.
    pub fn imports(
        &self,
        block: &ResourceBlock,
    ) -> Result<BTreeMap<Address, Imported>, Diagnostics> {
        let mut found = BTreeMap::new();
        for import in block
            .imports
            .iter()
            .map(|&at| &self.config.root().imports[at])
        {
            let names = Names::new(self.reader(), ROOT_FRAME);
            let gathered = names.with(|scope| match import.repetition.expr() {
                None => self.gather(scope, import, &mut found),
                Some(for_each) => {
                    let collection = plain(scope, for_each, &Type::Dynamic, "for_each")?;
                    let pairs = entries(&collection, for_each.span)?.unwrap_or_default();
                    pairs.into_iter().try_for_each(|(key, value)| {
                        let each = Value::object([("key", key), ("value", value)]);
                        self.gather(&scope.bind("each", &each), import, &mut found)
                    })
                }
            });
            gathered.map_err(|faults| self.diagnose(faults))?;
        }
        Ok(found)
    }

    fn gather(
        &self,
        scope: &Scope,
        import: &Import,
        found: &mut BTreeMap<Address, Imported>,
    ) -> Outcome<()> {
        let address = reference::computed_address(&import.to, &|expr| key(scope, expr))?;
        let imported = Imported {
            locator: locator(scope, import).map_err(|faults| self.diagnose(faults)),
            source: self.config.sources.locate(import.to.span),
        };
        match found.insert(address.clone(), imported) {
            None => Ok(()),
            Some(_) => Err(invalid(
                import.to.span,
                format!("{address} is imported twice"),
            )),
        }
    }
}

fn invalid(span: Span, message: String) -> Faults {
    Fault::new("invalid_import", span, message).into()
}

/// A value that is known now, and may be shown.
fn plain(scope: &Scope, expr: &Expr, ty: &Type, role: &str) -> Outcome<Value> {
    let value = require(&scope.eval(expr)?, ty, expr.span, role)?;
    let problem = if !value.is_wholly_known() {
        "must be known at plan time"
    } else if !value.deep_marks().is_empty() {
        "cannot be sensitive or ephemeral"
    } else {
        return Ok(value);
    };
    Err(Fault::new("invalid_value", expr.span, format!("this {role} {problem}")).into())
}

fn key(scope: &Scope, expr: &Expr) -> Outcome<InstanceKey> {
    let message = "a key must be a string or a whole number";
    instance_key(&plain(scope, expr, &Type::Dynamic, "key")?)
        .ok_or_else(|| Fault::new("invalid_address", expr.span, message).into())
}

fn locator(scope: &Scope, import: &Import) -> Outcome<Locator> {
    let expr = &import.locator;
    if import.by_identity {
        let identity = plain(scope, expr, &Type::Dynamic, "identity")?;
        return match identity.fields() {
            Some(_) => Ok(Locator::Identity(KnownValue::omitting_unknowns(&identity))),
            None => Err(invalid(expr.span, "identity must be an object".into())),
        };
    }
    match plain(scope, expr, &Type::String, "id")?.as_str() {
        None | Some("") => Err(invalid(expr.span, "the id is empty".into())),
        Some(id) => Ok(Locator::ImportId(id.to_owned())),
    }
}
