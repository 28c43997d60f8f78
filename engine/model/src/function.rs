//! The functions that providers offer to expressions.

use crate::provider::Reply;
use crate::{Type, Value};

/// A function is pure and quick, so a call holds up its thread, as reading a file does. It must
/// therefore not wait for anything that the caller's other calls may be holding.
pub trait Function: Send + Sync {
    fn signature(&self) -> &Signature;

    /// The arguments fit the signature.
    fn call(&self, arguments: &[Value]) -> Reply<Value>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    pub parameters: Vec<Parameter>,
    /// Takes any further arguments.
    pub variadic: Option<Parameter>,
    pub result: Type,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: String,
    pub ty: Type,
    pub allow_null: bool,
    /// Otherwise an argument with an unknown part gives an unknown result, without a call.
    pub allow_unknown: bool,
}
