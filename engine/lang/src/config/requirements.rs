//! Which providers a configuration needs, and what a source that leaves parts out means.

use std::collections::{BTreeMap, BTreeSet};

use purlin_model::{CallPath, ProviderSource};

use super::{Config, Module};

/// One module's need for one provider.
pub struct RequiredProvider {
    pub module: CallPath,
    pub source: ProviderSource,
    /// As written.
    pub constraints: Option<String>,
    /// The module gives only its bare name.
    pub by_name: bool,
}

impl Config {
    /// Settles what each source means, for all modules alike, since they share `provider` blocks.
    ///
    /// A bare name is `hashicorp/NAME` if a module names that, or else unless `is_native` says
    /// otherwise. A provider of the default registry is on Terraform's if a module names it there.
    pub(crate) fn infer_sources(&mut self, is_native: impl Fn(&ProviderSource) -> bool) {
        let written = self.modules.iter().flat_map(|module| {
            (module.provider_names(None).into_iter()).map(|name| module.provider_source(name))
        });
        let written: BTreeSet<ProviderSource> = written.collect();
        let meaning = |source: &ProviderSource| {
            let full = source.implied().unwrap_or_else(|| source.clone());
            let terraforms = full.on_terraform_registry();
            let meant = match written.contains(&terraforms) {
                true => terraforms,
                false if written.contains(&full) || !is_native(source) => full,
                false => source.clone(),
            };
            (source.clone(), meant)
        };
        // A caller that never mentions a provider still passes its default one down, by bare name.
        let bare = written
            .iter()
            .map(|source| ProviderSource::parse(source.name()));
        let bare = Vec::from_iter(bare);
        self.meanings = BTreeMap::from_iter(written.iter().chain(&bare).map(meaning));
        for at in 0..self.modules.len() {
            let module = &self.modules[at];
            let meant = |name: &str| (name.into(), self.meaning(module.provider_source(name)));
            let names = module.provider_names(None).into_iter();
            self.modules[at].sources = names.map(meant).collect();
        }
    }

    pub(super) fn source_in(&self, module: &Module, name: &str) -> ProviderSource {
        let settled = module.sources.get(name).cloned();
        settled.unwrap_or_else(|| self.meaning(module.provider_source(name)))
    }

    pub(crate) fn meaning(&self, written: ProviderSource) -> ProviderSource {
        self.meanings.get(&written).cloned().unwrap_or(written)
    }

    /// Callers come first.
    pub fn required_providers(&self) -> Vec<RequiredProvider> {
        // A test's `provider` blocks are offered to each of its modules, needed or not.
        let test_file = self.test.as_ref().map(|test| test.file);
        let names = Vec::from_iter(self.modules.iter().map(|m| m.provider_names(test_file)));
        let mut required = Vec::new();
        for node in &self.nodes {
            let module = &self.modules[node.module];
            for &name in &names[node.module] {
                let written = module.provider_source(name);
                let version = (module.requirements.get(name)).and_then(|r| r.version.as_ref());
                required.push(RequiredProvider {
                    module: node.path.clone(),
                    by_name: written.implied().is_some(),
                    source: self.meaning(written),
                    constraints: version.map(|(text, _)| text.clone()),
                });
            }
        }
        required
    }
}

impl Module {
    /// The local names of all the providers that it mentions, but for the blocks of one file.
    fn provider_names(&self, left_out: Option<u32>) -> BTreeSet<&str> {
        let blocks = (self.providers.iter()).filter(|block| Some(block.header.file) != left_out);
        let passed = self.calls.iter().flat_map(|call| call.providers.values());
        let chosen = self.resources.iter().map(|block| &block.provider);
        let addresses = (chosen.chain(passed).map(|choice| &choice.address))
            .chain(blocks.map(|block| &block.address));
        (addresses.map(|address| &*address.name))
            .chain(self.requirements.keys().map(String::as_str))
            .chain(self.function_providers.iter().map(String::as_str))
            .collect()
    }
}
