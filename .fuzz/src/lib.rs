//! Takes files through loading and evaluation, as a plan does. Any panic is a finding.

use purlin_lang::{
    Evaluation, Expansion, MemoryFiles, Surroundings, VariableInputs, load, resolve_variables,
    unknown_variables,
};
use purlin_model::{Diagnostics, Presence, Schema, Type};

pub fn run(files: &MemoryFiles) {
    let (config, diagnostics) = load(files);
    check(diagnostics);
    let (resolved, diagnostics) = resolve_variables(&config, files, &VariableInputs::default());
    check(diagnostics);
    let mut variables = unknown_variables(&config);
    variables.extend(resolved);
    let schema = Schema::of([
        ("id", Type::String, Presence::Computed),
        ("input", Type::Dynamic, Presence::Optional),
        ("names", Type::list(Type::String), Presence::Optional),
        ("size", Type::Number, Presence::Optional),
    ]);
    let surroundings = Surroundings::default();
    let evaluation = Evaluation::new(&config, files, &variables, &surroundings);
    for block in config.resources() {
        evaluation.set_type(&block.address, schema.implied_type());
    }
    for block in config.resources() {
        check(evaluation.check_block(&block.address, &schema).1);
        let instances = match evaluation.expand(&block.address) {
            Ok(Expansion::Known(instances)) => instances,
            Ok(_) => continue,
            Err(diagnostics) => {
                check(diagnostics);
                continue;
            }
        };
        for instance in instances.iter().take(3) {
            match evaluation.inputs(instance, &schema) {
                Ok(inputs) => evaluation.publish(instance, inputs),
                Err(diagnostics) => check(diagnostics),
            }
        }
    }
    match evaluation.outputs() {
        Ok(outputs) => drop(format!("{outputs:?}")),
        Err(diagnostics) => check(diagnostics),
    }
}

/// A diagnostic must point at text that can be shown.
fn check(diagnostics: Diagnostics) {
    for source in diagnostics.iter().filter_map(|one| one.source.as_ref()) {
        assert!(source.excerpt.get(source.highlight.clone()).is_some());
    }
}

/// Formatting must keep a file readable.
pub fn reformat(name: &str, content: &[u8]) {
    match purlin_lang::format(name, content) {
        Ok(formatted) => assert!(purlin_lang::format(name, &formatted.content).is_ok()),
        Err(diagnostics) => check(diagnostics),
    }
}
