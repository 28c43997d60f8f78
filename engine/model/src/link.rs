//! The tie between an address and an object, in terms that outlast the state.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::object::{Locator, Object};
use crate::row::{Generation, Row};
use crate::{Address, KnownValue, Marks, Mode, ProviderAddress, ProviderSource, Value};

/// A sensitive text that is shorter than this is part of an id by chance.
const TELLING_LENGTH: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub provider: ProviderSource,
    pub type_name: Arc<str>,
    pub id: String,
    /// What finds the object, where the id may not.
    pub identity: Option<KnownValue>,
    /// The provider block that reaches it, unless that is the root module's default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
}

/// One difference between the links lockfile and the state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relink {
    pub address: Address,
    pub in_lockfile: Option<String>,
    pub in_state: Option<String>,
    /// The engine has ended the lockfile's link, so it is not restored.
    pub ended: bool,
}

impl Link {
    pub fn via(block: &ProviderAddress) -> Option<String> {
        (*block != ProviderAddress::new(&block.name, None)).then(|| block.to_string())
    }

    pub fn same_as(&self, other: &Self) -> bool {
        self.key() == other.key()
    }

    /// The parts that tell one link from another. Both public registries have the same providers.
    pub fn key(&self) -> [&str; 3] {
        let provider = ProviderSource::without_public_registry(self.provider.as_str());
        [provider, &self.type_name, &self.id]
    }

    pub fn locator(&self) -> Locator {
        match &self.identity {
            Some(identity) => Locator::Identity(identity.clone()),
            None => Locator::ImportId(self.id.clone()),
        }
    }
}

impl Row {
    /// The generation whose object is in use: the newest that has one.
    pub fn linked(&self) -> Option<&Generation> {
        self.generations().find(|g| g.object().is_some())
    }
}

impl Generation {
    /// It may reveal a sensitive value.
    pub fn link(&self) -> Option<Link> {
        let object = self.object()?;
        Some(Link {
            provider: self.origin.provider.source.clone(),
            type_name: self.origin.type_name.clone(),
            id: object.id()?.to_owned(),
            identity: match &object.locator {
                Some(Locator::Identity(identity)) => Some(identity.clone()),
                _ => None,
            },
            via: Link::via(&self.origin.provider.address),
        })
    }

    /// The linked id as an input, which is sensitive if it cannot be shown.
    pub fn id_as_input(&self) -> Option<Value> {
        let id = Value::from(self.object()?.id()?);
        Some(match self.public_id() {
            Some(_) => id,
            None => id.with_marks(Marks::SENSITIVE),
        })
    }

    /// The linked id, if it can be shown.
    pub fn public_id(&self) -> Option<&str> {
        self.object()?.public_id(&self.declared.inputs)
    }

    /// The link, if it can be shown, and is not to a local stand-in.
    pub fn public_link(&self) -> Option<Link> {
        self.public_id()?;
        let live = self.origin.effective_mode() == Mode::Live;
        let mut link = self.link().filter(|_| live)?;
        link.identity.take_if(|identity| {
            let mut texts = identity.children().filter_map(Value::as_str);
            identity.deep_marks().sensitive || texts.any(|text| self.is_revealed_by(text))
        });
        Some(link)
    }

    fn is_revealed_by(&self, text: &str) -> bool {
        (self.object()).is_some_and(|object| object.is_revealed_by(text, &self.declared.inputs))
    }
}

impl Object {
    /// Its id, unless that would show a sensitive attribute or part of `inputs`.
    pub fn public_id(&self, inputs: &Value) -> Option<&str> {
        self.id().filter(|id| !self.is_revealed_by(id, inputs))
    }

    fn is_revealed_by(&self, text: &str, inputs: &Value) -> bool {
        reveals(text, &self.attributes, false) || reveals(text, inputs, false)
    }
}

fn reveals(text: &str, value: &Value, within_sensitive: bool) -> bool {
    let sensitive = within_sensitive || value.marks().sensitive;
    match value.as_str() {
        Some(_) if !sensitive => false,
        Some(secret) => text == secret || (secret.len() >= TELLING_LENGTH && text.contains(secret)),
        None => value.children().any(|part| reveals(text, part, sensitive)),
    }
}
