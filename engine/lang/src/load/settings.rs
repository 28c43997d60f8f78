//! The `terraform` and `purlin` blocks.

use purlin_model::{ProviderSource, Type};

use super::Loader;
use super::arguments::{Arguments, items};
use super::call::provider_name;
use super::version::{LANGUAGE_LEVEL, VersionConstraints};
use crate::config::Requirement;
use crate::eval;
use crate::fault::{Collect, Fault, Outcome};
use crate::syntax::{Attribute, Block, Body, Expr, ExprKind, Name};

pub(super) const A_CONSTRAINT: &str = r#"a version constraint, such as ">= 1.5, < 2.0""#;

impl Loader {
    pub(super) fn terraform(&mut self, block: Block) {
        self.labels(&block, []);
        let mut arguments = Arguments::of(block);
        arguments.refuse(&["encryption", "experiments", "language"]);
        for block in arguments.blocks("provider_meta") {
            self.provider_meta(block);
        }
        if let Some((constraints, span)) =
            arguments.parsed("required_version", A_CONSTRAINT, VersionConstraints::parse)
            && !constraints.allow_language_level()
        {
            let (major, minor) = LANGUAGE_LEVEL;
            let message = format!(
                "required_version excludes {major}.{minor}, the language level that Purlin implements"
            );
            self.faults.push(
                Fault::new("unsupported_version", span, message).help("Widen the constraint."),
            );
        }
        for block in [arguments.blocks("backend"), arguments.blocks("cloud")]
            .into_iter()
            .flatten()
        {
            // A backend's settings are often credentials.
            block
                .body
                .attributes
                .iter()
                .for_each(|attribute| self.config.sources.hide_literals(&attribute.value));
            let message = format!(
                "this `{}` block has no effect, since Purlin keeps its own state",
                block.kind.text
            );
            let help = "`purlin state import` brings that state in. That, or removing the block, silences this.";
            if self.is_root() {
                self.config.backend = Some(block.header());
            }
            self.faults.push(
                Fault::new("backend_ignored", block.header(), message)
                    .help(help)
                    .warning(),
            );
        }
        for block in arguments.unlabelled_blocks("required_providers") {
            self.faults.extend(
                block
                    .body
                    .blocks
                    .iter()
                    .map(|nested| nested.kind.is_an_argument()),
            );
            for Attribute { name, value } in block.body.attributes {
                let is_new =
                    self.declare(format!("the required provider {}", name.text), name.span);
                if let Some(requirement) = self
                    .faults
                    .keep(requirement(&name, value))
                    .filter(|_| is_new)
                {
                    self.module.requirements.insert(name.text, requirement);
                }
            }
        }
        arguments.finish(&mut self.faults);
    }

    fn provider_meta(&mut self, block: Block) {
        let Some([name]) = self.labels(&block, ["PROVIDER"]) else {
            return;
        };
        let nested = block.body.blocks.iter();
        self.faults
            .extend(nested.map(|block| block.kind.is_an_argument()));
        let fields = block.body.attributes.iter().filter_map(|argument| {
            let value = self.faults.keep(eval::constant(&argument.value, false))?;
            Some((argument.name.text.clone(), value))
        });
        let meta = purlin_model::Value::object(fields);
        if self.declare(
            format!("the provider_meta of {}", name.text),
            block.header(),
        ) {
            self.module.provider_meta.insert(name.text, meta);
        }
    }

    pub(super) fn purlin(&mut self, block: Block) {
        if !self.is_root() {
            let message = "this `purlin` block has no effect, since it is not in the root module";
            let fault = Fault::new("purlin_block_ignored", block.header(), message);
            return self.faults.push(fault.warning());
        }
        self.labels(&block, []);
        for Attribute { name, .. } in &block.body.attributes {
            self.declare(format!("the setting {}", name.text), name.span);
        }
        let mut arguments = Arguments::of(block);
        let mut setting = |name| {
            let text = arguments.parsed(name, "some text", |text| {
                (!text.is_empty()).then(|| text.to_owned())
            });
            text.map(|(text, _)| text)
        };
        self.config.stack_name = self.config.stack_name.take().or(setting("stack"));
        self.config.engine_url = self.config.engine_url.take().or(setting("engine"));
        if let Some((paths, span)) = arguments.constant("include", &Type::list(Type::String)) {
            for path in paths.children() {
                let path =
                    self.faults
                        .keep(eval::require(path, &Type::String, span, "path to include"));
                self.config
                    .includes
                    .extend(path.and_then(|path| path.as_str().map(str::to_owned)));
            }
        }
        let mut asks = |name, default: &str| {
            let parse = |text: &str| (text == default || text == "ask").then_some(text == "ask");
            let given = arguments.parsed(name, &format!("{default:?} or \"ask\""), parse);
            given.is_some_and(|(asks, _)| asks)
        };
        self.config.asks_if_gone |= asks("on_gone", "recreate");
        self.config.asks_if_orphaned |= asks("on_orphan", "delete");
        arguments.finish(&mut self.faults);
    }
}

/// Reads `{ source = …, version = … }`, or the older form that is a version alone.
fn requirement(provider: &Name, value: Expr) -> Outcome<Requirement> {
    let attributes = match *value.kind {
        ExprKind::Object(entries) => {
            let attribute = |(key, value): (Expr, Expr)| {
                let text = eval::require(
                    &eval::constant(&key, false)?,
                    &Type::String,
                    key.span,
                    "key",
                )?;
                let name = Name {
                    text: text.as_str().unwrap_or_default().to_owned(),
                    span: key.span,
                };
                Ok(Attribute { name, value })
            };
            entries.into_iter().map(attribute).collect::<Outcome<_>>()?
        }
        _ => vec![Attribute {
            name: Name {
                text: "version".to_owned(),
                span: value.span,
            },
            value,
        }],
    };
    let body = Body {
        attributes,
        ..Body::default()
    };
    let mut arguments = Arguments::of(Block {
        kind: provider.clone(),
        labels: Vec::new(),
        body,
    });
    let mut aliases = Vec::new();
    if let Some(list) = arguments.take("configuration_aliases") {
        for item in items(list, "providers")? {
            let alias = provider_name(&item).filter(|alias| *alias.name == provider.text);
            aliases.push(alias.ok_or_else(|| {
                let message = format!("this does not name a configuration of {}", provider.text);
                Fault::new("invalid_value", item.span, message)
                    .help(format!("Write {}.ALIAS, without quotes.", provider.text))
            })?);
        }
    }
    let source = arguments.parsed(
        "source",
        r#"a provider's source, such as "hashicorp/aws""#,
        |text| {
            let source = ProviderSource::parse(text);
            (source.parts().is_some() || source.implied().is_some() || source.is_built_in())
                .then(|| text.to_owned())
        },
    );
    let version = arguments.parsed("version", A_CONSTRAINT, |text| {
        VersionConstraints::parse(text).map(|_| text.to_owned())
    });
    let mut faults = Vec::new();
    arguments.finish(&mut faults);
    faults.or(Requirement {
        source: source.map(|(text, _)| text),
        version,
        aliases,
    })
}
