//! What the start of a traversal, such as `var.region` or `fs_file.page`, refers to.

use purlin_model::{Address, BlockKind, InstanceKey, Kind, ResourceAddress, Value};

use crate::fault::{Fault, Outcome, Span};
use crate::syntax::{Access, Expr};

#[derive(Clone, Copy)]
pub(crate) enum Reference<'a> {
    Variable(&'a str),
    Local(&'a str),
    Block(BlockName<'a>),
    CountIndex,
    EachKey,
    EachValue,
    /// `path.root` or `path.module`.
    StackFolder,
    WorkingFolder,
    Stage,
}

/// A block's kind, type and name. These sort as addresses do.
pub(crate) type BlockName<'a> = (BlockKind, &'a str, &'a str);

pub(crate) fn block_name(address: &ResourceAddress) -> BlockName<'_> {
    (address.kind, &address.type_name, &address.name)
}

/// Reads a reference, and gives the accesses that follow it.
pub(crate) fn parse<'n, 'a: 'n>(
    root: &'n str,
    accesses: &'a [Access],
    span: Span,
) -> Outcome<(Reference<'n>, &'a [Access])> {
    let name = |at: usize| match accesses.get(at) {
        Some(Access::Attribute(name)) => Some(name.text.as_str()),
        _ => None,
    };
    let invalid = |forms: &str| {
        Fault::new(
            "invalid_reference",
            span,
            "this is not a complete reference",
        )
        .help(format!("Write {forms}."))
    };
    let prefixed = |kind| match name(0).zip(name(1)) {
        Some((type_name, name)) => Ok((Reference::Block((kind, type_name, name)), &accesses[2..])),
        None => Err(invalid(&format!("{root}.TYPE.NAME")).into()),
    };
    let reference = match (root, name(0)) {
        ("data", _) => return prefixed(BlockKind::Data),
        ("task", _) => return prefixed(BlockKind::Task),
        ("resource", _) => return prefixed(BlockKind::Resource),
        ("var", Some(name)) => Ok(Reference::Variable(name)),
        ("local", Some(name)) => Ok(Reference::Local(name)),
        ("var" | "local", None) => Err(invalid(&format!("{root}.NAME"))),
        ("count", Some("index")) => Ok(Reference::CountIndex),
        ("count", _) => Err(invalid("count.index")),
        ("each", Some("key")) => Ok(Reference::EachKey),
        ("each", Some("value")) => Ok(Reference::EachValue),
        ("each", _) => Err(invalid("each.key or each.value")),
        ("path", Some("root" | "module")) => Ok(Reference::StackFolder),
        ("path", Some("cwd")) => Ok(Reference::WorkingFolder),
        ("path", _) => Err(invalid("path.module, path.root or path.cwd")),
        ("terraform" | "tofu", Some("workspace")) => Ok(Reference::Stage),
        ("terraform" | "tofu", Some("applying")) => {
            Err(Fault::unsupported(span, format!("{root}.applying")))
        }
        ("terraform" | "tofu", _) => Err(invalid(&format!("{root}.workspace"))),
        ("module" | "ephemeral" | "self", _) => {
            Err(Fault::unsupported(span, format!("references to `{root}`")))
        }
        (_, Some(name)) => Ok(Reference::Block((BlockKind::Resource, root, name))),
        (_, None) => Err(invalid(
            "var.NAME, local.NAME or TYPE.NAME, or put text in double quotes",
        )),
    }?;
    Ok((reference, &accesses[1..]))
}

/// Reads an expression that names a block or one of its instances, and nothing inside it.
pub(crate) fn address(expr: &Expr) -> Outcome<Address> {
    let invalid = || {
        Fault::new(
            "invalid_address",
            expr.span,
            "this is not the address of a resource",
        )
        .help("Write TYPE.NAME, TYPE.NAME[0] or TYPE.NAME[\"key\"], without quotes around it.")
    };
    let (root, accesses) = expr.as_traversal().ok_or_else(invalid)?;
    let (Reference::Block((kind, type_name, name)), rest) = parse(root, accesses, expr.span)?
    else {
        return Err(invalid().into());
    };
    let key = match rest {
        [] => None,
        [Access::Index(key)] => Some(
            key.as_literal()
                .and_then(instance_key)
                .ok_or_else(invalid)?,
        ),
        _ => return Err(invalid().into()),
    };
    Ok(ResourceAddress::new(kind, type_name, name).instance(key))
}

pub(crate) fn instance_key(value: &Value) -> Option<InstanceKey> {
    match value.kind() {
        Kind::String(key) => Some(InstanceKey::Key(key.clone())),
        Kind::Number(index) => u64::try_from(index.as_i64()?).ok().map(InstanceKey::Index),
        _ => None,
    }
}
