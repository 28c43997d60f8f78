//! Conversion to and from JSON.

use serde_json::Value as Json;

use super::{Kind, Number, Value};
use crate::{Error, Result};

impl Value {
    /// Unknowns become null, and sensitive parts are revealed. Fails on an infinite number.
    pub fn to_json(&self) -> Result<Json> {
        Ok(match &self.kind {
            Kind::Null | Kind::Unknown => Json::Null,
            Kind::Bool(value) => Json::Bool(*value),
            Kind::Number(number) => Json::Number(number.0.parse().map_err(|_| {
                Error::new("not_json", format!("JSON cannot hold the number {self:?}"))
                    .help("Pass it as a string.")
            })?),
            Kind::String(text) => Json::String(text.clone()),
            Kind::List(elements) => elements.iter().map(Self::to_json).collect::<Result<_>>()?,
            Kind::Object(entries) => entries
                .iter()
                .map(|(key, value)| Ok((key.clone(), value.to_json()?)))
                .collect::<Result<_>>()?,
        })
    }
}

impl From<Json> for Value {
    fn from(json: Json) -> Self {
        match json {
            Json::Null => Self::NULL,
            Json::Bool(value) => value.into(),
            Json::Number(number) => Self::new(Kind::Number(Number(number.to_string()))),
            Json::String(text) => text.into(),
            Json::Array(elements) => Self::list(elements),
            Json::Object(entries) => Self::object(entries.into_iter().map(|(k, v)| (k, v.into()))),
        }
    }
}
