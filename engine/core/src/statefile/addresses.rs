//! How a state file names instances and providers.

use std::fmt;
use std::sync::Arc;

use purlin_model::address::AddressPrefix;
use purlin_model::{
    Address, BlockKind, CallPath, Diagnostic, InstanceKey, ModulePath, ProviderSource,
    ResourceAddress, Value,
};
use serde_json::Value as Json;

use super::{Object, Resource, invalid, too_old};

/// A provider's configuration, as in `module.a.provider["HOST/NAMESPACE/TYPE"].alias["key"]`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StoredProvider {
    pub module: CallPath,
    pub source: ProviderSource,
    pub alias: Option<Arc<str>>,
    pub key: Option<Arc<str>>,
}

/// The file's addresses are HCL, where a key must not seem to hold a template.
pub(crate) fn escaped(address: impl ToString) -> String {
    (address.to_string().replace("${", "$${")).replace("%{", "%%{")
}

fn unescaped(text: &str) -> String {
    text.replace("$${", "${").replace("%%{", "%{")
}

fn module(text: &str) -> Option<ModulePath> {
    match text.parse() {
        _ if text.is_empty() => Some(ModulePath::root()),
        Ok(AddressPrefix::Module(path)) => Some(path),
        _ => None,
    }
}

impl StoredProvider {
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        let plain = unescaped(text);
        let parts = plain.split_once("provider[\"");
        if text.contains("/-/") || (parts.is_none() && text.contains("provider.")) {
            return Err(too_old(format_args!(
                "{text:?} does not give a provider's source"
            )));
        }
        let read = || {
            let (within, rest) = parts?;
            let (source, rest) = rest.split_once("\"]")?;
            let within = module(within.strip_suffix('.').unwrap_or(within))?;
            // An alias and its key are written as a resource's name and key are.
            let named: Option<Address> = match rest {
                "" => None,
                _ => Some(
                    format!("provider.{}", rest.strip_prefix('.')?)
                        .parse()
                        .ok()?,
                ),
            };
            let key = match named.as_ref().and_then(|named| named.key.clone()) {
                Some(InstanceKey::Index(_)) => return None,
                Some(InstanceKey::Key(key)) => Some(key),
                None => None,
            };
            let source = ProviderSource::parse(source);
            let is_builtin = source.as_str() == ProviderSource::TERRAFORM;
            (is_builtin || source.parts().is_some()).then(|| Self {
                module: within.calls(),
                source,
                alias: named.map(|named| named.resource.name.clone()),
                key,
            })
        };
        read().ok_or_else(|| invalid(format_args!("{text:?} is not a provider's address")))
    }
}

impl fmt::Display for StoredProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}provider[\"{}\"]", self.module.prefix(), self.source)?;
        self.alias.iter().try_for_each(|a| write!(f, ".{a}"))?;
        let key = self.key.clone().map(InstanceKey::Key);
        key.iter().try_for_each(|key| f.write_str(&escaped(key)))
    }
}

impl Resource {
    pub fn address_of(&self, object: &Object) -> Result<Address, Diagnostic> {
        let read = || {
            let key = match &object.index_key {
                Json::Null => None,
                // Keys are normalised as any other text is.
                Json::String(key) => Some(InstanceKey::Key(Value::string(key).as_str()?.into())),
                number => Some(InstanceKey::Index(number.as_u64()?)),
            };
            let block = ResourceAddress::new(BlockKind::Resource, &self.r#type, &self.name);
            let address = block
                .instance(key)
                .in_module(module(&unescaped(&self.module))?);
            (address.to_string().parse() == Ok(address.clone())).then_some(address)
        };
        read().ok_or_else(|| {
            let (type_name, name) = (&self.r#type, &self.name);
            invalid(format_args!(
                "the resource {type_name:?} {name:?} has a bad name, module or key"
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn provider_addresses_print_as_they_were_written() {
        for text in [
            r#"provider["terraform.io/builtin/terraform"]"#,
            r#"module.provider.module.b.provider["example.com:8443/a/b"].west"#,
            r#"provider["registry.opentofu.org/hashicorp/aws"].by_region["a.\"b\"]"]"#,
        ] {
            assert_eq!(StoredProvider::parse(text).unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_key_that_looks_like_a_template_is_escaped_only_in_the_file() {
        let text = r#"provider["example.com/a/b"].by_path["a$${b}%%{c}$$${d}"]"#;
        let provider = StoredProvider::parse(text).unwrap();
        assert_eq!(provider.key.as_deref(), Some("a${b}%{c}$${d}"));
        assert_eq!(provider.to_string(), text);
    }

    #[test]
    fn old_and_malformed_provider_addresses_are_told_apart() {
        for (text, code) in [
            ("module.a.provider.aws.west", "state_too_old"),
            (
                r#"provider["registry.terraform.io/-/aws"]"#,
                "state_too_old",
            ),
            (r#"provider["fs"]"#, "invalid_state"),
            (r#"provider["a/../c"]"#, "invalid_state"),
            (r#"provider["a/b/c"].d[0]"#, "invalid_state"),
            ("", "invalid_state"),
        ] {
            assert_eq!(
                StoredProvider::parse(text).err().unwrap().code,
                code,
                "{text}"
            );
        }
    }
}
