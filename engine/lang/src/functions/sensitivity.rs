//! Functions that set, clear and test the sensitive mark.

use purlin_model::value::{Marks, Type, Value};

use super::{Function, Parameter};

pub(super) fn functions() -> Vec<Function> {
    let function = |name, body| Function::new(name, [Parameter::raw("value")], Type::Dynamic, body);
    vec![
        function("sensitive", |call| {
            Ok(call.arguments[0].clone().with_marks(Marks::SENSITIVE))
        }),
        function("nonsensitive", |call| {
            let value = &call.arguments[0];
            Ok(value.clone().unmarked().with_marks(Marks {
                sensitive: false,
                ..value.marks()
            }))
        }),
        function("issensitive", |call| {
            let value = &call.arguments[0];
            // An unknown may yet turn out to be sensitive.
            let open = value.is_unknown() && !value.marks().sensitive;
            Ok(if open {
                Value::unknown(Type::Bool)
            } else {
                value.marks().sensitive.into()
            })
        }),
    ]
}
