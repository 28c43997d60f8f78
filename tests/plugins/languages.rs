//! The Node.js example and the Python provider.

use std::fs;
use std::path::Path;

use crate::support::{Output, Sandbox, checkout};

fn copy(sandbox: &Sandbox, file: &str) {
    let source = checkout(file);
    sandbox.write(source.file_name().unwrap(), fs::read(&source).unwrap());
}

#[track_caller]
fn conforms(sandbox: &Sandbox, provider: &Path, samples: &str) -> Output {
    copy(sandbox, samples);
    let report = sandbox.purlin("provider test").arg(provider).run();
    let rules = ["ownership", "adoption", "search", "replace", "recovery"];
    let passed = |report: Output, rule| report.says(&format!("{rule:20}passed"));
    rules.into_iter().fold(report.succeeded(), passed)
}

#[test]
fn the_node_example_passes_the_kit() {
    let mut sandbox = Sandbox::new();
    let provider = sandbox.install_board_provider();
    let samples = "examples/node-provider/test/samples.tf";
    conforms(&sandbox, &provider, samples).says(" 0 not checked");
    assert_eq!(sandbox.files("board"), [""; 0]);
}

#[test]
fn the_python_provider_passes_the_kit() {
    let mut sandbox = Sandbox::new();
    let provider = sandbox.install_http_provider();
    let _api = sandbox.start_rest_api();
    conforms(&sandbox, &provider, "providers/python/http/samples.tf");
}

#[test]
fn the_python_providers_page_is_up_to_date() {
    let mut sandbox = Sandbox::new();
    sandbox.install_http_provider();
    let kept = fs::read_to_string(checkout("docs/reference/providers/http.md")).unwrap();
    assert!(
        kept == sandbox.ok("provider docs http").stdout,
        "run `purlin provider docs http > docs/reference/providers/http.md`"
    );
}

#[test]
fn the_node_example_takes_a_strangers_card_only_when_told_to() {
    let mut sandbox = Sandbox::new();
    sandbox.install_board_provider();
    copy(&sandbox, "examples/node-provider/main.tf");
    sandbox.ok("apply -auto-approve -var topic=tea");

    let strangers = r#"{"text": "Mine."}"#;
    sandbox.write("board/lunch.json", strangers);
    let refusal = sandbox.run("apply -auto-approve");
    refusal.failed_with("owned_by_someone_else");
    assert_eq!(sandbox.read("board/lunch.json"), strangers);

    sandbox.ok("apply -auto-approve -adopt");
    assert_eq!(sandbox.files("board"), ["index.json", "lunch.json"]);
    assert!(sandbox.read("board/index.json").contains("lunch.json"));
    sandbox.destroy();
    assert_eq!(sandbox.files("board"), [""; 0]);
}
