//! The lockfile's text. Fields are declared in the order in which they are written.

use std::collections::BTreeMap;
use std::{fmt, io};

use purlin_lang::Files;
use purlin_model::link::Link;
use purlin_model::{Address, BlockKind, Diagnostic, KnownValue, ProviderSource, StageId};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value as Json;

use super::Lockfile;
use crate::statefile;

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    links: Distinct<Listed>,
    stack: String,
    stage: String,
    version: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Listed {
    id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    identity: Option<Distinct<Json>>,
    provider: String,
    r#type: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    via: Option<String>,
}

/// An object that refuses a repeated key, as a careless merge leaves.
#[derive(Serialize)]
struct Distinct<T>(BTreeMap<String, T>);

impl Lockfile {
    pub fn name(stage: &StageId) -> String {
        format!("links.{}.lock.json", stage.stage)
    }

    /// The stage's file, if the stack has one.
    pub fn load(files: &dyn Files, stage: &StageId) -> Result<Option<Self>, Diagnostic> {
        match files.read(&Self::name(stage)) {
            Ok(bytes) => Self::parse(&bytes, stage).map(Some),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(invalid(stage, format!("it cannot be read: {cause}"))),
        }
    }

    pub fn parse(bytes: &[u8], stage: &StageId) -> Result<Self, Diagnostic> {
        let invalid = |fault: String| invalid(stage, fault);
        let text = purlin_lang::decode_text(bytes).map_err(|fault| invalid(fault.into()))?;
        // Before the shape, which another version may well change.
        match version_of(&text).map_err(invalid)? {
            VERSION => decode(&text, stage).map_err(invalid),
            other => {
                let fault = format!("it has version {other}, and this Purlin reads {VERSION}");
                Err(invalid(fault).with_help_to_upgrade())
            }
        }
    }

    pub fn text(&self, stage: &StageId) -> String {
        let links = self.links.iter().map(|(address, link)| {
            let identity = (link.identity.as_ref()).and_then(|id| statefile::encode(id, &id.ty()));
            let listed = Listed {
                id: link.id.clone(),
                identity: match identity {
                    Some(Json::Object(parts)) => Some(Distinct(parts.into_iter().collect())),
                    _ => None,
                },
                provider: link.provider.to_string(),
                r#type: link.type_name.to_string(),
                via: link.via.clone(),
            };
            (address.to_string(), listed)
        });
        let document = Document {
            links: Distinct(links.collect()),
            stack: stage.stack.clone(),
            stage: stage.stage.clone(),
            version: VERSION,
        };
        serde_json::to_string_pretty(&document).expect("its keys are all strings") + "\n"
    }
}

fn invalid(stage: &StageId, fault: String) -> Diagnostic {
    let summary = format!("{} is invalid: {fault}", Lockfile::name(stage));
    Diagnostic::error("lockfile_invalid", summary).with_help(
        "Restore it from git. If this engine's state is whole, `purlin links export -force` writes \
         it afresh.",
    )
}

fn version_of(text: &str) -> Result<u64, String> {
    if text.trim().is_empty() {
        return Err("it is empty".to_owned());
    }
    let outline: Json = serde_json::from_str(text).map_err(|fault| fault.to_string())?;
    let version = outline["version"].as_u64().filter(|version| *version > 0);
    version.ok_or_else(|| "it is not an object with a version".to_owned())
}

fn decode(text: &str, stage: &StageId) -> Result<Lockfile, String> {
    let document: Document = serde_json::from_str(text).map_err(|fault| fault.to_string())?;
    let written_for = StageId::new(document.stack, document.stage);
    if written_for != *stage {
        return Err(format!("it is for {written_for}, and this is {stage}"));
    }
    let mut links = BTreeMap::new();
    for (key, listed) in document.links.0 {
        let address = key.parse::<Address>().ok();
        let address = (address.filter(|address| address.resource.kind == BlockKind::Resource))
            .ok_or_else(|| format!("{key:?} is not the address of a resource"))?;
        let link = link(listed).map_err(|fault| format!("the link of {address} {fault}"))?;
        if links.insert(address, link).is_some() {
            return Err(format!("{key:?} is listed twice"));
        }
    }
    Ok(Lockfile { links })
}

fn link(listed: Listed) -> Result<Link, &'static str> {
    if [&listed.id, &listed.provider, &listed.r#type]
        .into_iter()
        .any(String::is_empty)
    {
        return Err("has an empty id, provider or type");
    }
    let identity = listed.identity.map(|parts| {
        let value = statefile::decode_untyped(&Json::Object(parts.0.into_iter().collect()));
        value
            .as_ref()
            .map(KnownValue::omitting_unknowns)
            .ok_or("has a number out of range")
    });
    Ok(Link {
        provider: ProviderSource::parse(&listed.provider),
        type_name: listed.r#type.into(),
        id: listed.id,
        identity: identity.transpose()?,
        via: listed.via,
    })
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Distinct<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(BTreeMap::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Distinct<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if self.0.contains_key(&key) {
                return Err(de::Error::custom(format_args!("{key:?} is listed twice")));
            }
            self.0.insert(key, map.next_value()?);
        }
        Ok(self)
    }
}
