//! Which provider: a plugin's bare name, such as `fs`, or `HOST/NAMESPACE/TYPE`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ProviderSource(pub(super) Arc<str>);

impl ProviderSource {
    /// The engine's own `terraform_data`.
    pub const TERRAFORM: &str = "terraform.io/builtin/terraform";
    /// The engine's own `purlin_stack`.
    pub const PURLIN: &str = "purlin";
    /// The host of a source that names none.
    pub const DEFAULT_REGISTRY: &str = "registry.opentofu.org";
    /// What Terraform takes that host to be.
    const TERRAFORM_REGISTRY: &str = "registry.terraform.io";
    const MOCK: &str = "mock of ";

    /// Gives `NAMESPACE/TYPE` the default host. A bare name stays bare.
    pub fn parse(text: &str) -> Self {
        let text = text.to_lowercase().replacen(":443/", "/", 1);
        Self(match text.matches('/').count() {
            0 if text == "terraform" => Self::TERRAFORM.into(),
            1 => format!("{}/{text}", Self::DEFAULT_REGISTRY).into(),
            _ => text.into(),
        })
    }

    /// Whether it lives inside the engine.
    pub fn is_built_in(&self) -> bool {
        [Self::TERRAFORM, Self::PURLIN].contains(&self.as_str())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The source of a mock of this provider. Rows remember it, so a made-up object can never
    /// reach the real one.
    pub fn mock(&self) -> Self {
        Self(format!("{}{}", Self::MOCK, self.0).into())
    }

    /// The provider that this is a mock of.
    pub fn mocked(&self) -> Option<Self> {
        Some(Self(self.0.strip_prefix(Self::MOCK)?.into()))
    }

    /// The last part.
    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// The host, namespace and type of a provider that `init` installs. Each is safe in a path.
    pub fn parts(&self) -> Option<[&str; 3]> {
        let is_valid = |part: &&str| {
            part.starts_with(char::is_alphanumeric)
                && (part.chars()).all(|c| c.is_alphanumeric() || "-_.:".contains(c))
        };
        let parts: [&str; 3] = Vec::from_iter(self.0.split('/')).try_into().ok()?;
        (parts.iter().all(is_valid) && *self.0 != *Self::TERRAFORM).then_some(parts)
    }

    /// What a bare name means when no native provider has it.
    pub fn implied(&self) -> Option<Self> {
        let is_bare = !self.0.contains('/') && *self.0 != *Self::PURLIN;
        let implied = is_bare.then(|| Self::parse(&format!("hashicorp/{self}")));
        implied.filter(|implied| implied.parts().is_some())
    }

    /// The address of a provider or module, without its host if that is either public registry.
    pub fn without_public_registry(address: &str) -> &str {
        match address.split_once('/') {
            Some((Self::DEFAULT_REGISTRY | Self::TERRAFORM_REGISTRY, rest)) => rest,
            _ => address,
        }
    }

    /// One spelling for a provider that both public registries serve.
    pub fn canonical(&self) -> Self {
        match self.0.split_once('/') {
            Some((Self::TERRAFORM_REGISTRY, rest)) => {
                Self(format!("{}/{rest}", Self::DEFAULT_REGISTRY).into())
            }
            _ => self.clone(),
        }
    }

    /// Puts a provider of the default registry on Terraform's. Any other stays as it is.
    pub fn on_terraform_registry(&self) -> Self {
        match self.parts() {
            Some([Self::DEFAULT_REGISTRY, namespace, name]) => {
                Self(format!("{}/{namespace}/{name}", Self::TERRAFORM_REGISTRY).into())
            }
            _ => self.clone(),
        }
    }
}
