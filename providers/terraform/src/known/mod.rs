//! What we know of some types beyond their schemas, which say nothing of how an object is named or
//! whether it exists anywhere but in state. Of any other type, nothing is assumed.

use std::path::Path;

use crate::package::Package;
use crate::schema::Block;
use crate::value::{Value, json};

const IMPORT_IDS: &str = include_str!("import_ids.txt");
/// The publishers of the providers that the rules below are about.
const OFFICIAL: [&str; 2] = ["hashicorp", "opentofu"];

#[derive(Default)]
pub struct Known {
    /// A second create makes no second object.
    pub repeatable: bool,
    /// Text with attributes' names in braces.
    import_id: Option<&'static str>,
    /// An import id may end in `@REGION`.
    regional: bool,
    naming: Naming,
}

/// What tells an object from every other of its type, in any account or on any server.
#[derive(Default)]
enum Naming {
    #[default]
    Nothing,
    File,
    /// Its identity, where that has an account or an ARN in it, or else its own `arn`.
    Aws {
        own_arn: bool,
    },
}

impl Known {
    pub fn of(package: &Package, type_name: &str, block: &Block) -> Self {
        Self::new(package.namespace(), package.name(), type_name, block)
    }

    fn new(namespace: &str, provider: &str, type_name: &str, block: &Block) -> Self {
        let mut rows = IMPORT_IDS.lines().map(str::split_whitespace);
        let row = rows.find_map(|mut words| (words.next() == Some(type_name)).then_some(words));
        let mut row = row.into_iter().flatten();
        let mut known = Self {
            import_id: row.next(),
            ..Self::default()
        };
        match provider {
            _ if !OFFICIAL.contains(&namespace) => {}
            "null" | "random" | "time" | "tls" => known.repeatable = true,
            "local" if matches!(type_name, "local_file" | "local_sensitive_file") => {
                known.repeatable = true;
                known.naming = Naming::File;
            }
            "aws" => {
                known.regional = block
                    .attributes
                    .get("region")
                    .is_some_and(|a| a.optional && a.computed);
                let own_arn = row.next() == Some("arn");
                known.naming = Naming::Aws { own_arn };
            }
            _ => {}
        }
        known
    }

    /// From an object's state or inputs, if they have every part.
    pub fn import_id(&self, object: &Value) -> Option<String> {
        let mut pieces = self.import_id?.split('{');
        let mut id = pieces.next()?.to_owned();
        for piece in pieces {
            let (name, after) = piece.split_once('}')?;
            let part = match name.split_once('=') {
                Some((name, default)) if object.get(name).is_null() => default,
                Some((name, _)) => text(object, name)?,
                None => text(object, name)?,
            };
            id.extend([part, after]);
        }
        if let Some(region) = text(object, "region").filter(|_| self.regional) {
            id.extend(["@", region]);
        }
        Some(id)
    }

    /// The two accounts, if a read by name found an object in another one than it was made in.
    pub fn other_account<'v>(&self, stored: &'v Value, read: &'v Value) -> Option<[&'v str; 2]> {
        let account = |state| {
            text(state, "arn")?
                .split(':')
                .nth(4)
                .filter(|a| !a.is_empty())
        };
        let [was, now] = [account(stored)?, account(read)?];
        (matches!(self.naming, Naming::Aws { .. }) && was != now).then_some([was, now])
    }

    pub fn physical_id(&self, state: &Value, identity: Option<&Value>) -> Option<String> {
        match self.naming {
            Naming::Nothing => None,
            Naming::File => {
                let file = std::path::absolute(Path::new(text(state, "filename")?)).ok()?;
                file.into_os_string().into_string().ok()
            }
            Naming::Aws { own_arn: true } => text(state, "arn").map(str::to_owned),
            Naming::Aws { own_arn: false } => {
                let identity = identity?;
                text(identity, "account_id").or(text(identity, "arn"))?;
                // With a part missing, it could be the identity of several objects.
                let whole = identity.children().all(|(_, part)| !part.is_null());
                Some(
                    json::encode(identity, None)
                        .ok()
                        .filter(|_| whole)?
                        .to_string(),
                )
            }
        }
    }
}

fn text<'v>(object: &'v Value, name: &str) -> Option<&'v str> {
    match object.get(name) {
        Value::String(text) if !text.is_empty() => Some(text),
        Value::Number(number) => Some(number.as_str()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;

    fn known(source: &str, type_name: &str) -> Known {
        let (namespace, provider) = source.split_once('/').unwrap();
        Known::new(
            namespace,
            provider,
            type_name,
            &Block::new(BTreeMap::new(), BTreeMap::new()),
        )
    }

    fn object(fields: &[(&str, &str)]) -> Value {
        Value::Object(
            fields
                .iter()
                .map(|(n, v)| (n.to_string(), Value::string(v)))
                .collect(),
        )
    }

    #[test]
    fn an_import_id_needs_every_part() {
        let policy = known("hashicorp/aws", "aws_iam_role_policy");
        let id = policy.import_id(&object(&[("role", "web"), ("name", "logs")]));
        assert_eq!(id.as_deref(), Some("web:logs"));
        assert_eq!(policy.import_id(&object(&[("role", "web")])), None);
        let rule = known("hashicorp/aws", "aws_cloudwatch_event_rule");
        assert_eq!(
            rule.import_id(&object(&[("name", "e")])).as_deref(),
            Some("default/e")
        );
        let other = known("hashicorp/aws", "aws_other");
        assert_eq!(other.import_id(&object(&[("id", "x")])), None);
    }

    #[test]
    fn a_physical_id_comes_only_from_what_is_known_to_be_scoped() {
        let state = object(&[("id", "web"), ("arn", "arn:1")]);
        let id = |source, type_name, identity: &[(&str, &str)]| {
            known(source, type_name).physical_id(&state, Some(&object(identity)))
        };
        assert_eq!(
            id("hashicorp/aws", "aws_iam_role", &[]).as_deref(),
            Some("arn:1")
        );
        assert_eq!(id("someone/aws", "aws_iam_role", &[]), None);
        // Its `arn` is that of the secret, which all its versions share.
        let version = "aws_secretsmanager_secret_version";
        assert_eq!(id("hashicorp/aws", version, &[("name", "a")]), None);
        assert!(
            id(
                "hashicorp/aws",
                version,
                &[("name", "a"), ("account_id", "1")]
            )
            .is_some()
        );
        assert_eq!(id("hashicorp/random", "random_password", &[]), None);
    }

    #[test]
    fn the_table_is_well_formed() {
        let mut seen = BTreeSet::new();
        for line in IMPORT_IDS
            .lines()
            .filter(|l| !l.is_empty() && !l.starts_with('#'))
        {
            let words = Vec::from_iter(line.split_whitespace());
            let ([name, id] | [name, id, "arn"]) = words[..] else {
                panic!("{line}");
            };
            assert!(
                id.contains('{') && id.matches('{').count() == id.matches('}').count(),
                "{line}"
            );
            assert!(seen.insert(name), "{line}");
        }
    }

    #[test]
    fn a_namesake_in_another_account_is_not_the_object() {
        let role = |account| object(&[("arn", &format!("arn:aws:iam::{account}:role/app"))]);
        let (known, own) = (known("hashicorp/aws", "aws_iam_role"), role("111"));
        assert_eq!(
            known.other_account(&own, &role("222")),
            Some(["111", "222"])
        );
        assert_eq!(known.other_account(&own, &own), None);
        assert_eq!(known.other_account(&object(&[]), &own), None);
    }
}
