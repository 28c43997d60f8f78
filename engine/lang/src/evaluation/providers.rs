//! The instances of a `provider` block that has `for_each`, and which one a resource uses.

use purlin_model::{Address, Diagnostics, InstanceKey, ProviderAddress, Type};

use super::Evaluation;
use super::frames::{FrameId, ROOT_FRAME, Which};
use super::instances::Keys;
use super::memo::Repeated;
use super::names::Names;
use crate::config::{Place, ProviderKey, ResourceBlock};
use crate::fault::{Fault, Outcome};

impl Evaluation<'_> {
    /// A written block's instances: itself, or one for each key. Absent while they are unknown.
    pub fn provider_instances(
        &self,
        block: &ProviderAddress,
    ) -> Result<Option<Vec<ProviderAddress>>, Diagnostics> {
        let keys = self
            .provider_keys(block)
            .map_err(|faults| self.diagnose(faults))?;
        let instance = |key: &Option<InstanceKey>| match key {
            Some(InstanceKey::Key(key)) => block.with_key(Some(key.clone())),
            _ => block.with_key(None),
        };
        Ok(keys.map(|keys| keys.iter().map(instance).collect()))
    }

    /// Whether a written block is known to have this instance.
    pub fn declares_provider(&self, provider: &ProviderAddress) -> bool {
        let key = provider.key.clone().map(InstanceKey::Key);
        matches!(self.provider_keys(provider), Ok(Some(keys)) if keys.binary_search(&key).is_ok())
    }

    /// The provider that an instance uses. Absent while its key is unknown.
    pub fn provider_of(&self, instance: &Address) -> Result<Option<ProviderAddress>, Diagnostics> {
        let block = self.find(&instance.resource)?;
        let Some(written) = &block.provider_key else {
            return Ok(Some(block.provider.clone()));
        };
        let chosen = self.choose(block, written, self.find_instance(instance)?.0, instance);
        chosen.map_err(|faults| {
            self.diagnose(faults)
                .into_iter()
                .map(|d| d.about(instance))
                .collect()
        })
    }

    fn provider_keys(&self, block: &ProviderAddress) -> Outcome<Option<std::sync::Arc<Keys>>> {
        match self.config.provider(block).map(|block| block.place) {
            Some(Place { node, at }) => {
                (self.reader()).keys(self.stand_in(ROOT_FRAME, node), Repeated::Provider(at))
            }
            None => Ok(Some(Default::default())),
        }
    }

    fn choose(
        &self,
        block: &ResourceBlock,
        written: &ProviderKey,
        mut frame: FrameId,
        instance: &Address,
    ) -> Outcome<Option<ProviderAddress>> {
        let (node, expr) = self.config.provider_key(block.place, written);
        let (mut of, mut which) = (
            Repeated::Block(block.place.at),
            Which::Exactly(instance.key.clone()),
        );
        while self.node(frame) != node
            && let Some((caller, at)) = self.frame(frame).caller
        {
            (of, which, frame) = (Repeated::Call(at), self.frame(frame).which, caller);
        }
        let names = Names::new(self.reader(), frame).of(of, &which);
        let key = names.with(|scope| scope.eval_as(expr, &Type::String, "provider's key"))?;
        let invalid = |message: String| Fault::new("invalid_providers", expr.span, message);
        if !key.marks().is_empty() {
            return Err(invalid("a provider's key cannot be sensitive".to_owned()).into());
        }
        let (Some(key), Some(_)) = (key.as_str(), self.provider_keys(&block.provider)?) else {
            return Ok(None);
        };
        let chosen = block.provider.with_key(Some(key.into()));
        match self.declares_provider(&chosen) {
            true => Ok(Some(chosen)),
            false => Err(invalid(format!("there is no provider {chosen}"))
                .help("Add the key to that block's for_each.")
                .into()),
        }
    }
}
