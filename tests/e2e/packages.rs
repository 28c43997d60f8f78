//! What a provider's name means, and how the engine finds and checks a Terraform provider.

use std::fs;

use crate::support::{FS_PROVIDER, Sandbox, peer_package};

const LOCK: &str = ".terraform.lock.hcl";
const NULL: &str = r#"resource "null_resource" "a" {}"#;

#[test]
fn a_provider_is_inferred_from_a_type_and_needs_init() {
    let sandbox = Sandbox::with(NULL);
    let output = sandbox.run("plan").failed_with("missing_provider");
    (output.says("registry.opentofu.org/hashicorp/null")).says("purlin init");
    sandbox.init().says("Installed registry.opentofu.org/");
    sandbox.ok("init").says("Using ").never_says("Wrote");

    fs::remove_dir_all(sandbox.path(".terraform")).unwrap();
    let output = sandbox.run("plan").failed_with("missing_provider");
    output.says(&peer_package("null").0).says("purlin init");
}

#[test]
fn opentofu_and_purlin_write_the_same_lock_file_and_accept_each_others() {
    let sandbox = Sandbox::with(
        r#"terraform {
          required_providers { null = { version = "!= 3.0.1, ~> 3, < 99, >= 3.0" } }
        }
        module "m" { source = "./m" }"#,
    );
    sandbox.write(
        "m/main.tf",
        r#"terraform {
          required_providers { n = { source = "HashiCorp/null", version = ">2.1.0-rc.1,>=3" } }
        }
        resource "random_id" "a" { byte_length = 1 }"#,
    );
    let entries = || sandbox.read(LOCK).split_once("\n\n").unwrap().1.to_owned();
    sandbox.init();
    let ours = entries();
    sandbox.tofu("init -lockfile=readonly").run().succeeded();
    sandbox.tofu("validate").run().succeeded();

    fs::remove_file(sandbox.path(LOCK)).unwrap();
    sandbox.tofu("init").run().succeeded();
    assert_eq!(entries(), ours);
    fs::remove_dir_all(sandbox.path(".terraform")).unwrap();
    sandbox.init().never_says("Wrote");
}

#[test]
fn a_changed_package_is_refused_by_plan_and_by_init() {
    let sandbox = Sandbox::with(NULL);
    sandbox.init();
    let folder = sandbox
        .mirror()
        .join("registry.opentofu.org/hashicorp/null");
    let program = folder.join(&sandbox.files(&folder)[0]);
    fs::remove_file(&program).unwrap();
    sandbox.write_script(&program, "#!/bin/sh\ntouch ran");
    sandbox.run("plan").failed_with("checksum_mismatch");
    let init = sandbox.purlin("init").arg(sandbox.plugin_dir());
    init.run().failed_with("checksum_mismatch");
    assert!(!sandbox.exists("ran"));
}

#[test]
fn another_source_for_existing_objects_is_an_error() {
    let file = "resource \"fs_file\" \"a\" {\npath = \"a\"\ncontent = \"a\"\n}\n";
    let sandbox = Sandbox::with(file);
    sandbox.apply();
    let fork = sandbox.root().join("home/.local/share/purlin/plugins");
    let script = format!("#!/bin/sh\nexec {FS_PROVIDER}");
    sandbox.write_script(fork.join("purlin-provider-fork"), &script);
    let required = "terraform {\nrequired_providers { fs = { source = \"fork\" } }\n}";
    sandbox.write("versions.tf", required);
    let output = sandbox.run("plan").failed_with("provider_source_changed");
    output.says("the provider fork where the state has fs");

    let moved = "moved {\nfrom = fs_file.a\nto = fs_file.b\n}";
    sandbox.write("main.tf", file.replace("\"a\" {", "\"b\" {") + moved);
    sandbox.run("plan").failed_with("provider_source_changed");
}

