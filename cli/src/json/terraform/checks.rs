//! The `checks` of a plan.

use purlin_proto::v1::check::{Instance, Subject};
use purlin_proto::v1::{Check, CheckStatus};
use serde_json::{Value as Json, json};

use super::{mode, sparse};
use crate::json::value::plain;

pub fn of(check: &Check) -> Json {
    let mut address = match &check.subject {
        Some(Subject::Block(block)) => json!({
            "kind": "resource",
            "mode": mode(block),
            "type": block.r#type,
            "name": block.name,
        }),
        Some(Subject::Check(name)) => json!({ "kind": "check", "name": name }),
        Some(Subject::Output(name)) => json!({ "kind": "output_value", "name": name }),
        Some(Subject::Variable(name)) => json!({ "kind": "var", "name": name }),
        None => json!({}),
    };
    address["to_display"] = check.address.as_str().into();
    address["module"] = check.module.as_str().into();
    sparse(json!({
        "address": sparse(address),
        "status": status(check.status()),
        "instances": check.instances.iter().map(instance).collect::<Json>(),
    }))
}

fn instance(instance: &Instance) -> Json {
    let mut address = sparse(json!({ "to_display": instance.address, "module": instance.module }));
    if let Some(key) = &instance.key {
        address["instance_key"] = plain(key, true);
    }
    let problems = instance
        .problems
        .iter()
        .map(|text| json!({ "message": text }));
    sparse(json!({
        "address": address,
        "status": status(instance.status()),
        "problems": problems.collect::<Json>(),
    }))
}

fn status(status: CheckStatus) -> &'static str {
    match status {
        CheckStatus::Unknown => "unknown",
        CheckStatus::Pass => "pass",
        CheckStatus::Fail => "fail",
        CheckStatus::Error => "error",
    }
}
