//! The `lifecycle` settings that read variables and locals.

use std::collections::BTreeMap;

use purlin_model::{Address, Diagnostics, ModulePath, ResourceAddress, Type, Value};

use super::Evaluation;
use super::frames::{FrameId, ROOT_FRAME};
use crate::config::{Lifecycle, Place, Resource};
use crate::eval::require;
use crate::fault::{Fault, Outcome};

/// A block's settings, which may differ between the instances of its module.
#[derive(Default)]
pub struct Lifecycles {
    shared: Option<Lifecycle>,
    by_module: BTreeMap<ModulePath, Lifecycle>,
}

impl Lifecycles {
    /// Absent if the settings came from a module instance that is gone.
    pub fn of(&self, instance: &Address) -> Option<&Lifecycle> {
        (self.shared.as_ref()).or_else(|| self.by_module.get(instance.module()))
    }

    /// This one is the same in all of them.
    pub fn create_before_destroy(&self) -> bool {
        let mut all = self.shared.iter().chain(self.by_module.values());
        all.any(|lifecycle| lifecycle.create_before_destroy)
    }
}

impl Evaluation<'_> {
    /// Call this before anything is published, since the settings must not read a resource.
    pub fn lifecycles(&self, block: &ResourceAddress) -> Result<Lifecycles, Diagnostics> {
        let settled = self.settle(self.find(block)?.place);
        settled.map_err(|faults| self.diagnose(faults))
    }

    fn settle(&self, place: Place) -> Outcome<Lifecycles> {
        let block = self.config.declaration(place);
        let mut lifecycles = Lifecycles::default();
        // A fault here counts only if some instance has it too.
        if let Ok(Some(shared)) = self.lifecycle_in(self.stand_in(ROOT_FRAME, place.node), block) {
            lifecycles.shared = Some(shared);
            return Ok(lifecycles);
        }
        let family = self.frames_of(place.node)?;
        let mut is_known = family.unexpanded.is_empty();
        for frame in family.frames {
            match self.lifecycle_in(frame, block)? {
                Some(own) => drop(lifecycles.by_module.insert(self.frame(frame).path, own)),
                None => is_known = false,
            }
        }
        let span = block.computed_flags.first().map(|(_, expr)| expr.span);
        let creates_first = lifecycles.create_before_destroy();
        if !is_known && self.variables.values().all(Value::is_wholly_known) {
            let message = "lifecycle settings must be known before anything is planned";
            let help = "Use only variables and locals that read no resource.";
            Err(Fault::new("constant_required", span, message)
                .help(help)
                .into())
        } else if lifecycles
            .by_module
            .values()
            .any(|own| own.create_before_destroy != creates_first)
        {
            let message = "create_before_destroy differs between the instances of this module";
            let help = "Give them all the same value, or call the module twice.";
            Err(Fault::new("invalid_value", span, message).help(help).into())
        } else {
            Ok(lifecycles)
        }
    }

    fn lifecycle_in(&self, frame: FrameId, block: &Resource) -> Outcome<Option<Lifecycle>> {
        let mut lifecycle = block.lifecycle.clone();
        for (flag, expr) in &block.computed_flags {
            let role = format!("value for {}", flag.name());
            let value = self.lasting(frame, expr, flag.name())?;
            match require(&value, &Type::Bool, expr.span, &role)?.as_bool() {
                Some(value) => flag.set(&mut lifecycle, value),
                None => return Ok(None),
            }
        }
        Ok(Some(lifecycle))
    }
}
