//! Reads a backend's `config`. A setting that nothing takes is refused by name.

use std::collections::BTreeMap;

use purlin_model::{Diagnostic, Path, Type, Value};

use crate::{Result, Surroundings};

pub struct Settings<'a> {
    /// Those that are set and not yet taken.
    left: BTreeMap<String, Value>,
    /// The name of the object that holds them, and a dot.
    prefix: String,
    pub surroundings: Surroundings<'a>,
}

pub fn invalid(summary: impl Into<String>) -> Diagnostic {
    Diagnostic::error("invalid_backend", summary)
        .with_path(Path::attribute("config"))
        .with_help("`config` takes the settings of that backend's own block.")
}

impl<'a> Settings<'a> {
    pub fn new(config: &Value, surroundings: Surroundings<'a>) -> Result<Self> {
        let mut left = match config.fields() {
            Some(fields) => (fields.owned().map(|(name, value)| (name.into(), value))).collect(),
            None if config.is_null() => BTreeMap::new(),
            None => return Err(invalid("`config` must be an object")),
        };
        left.retain(|_, value| !value.is_null());
        Ok(Self {
            left,
            prefix: String::new(),
            surroundings,
        })
    }

    fn take(&mut self, name: &str, ty: &Type) -> Result<Option<Value>> {
        let value = self.left.remove(name).map(|value| value.convert(ty));
        let unfit = |_| invalid(format!("the setting {}{name} must be {ty}", self.prefix));
        value.transpose().map_err(unfit)
    }

    /// For a setting that may be empty on purpose.
    pub fn raw_text(&mut self, name: &str) -> Result<Option<String>> {
        let value = self.take(name, &Type::String)?;
        Ok(value.as_ref().and_then(Value::as_str).map(str::to_owned))
    }

    /// The setting, or else the first of these environment variables. Empty text is none.
    pub fn text(&mut self, name: &str, variables: &[&str]) -> Result<Option<String>> {
        let text = self.raw_text(name)?.filter(|text| !text.is_empty());
        Ok(text.or_else(|| self.surroundings.variable(variables)))
    }

    pub fn required(&mut self, name: &str, variables: &[&str]) -> Result<String> {
        let text = self.text(name, variables)?;
        text.ok_or_else(|| {
            let or = String::from_iter(variables.iter().map(|name| format!(", or {name}")));
            invalid(format!(
                "the backend needs the setting {}{name}{or}",
                self.prefix
            ))
        })
    }

    pub fn parsed<T>(
        &mut self,
        name: &str,
        variables: &[&str],
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let text = self.text(name, variables)?;
        let unfit = || {
            invalid(format!(
                "the setting {}{name} must be {expected}",
                self.prefix
            ))
        };
        text.map(|text| parse(&text).ok_or_else(unfit)).transpose()
    }

    pub fn flag(&mut self, name: &str, variables: &[&str]) -> Result<bool> {
        let parse = |text: &str| text.to_ascii_lowercase().parse().ok();
        Ok(self.parsed(name, variables, "true or false", parse)? == Some(true))
    }

    pub fn number(&mut self, name: &str, variables: &[&str]) -> Result<Option<u32>> {
        self.parsed(name, variables, "a whole number", |text| text.parse().ok())
    }

    pub fn list(&mut self, name: &str) -> Result<Vec<String>> {
        let list = self.take(name, &Type::list(Type::String))?;
        let items = list.iter().flat_map(Value::children);
        Ok(items.filter_map(Value::as_str).map(str::to_owned).collect())
    }

    pub fn map(&mut self, name: &str) -> Result<Vec<(String, String)>> {
        let map = self.take(name, &Type::map(Type::String))?;
        let fields = map.iter().filter_map(Value::fields).flatten();
        let fields =
            fields.filter_map(|(key, value)| Some((key.to_string(), value.as_str()?.to_owned())));
        Ok(fields.collect())
    }

    /// Reads a setting that is an object of settings.
    pub fn nested<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(object) = self.left.remove(name) else {
            return Ok(None);
        };
        let mut inner = Self::new(&object, self.surroundings)
            .map_err(|_| invalid(format!("the setting {name} must be an object")))?;
        inner.prefix = format!("{name}.");
        let found = read(&mut inner)?;
        inner.finish().map(|()| Some(found))
    }

    /// For settings that have no bearing on a read.
    pub fn ignore(&mut self, names: &[&str]) {
        self.left.retain(|name, _| !names.contains(&name.as_str()));
    }

    pub fn finish(self) -> Result<()> {
        let Some(name) = self.left.keys().next() else {
            return Ok(());
        };
        let name = format!("{}{name}", self.prefix);
        let summary = format!("terraform_remote_state does not support the setting {name:?}");
        Err(Diagnostic::error("unsupported", summary)
            .with_path(Path::attribute("config"))
            .with_help("Check its spelling, or remove it."))
    }
}