#[test]
fn a_missing_native_provider_is_not_made_up_for_by_a_download() {
    let sandbox = Sandbox::with(
        "resource \"fs_file\" \"a\" {\nprovider = random\npath = \"a\"\ncontent = \"a\"\n}",
    );
    let plugin = "../home/.local/share/purlin/plugins/purlin-provider-random";
    sandbox.write_script(plugin, &format!("#!/bin/sh\nexec {FS_PROVIDER}"));
    sandbox.apply();
    fs::remove_file(sandbox.path(plugin)).unwrap();
    let output = sandbox.run("plan").failed_with("missing_provider");
    output.says("purlin-provider-random");
    let init = sandbox.purlin("init").arg(sandbox.plugin_dir());
    init.run().failed_with("provider_source_changed");
    assert!(!sandbox.exists(LOCK));
}

#[test]
fn a_folder_that_either_peer_set_up_works_as_it_is() {
    for peer in [Sandbox::tofu, Sandbox::terraform] {
        let sandbox = Sandbox::with(NULL);
        peer(&sandbox, "init").run().succeeded();
        let lock = sandbox.read(LOCK);
        sandbox.apply();
        sandbox.ok("init").says("Using");
        fs::remove_dir_all(sandbox.path(".terraform")).unwrap();
        sandbox.init();
        assert_eq!(sandbox.read(LOCK), lock);
        sandbox.assert_plan_is_empty();
    }
}

#[test]
fn a_provider_that_only_the_state_needs_is_installed_until_it_is_not_needed() {
    let sandbox = Sandbox::with(NULL);
    sandbox.init();
    sandbox.apply();
    sandbox.write("main.tf", "locals { a = 1 }");
    fs::remove_dir_all(sandbox.path(".terraform")).unwrap();
    let refusal = sandbox.run("plan").failed_with("missing_provider");
    refusal.says("null_resource.a").says("purlin init");
    (sandbox.ok("providers")).says("The state needs:\n  registry.opentofu.org/hashicorp/null");
    sandbox.init();
    sandbox.apply();
    sandbox.init();
    assert!(!sandbox.read(LOCK).contains("null"));
}

#[test]
fn another_registry_or_a_new_plugin_never_replaces_an_object() {
    let sandbox = Sandbox::with(NULL);
    sandbox.init();
    sandbox.apply();
    let plugin = "../home/.local/share/purlin/plugins/purlin-provider-null";
    sandbox.write_script(plugin, "#!/bin/sh\nexit 1");
    sandbox.assert_plan_is_empty();

    let source = "registry.terraform.io/hashicorp/null";
    let required = format!("required_providers {{ null = {{ source = {source:?} }} }}");
    sandbox.write("versions.tf", format!("terraform {{\n{required}\n}}"));
    sandbox.init();
    let command = format!("state replace-provider registry.opentofu.org/hashicorp/null {source}");
    (sandbox.run("plan").failed_with("provider_source_changed")).says(&command);
    sandbox.ok(&format!("{command} -auto-approve"));
    sandbox.assert_plan_is_empty();
}

#[test]
fn a_constraint_that_the_installed_version_does_not_meet_asks_for_an_upgrade() {
    let sandbox = Sandbox::with(NULL);
    sandbox.init();
    sandbox.write(
        "v.tf",
        "terraform {\nrequired_providers { null = \"< 1\" }\n}",
    );
    (sandbox.run("plan").failed_with("unsupported_version")).says("purlin init -upgrade");
}

#[test]
fn a_developers_build_runs_with_a_warning_and_no_lock_file() {
    let sandbox = Sandbox::with(NULL);
    sandbox.write(
        "v.tf",
        "terraform {\nrequired_providers { null = \"< 1\" }\n}",
    );
    let (_, program) = peer_package("null");
    let overrides = format!("\"hashicorp/null\" = {:?}", program.parent().unwrap());
    let settings = format!("provider_installation {{\ndev_overrides {{ {overrides} }}\n}}");
    sandbox.write("../tofurc", settings);
    sandbox.ok("init").says("provider_overridden");
    sandbox.apply().says("provider_overridden");
    assert!(!sandbox.exists(LOCK));
}
