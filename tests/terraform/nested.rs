//! Protocol 6 and nested attributes, with OpenTofu planning the same steps beside us.

use serde_json::json;

use crate::support::Sandbox;
use crate::{changes, changes_in, converge, install_kit, server, stored, with_kit};

const WEB: &str = r#"
  size     = 0.1000000000000000000000000001
  tags     = { team = "a", cost = "1" }
  extra    = { list = tolist([1.5, 1e30]), none = null, set = toset(["b", "a"]) }
  settings = { key = "settings-secret" }
  ports    = [{ service = "http" }, { service = "ssh", key = "port-secret" }]
  users    = [{ login = "bo" }, { login = "al" }]
  volumes  = { root = { kind = "ssd" } }
  rule { allow = "x" }
  rule { allow = "y" }
"#;

/// Two folders with one configuration, one of them OpenTofu's.
struct Pair {
    ours: Sandbox,
    theirs: Sandbox,
}

impl Pair {
    fn with(configuration: &str) -> Self {
        let (ours, mut theirs) = (with_kit(configuration), Sandbox::with(configuration));
        install_kit(&theirs, 1);
        theirs.set_env("TF_DISABLE_PLUGIN_TLS", "1");
        theirs.tofu("init").run().succeeded();
        Self { ours, theirs }
    }

    fn both(&self, act: impl Fn(&Sandbox)) {
        act(&self.ours);
        act(&self.theirs);
    }

    /// Both plan these actions, with the same values before and after, and apply them.
    #[track_caller]
    fn agree_on(&self, actions: &[&str]) {
        self.theirs.tofu("plan -out=next").run().succeeded();
        let theirs = changes_in(&self.theirs.tofu("show -json next").run().succeeded().json());
        let (theirs, ours) = (
            &theirs["kit_server.web"],
            &changes(&self.ours)["kit_server.web"],
        );
        assert_eq!(theirs["actions"], json!(actions));
        for part in [
            "actions",
            "before",
            "after",
            "after_unknown",
            "replace_paths",
        ] {
            assert_eq!(ours[part], theirs[part], "{part}");
        }
        self.theirs.tofu("apply next").run().succeeded();
        self.ours.ok("apply next");
        assert_eq!(self.ours.files("cloud"), self.theirs.files("cloud"));
    }
}

#[test]
fn nested_attributes_are_planned_as_opentofu_plans_them() {
    let pair = Pair::with(&server(WEB));
    pair.agree_on(&["create"]);
    pair.agree_on(&["no-op"]);
    pair.both(|sandbox| {
        sandbox.edit("main.tf", r#""bo""#, r#""cy""#);
        sandbox.edit("main.tf", r#""x""#, r#""z""#);
        sandbox.edit("main.tf", "root = ", r#"data = { kind = "hdd" }, root = "#);
        sandbox.edit(
            "main.tf",
            r#""port-secret" }"#,
            r#""port-secret" }, { service = "dns" }"#,
        );
    });
    pair.agree_on(&["update"]);
    pair.both(|sandbox| sandbox.write("web-1.drift", r#"{"size":3,"zone":"moved"}"#));
    pair.agree_on(&["update"]);
    pair.both(|sandbox| sandbox.edit("main.tf", r#"name = "web""#, r#"name = "www""#));
    pair.agree_on(&["delete", "create"]);
    pair.both(|sandbox| sandbox.write("main.tf", ""));
    pair.ours
        .write("main.tf", "resource \"terraform_data\" \"rest\" {}\n");
    pair.agree_on(&["delete"]);
}

#[test]
fn ignore_changes_works_as_in_opentofu() {
    let ignoring =
        r#"lifecycle { ignore_changes = [zone, tags["cost"], tags["new"], ports[0].service] }"#;
    let pair = Pair::with(&server(&format!("{WEB}{ignoring}")));
    pair.agree_on(&["create"]);
    pair.both(|sandbox| {
        sandbox.edit("main.tf", "  size", "  zone = \"set later\"\n  size");
        sandbox.edit("main.tf", "http", "https");
        sandbox.write("web-1.drift", r#"{"tags":{"team":"a","new":"theirs"}}"#);
    });
    pair.agree_on(&["no-op"]);
    pair.both(|sandbox| sandbox.edit("main.tf", r#"team = "a""#, r#"team = "b""#));
    pair.agree_on(&["update"]);
    assert_eq!(
        stored(&pair.ours, "kit_server.web")["tags"],
        json!({ "team": "b", "new": "theirs" })
    );

    let all =
        server("size = 9\n  lifecycle { ignore_changes = all }").replace("= \"web\"", "= \"www\"");
    pair.both(|sandbox| sandbox.write("main.tf", &all));
    pair.agree_on(&["no-op"]);
    // A new object is made as it is written.
    pair.ours.ok("apply -auto-approve -replace=kit_server.web");
    assert_eq!(stored(&pair.ours, "kit_server.web")["size"], 9);
}

#[test]
fn sensitive_attributes_are_hidden_at_any_depth() {
    let sandbox = with_kit(&server(WEB));
    sandbox.apply().never_says("-secret").says("http");
    sandbox.edit("main.tf", "-secret", "-secret-2");
    for command in [
        "plan",
        "show",
        "state show kit_server.web",
        "apply -auto-approve -json",
    ] {
        sandbox.ok(command).never_says("-secret");
    }
    sandbox.write(
        "out.tf",
        "output \"key\" { value = kit_server.web.ports[1].key }",
    );
    sandbox.run("plan").exited(1).says("sensitive");
}

#[test]
fn a_write_only_value_reaches_the_provider_and_nothing_that_is_kept() {
    let sandbox = with_kit(&server("password = \"written-once\""));
    converge(&sandbox, &["kit_server.web: create"]);
    assert_eq!(sandbox.read("password"), "written-once");
    assert!(stored(&sandbox, "kit_server.web")["password"].is_null());
    sandbox.edit("main.tf", "once", "twice");
    sandbox.assert_plan_is_empty();
    assert_eq!(sandbox.files("cloud"), ["web-1"]);
}
