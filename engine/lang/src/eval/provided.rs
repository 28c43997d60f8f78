//! Calls of providers' functions: `provider::NAME::FUNCTION(…)`.

use std::sync::Arc;

use purlin_model::function::{Function, Signature};
use purlin_model::{Diagnostics, Marks, ProviderSource, Value};

use super::{Scope, undecided};
use crate::fault::{Fault, Faults, Outcome, Span};
use crate::syntax::Call;

/// Where an [`Evaluation`](crate::Evaluation) finds providers' functions.
pub trait ProviderFunctions {
    /// Absent if the provider has no such function.
    fn find(
        &self,
        source: &ProviderSource,
        name: &str,
    ) -> Result<Option<Arc<dyn Function>>, Diagnostics>;
}

impl Scope<'_> {
    pub(super) fn call_provider(
        &self,
        [provider, name]: [&str; 2],
        call: &Call,
        arguments: Vec<Value>,
        span: Span,
    ) -> Outcome<Value> {
        let marks = (arguments.iter()).fold(Marks::NONE, |all, one| all.union(one.deep_marks()));
        let Some((functions, source)) = self.environment.provider(provider) else {
            return Ok(undecided().with_marks(marks));
        };
        let found = functions.find(&source, name);
        let function = found
            .map_err(|causes| unavailable(call, &causes, false))?
            .ok_or_else(|| {
                let message = format!("provider {source} has no function named {name:?}");
                let fault = Fault::new("unknown_function", call.name.span, message);
                fault
                    .help("Check the name, and the provider's version.")
                    .fatal()
            })?;
        let signature = function.signature();
        let Some(arguments) = fit(signature, call, arguments, span)? else {
            return Ok(Value::unknown(signature.result.clone()).with_marks(marks));
        };
        let (reply, secret) = (function.call(&arguments), self.secret || !marks.is_empty());
        match reply.value {
            Some(result) if !reply.diagnostics.has_errors() => Ok(result.with_marks(marks)),
            _ if !reply.answered => Err(unavailable(call, &reply.diagnostics, secret)),
            _ => {
                let message = format!(
                    "{}() failed: {}",
                    call.name.text,
                    reason(&reply.diagnostics, secret)
                );
                Err(Fault::new("invalid_call", span, message).into())
            }
        }
    }
}

/// Converts the arguments. Absent if one is unknown where the function does not take that.
fn fit(
    signature: &Signature,
    call: &Call,
    arguments: Vec<Value>,
    span: Span,
) -> Outcome<Option<Vec<Value>>> {
    let (name, given, least) = (&call.name.text, arguments.len(), signature.parameters.len());
    if given < least || (given > least && signature.variadic.is_none()) {
        let bound = signature.variadic.as_ref().map_or("", |_| "at least ");
        let plural = if least == 1 { "" } else { "s" };
        let message = format!("{name}() takes {bound}{least} argument{plural}, not {given}");
        return Err(Fault::new("invalid_call", span, message).into());
    }
    let parameters = (signature.parameters.iter()).chain(signature.variadic.iter().cycle());
    let (mut fitted, mut callable) = (Vec::new(), true);
    for (at, (argument, parameter)) in arguments.iter().zip(parameters).enumerate() {
        let converted = match argument.is_null() && !parameter.allow_null {
            true => Err("it must not be null".to_owned()),
            false => argument
                .convert(&parameter.ty)
                .map_err(|error| error.message),
        };
        fitted.push(converted.map_err(|why| {
            let message = format!("unsuitable {:?} for {name}(): {why}", parameter.name);
            let written = call.arguments.get(at).map_or(span, |expr| expr.span);
            Fault::new("invalid_call", written, message)
        })?);
        callable &= parameter.allow_unknown || argument.is_wholly_known();
    }
    Ok(callable.then_some(fitted))
}

/// The function gave no answer, which `try` must not take for a refusal.
fn unavailable(call: &Call, causes: &Diagnostics, secret: bool) -> Faults {
    let message = format!(
        "cannot call {}(): {}",
        call.name.text,
        reason(causes, secret)
    );
    let help = causes.first_error().map(|cause| cause.help.clone());
    let fault = Fault::new("function_unavailable", call.name.span, message);
    fault.help(help.unwrap_or_default()).fatal().into()
}

fn reason(causes: &Diagnostics, secret: bool) -> String {
    match causes.first_error() {
        _ if secret => "the reason is not shown, since it may repeat a secret".to_owned(),
        Some(cause) if cause.detail.is_empty() => cause.summary.clone(),
        Some(cause) => format!("{}: {}", cause.summary, cause.detail),
        None => "the provider gave no result".to_owned(),
    }
}
