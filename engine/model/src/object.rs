//! A real object, in its provider's words.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Fields, KnownValue, Mode, ProviderSource, Value};

/// What a provider said about a real object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub attributes: KnownValue,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub private: Private,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub physical_id: Option<String>,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub locator: Option<Locator>,
    /// Of the form that a [`Locator::Identity`] has.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub identity_version: u64,
}

/// Bytes that only their provider understands. They may be secret.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Private(#[serde(with = "serde_bytes")] pub Vec<u8>);

/// How to find an object with no stored state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Locator {
    ImportId(String),
    Identity(KnownValue),
}

/// Equal identities mean one object, in any stack.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Identity {
    /// In its [canonical](ProviderSource::canonical) spelling.
    pub provider: ProviderSource,
    pub type_name: Arc<str>,
    pub mode: Mode,
    pub physical_id: String,
}

impl Object {
    /// One of which nothing is known but its attributes.
    pub fn new(attributes: KnownValue) -> Self {
        Self {
            attributes,
            private: Private::default(),
            physical_id: None,
            locator: None,
            identity_version: 0,
        }
    }

    /// What links and policies call it: its import id, or else an `id` attribute that is no secret.
    pub fn id(&self) -> Option<&str> {
        if let Some(Locator::ImportId(id)) = &self.locator {
            return Some(id);
        }
        let id = self.attributes.fields()?.get("id")?;
        let secret = id.marks().sensitive || self.attributes.marks().sensitive;
        id.as_str().filter(|_| !secret)
    }
}

impl fmt::Debug for Private {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({} private bytes)", self.0.len())
    }
}

/// Lays attributes over inputs. An attribute that repeats a sensitive input stays sensitive.
pub fn overlay(inputs: &Value, attributes: &Value) -> Value {
    let none = Fields::default();
    let [below, top] = [inputs, attributes].map(|side| side.fields().unwrap_or(&none));
    Value::of_fields(below.under(top, |input, attribute| {
        let attribute = attribute.clone().with_marks(attributes.marks());
        match input {
            Some(input) => attribute.with_marks_from(input),
            None => attribute,
        }
    }))
}
