//! The built-in functions. Each declares its parameters, and [`Function::invoke`] deals with
//! conversion, nulls, unknowns and marks on its behalf.

mod collections;
mod conversions;
mod encoding;
mod files;
mod format;
mod format_number;
mod maps;
mod numbers;
mod sensitivity;
mod signature;
mod strings;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub(crate) use encoding::from_json;
pub(crate) use signature::Invocation;
use signature::{Function, Parameter};

use crate::fault::{Fault, Outcome};
use crate::syntax::Call;

static TABLE: LazyLock<BTreeMap<&str, Function>> = LazyLock::new(|| {
    let families = [
        collections::functions(),
        conversions::functions(),
        encoding::functions(),
        files::functions(),
        format::functions(),
        maps::functions(),
        numbers::functions(),
        sensitivity::functions(),
        strings::functions(),
    ];
    families
        .into_iter()
        .flatten()
        .map(|function| (function.name, function))
        .collect()
});

/// OpenTofu's functions that the table lacks.
const UNSUPPORTED: &str = "abs abspath alltrue anytrue base64decode base64encode base64gunzip \
    base64gzip base64sha256 base64sha512 basename bcrypt ceil chomp chunklist cidrcontains cidrhost \
    cidrnetmask cidrsubnet cidrsubnets coalescelist compact csvdecode dirname endswith \
    ephemeralasnull filebase64 filebase64sha256 filebase64sha512 fileexists filemd5 fileset filesha1 \
    filesha256 filesha512 floor formatdate formatlist indent index log matchkeys md5 one parseint \
    pathexpand plantimestamp pow regex regexall reverse rsadecrypt setintersection setproduct \
    setsubtract setunion sha1 sha256 sha512 signum slice sort startswith strcontains strrev substr \
    sum templatefile templatestring textdecodebase64 textencodebase64 timeadd timecmp timestamp \
    title transpose trim trimprefix trimsuffix urldecode urlencode uuid uuidv5 yamldecode yamlencode";

/// Checks what can be checked without evaluating, and gives the function. `try` and `can` are the
/// evaluator's own, so they give none.
pub(crate) fn check_call(call: &Call) -> Outcome<Option<&'static Function>> {
    let (name, span) = (call.name.text.as_str(), call.name.span);
    let count = call.arguments.len();
    let plain = name.strip_prefix("core::").unwrap_or(name);
    let fault = match (name, TABLE.get(plain)) {
        (_, Some(function)) if call.expands => return Ok(Some(function)),
        (_, Some(function)) => return function.check_count(count, span).map(|()| Some(function)),
        ("try" | "can", _) if call.expands => {
            Fault::unsupported(span, format!("`...` in {name}()"))
        }
        ("try", _) if count == 0 => {
            Fault::new("invalid_call", span, "try() takes at least 1 argument")
        }
        ("can", _) if count != 1 => Fault::new("invalid_call", span, "can() takes 1 argument"),
        ("try" | "can", _) => return Ok(None),
        _ if name.starts_with("provider::") => {
            Fault::unsupported(span, format!("provider functions, such as {name}()"))
        }
        _ if UNSUPPORTED.split(' ').any(|known| known == plain) => {
            Fault::unsupported(span, format!("the function {name}()"))
                .help("docs/language.md lists the functions that it has.")
        }
        _ => {
            let names = TABLE
                .keys()
                .copied()
                .chain(["try", "can"])
                .chain(UNSUPPORTED.split(' '));
            Fault::new(
                "unknown_function",
                span,
                format!("there is no function named {name:?}"),
            )
            .suggest(name, names)
        }
    };
    Err(fault.into())
}
