//! What the blocks of a samples file stand for.

use purlin_lang::{Config, Keying};
use purlin_model::{
    Address, BlockKind, Diagnostic, Diagnostics, Mode, Path, ProviderSource, ResourceAddress,
};

use super::Kit;
use super::checks::Unmet;
use crate::blocks::{Block, Blocks};
use crate::hosts;
use crate::session::{Session, Target};
use crate::transition::Settings;
use crate::wanted::Wanted;

/// What a `resource` block is for, going by the end of its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Create,
    Update,
    Replace,
}

/// The inputs for one type's trials.
pub(super) struct Sample<'a> {
    pub name: String,
    pub create: Inputs<'a>,
    pub update: Option<Inputs<'a>>,
    pub replace: Option<Inputs<'a>>,
}

/// One evaluated block, and the way to its provider.
#[derive(Clone)]
pub(super) struct Inputs<'a> {
    pub session: &'a Session<'a>,
    pub address: Address,
    pub target: Target,
    pub settings: Settings,
    pub wanted: Wanted,
}

impl Role {
    const ALL: [(Self, &str); 3] = [
        (Self::Create, "create"),
        (Self::Update, "update"),
        (Self::Replace, "replace"),
    ];

    /// With what comes before it in the name: `big_` for `big_update`.
    pub fn of(block: &ResourceAddress) -> Option<(Self, &str)> {
        let mut roles = Self::ALL.into_iter();
        let found = roles.find_map(|(role, word)| Some((role, block.name.strip_suffix(word)?)));
        found.filter(|(_, prefix)| {
            block.kind == BlockKind::Resource && (prefix.is_empty() || prefix.ends_with('_'))
        })
    }
}

fn sibling(block: &ResourceAddress, prefix: &str, word: &str) -> ResourceAddress {
    block.named(&format!("{prefix}{word}"))
}

impl<'a> Inputs<'a> {
    pub async fn of(session: &'a Session<'a>, block: &Block<'_>) -> Result<Self, Diagnostics> {
        let address = block.address().instance(None);
        let mode = block.lifecycle(&address).mode.unwrap_or(Mode::Live);
        let mode = block.schema.traits.has_local_mode.then_some(mode);
        let target = session.declared_target(&block.config.provider, &block.schema, mode);
        let mut wanted = Wanted::evaluate(session, block, &address)?;
        let Some(target) = target.await?.filter(|_| wanted.is_known()) else {
            let summary = format!("{address} or its provider block holds a value that is unknown");
            let help = "Use a constant or a variable in place of timestamp() or uuid().";
            return Err(invalid(session.config, block.address(), summary, help).into());
        };
        // Missing credentials are no fault of the provider's.
        let endpoint = session.endpoint(target.clone(), &address, None)?;
        wanted.inputs =
            hosts::resolve(session, &endpoint, &block.dependencies, &wanted.inputs).await?;
        Ok(Self {
            session,
            settings: Settings::declared(block, &address, &target, false),
            address,
            target,
            wanted,
        })
    }
}

/// The provider of the first sample, or of the first block if there is none.
pub fn tested_provider(config: &Config) -> Result<ProviderSource, Diagnostic> {
    let blocks = config.resources();
    let sample = blocks.iter().find(|b| Role::of(&b.address).is_some());
    let block = sample.or(blocks.first()).ok_or_else(|| {
        Diagnostic::error("invalid_samples", "the samples file has no blocks to try")
            .with_help("Add `resource \"TYPE\" \"create\" { ... }` for each type.")
    })?;
    Ok(config.provider_source(&block.provider))
}

fn invalid(config: &Config, block: &ResourceAddress, summary: String, help: &str) -> Diagnostic {
    Diagnostic::error("invalid_samples", summary)
        .with_help(help)
        .at(config.locate(block, &Path::root()))
}

pub(super) fn faults(kit: &Kit<'_>, blocks: &Blocks<'_>) -> Vec<Diagnostic> {
    let config = kit.home.config;
    let fault = |block: &Block<'_>| {
        let (address, role) = (block.address(), Role::of(block.address()));
        let instance = address.instance(None);
        let (problem, help) = if block.config.keying() != Keying::Single
            || !address.module.names().is_empty()
        {
            ("is repeated, or is in a module", "Write out each block.")
        } else if address.kind == BlockKind::Ephemeral {
            ("is ephemeral", "Use a variable.")
        } else if blocks.groups[block.group].is_cycle {
            ("is in a cycle", "Remove a reference.")
        } else if block.needs.iter().any(|need| Role::of(need).is_some()) {
            let help = "Samples come and go. Refer to a block with another name, which lasts.";
            ("refers to a sample", help)
        } else if config.provider_source(&block.config.provider) != *kit.provider && role.is_some()
        {
            let help = "Test one provider at a time. Give other providers' blocks other names.";
            ("is a sample of a second provider", help)
        } else if blocks.get(&sibling(address, role?.1, "create")).is_none() {
            let help = "Add a block of this type whose name ends in `create` instead.";
            ("has no sample to start from", help)
        } else {
            return None;
        };
        Some(invalid(
            config,
            address,
            format!("{instance} {problem}"),
            help,
        ))
    };
    blocks.iter().filter_map(fault).collect()
}

pub(super) async fn gather<'a>(
    kit: &Kit<'a>,
    blocks: &Blocks<'_>,
) -> Result<Vec<Sample<'a>>, Diagnostics> {
    let mut samples = Vec::new();
    for block in blocks.iter() {
        let Some((Role::Create, prefix)) = Role::of(block.address()) else {
            continue;
        };
        let create = Inputs::of(kit.home, block).await?;
        let variant = async |word| match blocks.get(&sibling(block.address(), prefix, word)) {
            // They stand for later versions of one block.
            Some(block) => Inputs::of(kit.home, block).await.map(|inputs| {
                let address = create.address.clone();
                Some(Inputs { address, ..inputs })
            }),
            None => Ok(None),
        };
        samples.push(Sample {
            name: match prefix.strip_suffix('_') {
                Some(label) => format!("{}.{label}", block.schema.name),
                None => block.schema.name.clone(),
            },
            update: variant("update").await?,
            replace: variant("replace").await?,
            create,
        });
    }
    Ok(samples)
}

pub(super) fn unmade(inputs: &Inputs<'_>, unmet: Unmet) -> Diagnostics {
    let summary = format!("{} could not be made", inputs.address);
    let error = Diagnostic::error("prerequisite_failed", summary)
        .with_detail(unmet.explain().1)
        .with_help("No sample is tried until every other block exists.");
    inputs.session.blame(&inputs.address, error).into()
}
