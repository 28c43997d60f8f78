//! YAML. It is read by a port of libyaml, from which OpenTofu's reader is ported too.

mod decode;
mod encode;
mod scalar;

use purlin_model::value::Type;

use super::{Function, Parameter};

pub(super) fn functions() -> Vec<Function> {
    let (text, value) = (
        Parameter::text("string"),
        Parameter::any("value").nullable().or_untyped(),
    );
    vec![
        Function::new("yamldecode", [text], Type::Dynamic, decode::decode).maybe_null(),
        Function::new("yamlencode", [value], Type::String, encode::encode).maybe_null(),
    ]
}
