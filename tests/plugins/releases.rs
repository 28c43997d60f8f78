//! Packages of native providers: making, installing, pinning and upgrading them.

use std::io::Write;

use crate::support::Sandbox;
use crate::web::Web;
use crate::{bad_provider, engine};

const PINS: &str = ".purlin.lock.hcl";
const FIRST: &str = "purlin-provider-disk_1.0.0_any.zip";

/// Writes the folder `N`, for release `N.0.0` of the disk provider, whose schema has that version.
fn write_release(sandbox: &Sandbox, major: u32) {
    let manifest = format!(
        "name = \"disk\"\nversion = \"{major}.0.0\"\nprotocols = [1]\n\
         command = [\"sh\", \"./run.sh\", \"--schema\", \"{major}\"]\n"
    );
    sandbox.write(format!("{major}/purlin-provider.hcl"), manifest);
    let script = format!("echo $2 >> ran\nSCHEMA=$2 exec {:?}\n", bad_provider());
    sandbox.write(format!("{major}/run.sh"), script);
}

fn stack(constraints: &str) -> String {
    format!(
        "terraform {{\nrequired_providers {{ disk = {{ version = {constraints:?} }} }}\n}}\n\
         resource \"disk_volume\" \"a\" {{\npath = \"a\"\nsize = \"1\"\n}}\n"
    )
}

fn with_releases(majors: &[u32]) -> Sandbox {
    let mut sandbox = Sandbox::with(&stack(">= 1"));
    sandbox.set_env("PURLIN_PLUGIN_DIR", sandbox.path("plugins"));
    for major in [1, 2] {
        write_release(&sandbox, major);
    }
    for major in majors {
        sandbox.ok(&format!("provider install {major}"));
    }
    sandbox
}

fn package(sandbox: &Sandbox) -> String {
    let printed = sandbox.ok("provider package 1").says(FIRST).stdout;
    printed.split(' ').next().unwrap().to_owned()
}

#[test]
fn a_provider_goes_from_schema_1_to_2_under_a_running_engine_and_not_back() {
    let sandbox = with_releases(&[1]);
    let (mut engine, _) = engine::start(&sandbox);
    sandbox.run("plan").failed_with("provider_not_pinned");
    sandbox
        .ok("init")
        .says(PINS)
        .says("Found provider disk 1.0.0");
    sandbox.apply();
    sandbox.ok("state show disk_volume.a").says("born");
    let (volume, first_pins) = (sandbox.read("a"), sandbox.read(PINS));

    sandbox.ok("provider install 2").says("init -upgrade");
    sandbox.ok("init").says("disk 1.0.0").never_says("Wrote");
    sandbox.ok("init -upgrade").says("disk 2.0.0");
    sandbox.assert_plan_is_empty();
    sandbox.apply();
    (sandbox.ok("state show disk_volume.a").says("created")).never_says("born");
    sandbox.assert_plan_is_empty();

    sandbox.write(PINS, first_pins);
    let output = sandbox
        .run("destroy -auto-approve")
        .failed_with("provider_too_old");
    output.says("disk_volume.a was written by version 2.0.0 of provider disk");
    assert_eq!(sandbox.read("a"), volume);
    assert!(engine.try_wait().unwrap().is_none());
    assert!(engine.wait().unwrap().success());
}

#[test]
fn two_stacks_on_one_engine_run_different_versions_at_once() {
    let mut sandbox = with_releases(&[1, 2]);
    sandbox.set_env("PURLIN_DATA_DIR", sandbox.path("data"));
    // Each apply waits for the other to be under way.
    for (name, other, constraints) in [("old", "new", "~> 1.0"), ("new", "old", ">= 1")] {
        let wait = format!(
            "task \"exec_command\" \"meet\" {{\n\
             command = [\"sh\", \"-c\", \"until [ -e ../{other}/a ]; do sleep 0.05; done\"]\n}}"
        );
        sandbox.write(format!("{name}/main.tf"), stack(constraints) + &wait);
        sandbox.ok(&format!("-chdir={name} init"));
    }
    let apply = |name| {
        sandbox
            .purlin(&format!("-chdir={name} apply -auto-approve"))
            .start()
    };
    for running in ["old", "new"].map(apply) {
        running.wait().succeeded();
    }
    sandbox
        .ok("-chdir=old state show disk_volume.a")
        .says("born");
    sandbox
        .ok("-chdir=new state show disk_volume.a")
        .never_says("born");
    (sandbox
        .ok("-chdir=old provider list")
        .says("1.0.0 (pinned)"))
    .never_says("2.0.0 (pinned)");
}

#[test]
fn a_changed_package_is_never_started_and_no_bare_executable_stands_in() {
    let sandbox = with_releases(&[1]);
    sandbox.ok("init");
    std::fs::remove_file(sandbox.path("ran")).unwrap();
    let listed = sandbox.ok("provider list -json").json_lines();
    let mut all = listed.iter();
    let folder = &all.find(|each| each["name"] == "disk").unwrap()["path"];
    sandbox.write(format!("{}/run.sh", folder.as_str().unwrap()), "touch ran");
    sandbox.write_script("plugins/purlin-provider-disk", "#!/bin/sh\ntouch ran");
    for command in ["plan", "init", "init -upgrade"] {
        sandbox.run(command).failed_with("checksum_mismatch");
    }
    assert!(!sandbox.exists("ran"));
    sandbox
        .run("provider install 1")
        .failed_with("version_conflict");
    sandbox.ok("provider install 1 -force");
    sandbox.apply();
}

#[test]
fn a_pin_must_meet_the_constraints_and_be_installed() {
    let sandbox = with_releases(&[1]);
    sandbox
        .run("init -lockfile=readonly")
        .failed_with("lock_file_outdated");
    sandbox.ok("init");
    sandbox.write("main.tf", stack(">= 2"));
    sandbox.run("plan").failed_with("unsupported_version");
    sandbox.run("init").failed_with("lock_file_outdated");
    sandbox
        .run("init -upgrade")
        .failed_with("no_matching_version");
    sandbox.ok("provider pin 2");
    std::fs::remove_dir_all(sandbox.path("plugins")).unwrap();
    for command in ["init", "plan"] {
        let output = sandbox.run(command).failed_with("missing_provider");
        (output.says("disk 2.0.0 is not installed")).says("plugins/packages");
    }
}

#[test]
fn a_pin_gathers_the_hashes_of_other_platforms() {
    let sandbox = with_releases(&[1]);
    sandbox.ok("init");
    sandbox.edit(
        "1/purlin-provider.hcl",
        "name",
        "platforms = [\"plan9_mips\"]\nname",
    );
    sandbox
        .run("provider install 1")
        .failed_with("wrong_platform");
    sandbox.ok("provider pin 1");
    sandbox.ok("init").never_says("Wrote");
    assert_eq!(sandbox.read(PINS).matches("h1:").count(), 2);
}

#[test]
fn opentofu_neither_minds_nor_drops_a_pin() {
    let sandbox = with_releases(&[1]);
    sandbox.write("null.tf", r#"resource "null_resource" "a" {}"#);
    sandbox.init();
    let pins = sandbox.read(PINS);
    sandbox.write("main.tf", "");
    sandbox.tofu("init -lockfile=readonly").run().succeeded();
    sandbox.tofu("init -upgrade").run().succeeded();
    assert!(pins.contains("provider \"disk\"") && sandbox.read(PINS) == pins);
}

#[test]
fn a_url_needs_its_checksum_and_the_same_files_always_have_the_same() {
    let (sandbox, web) = (with_releases(&[]), Web::http());
    let checksum = package(&sandbox);
    write_release(&sandbox, 1);
    sandbox.ok("provider package 1 -out=1");
    assert_eq!(package(&sandbox), checksum);

    let mut archive = std::fs::read(sandbox.path(FIRST)).unwrap();
    web.page("/good.zip", &archive);
    archive[60] ^= 1;
    web.page("/bad.zip", &archive);
    let install = |rest: &str| sandbox.run(&format!("provider install http://{}/{rest}", web.host));
    install("good.zip").failed_with("checksum_required");
    install(&format!("good.zip -checksum=md5:{:032}", 0)).failed_with("invalid_checksum");
    assert!(web.take_requests().is_empty());
    install(&format!("bad.zip -checksum={checksum}")).failed_with("checksum_mismatch");
    assert!(sandbox.files("plugins").is_empty());
    install(&format!("good.zip -checksum={checksum}"))
        .succeeded()
        .says("Installed disk 1.0.0");
    sandbox
        .ok(&format!("provider install {FIRST}"))
        .says("already");
}

#[test]
fn an_unfit_package_installs_nothing() {
    let sandbox = with_releases(&[]);
    for (entry, code) in [
        ("../../../out", "unsafe_archive"),
        ("a", "invalid_manifest"),
    ] {
        let mut zip = zip::ZipWriter::new(std::fs::File::create(sandbox.path("a.zip")).unwrap());
        zip.start_file(entry, zip::write::SimpleFileOptions::default())
            .unwrap();
        zip.write_all(b"text").unwrap();
        zip.finish().unwrap();
        sandbox.run("provider install a.zip").failed_with(code);
    }
    sandbox.edit("1/purlin-provider.hcl", "[1]", "[7]");
    let output = sandbox.run("provider install 1");
    (output.failed_with("provider_protocol_mismatch")).says("Upgrade Purlin");
    assert!(sandbox.files("plugins").is_empty());
}

#[test]
fn the_kit_runs_a_package_by_its_command() {
    let sandbox = with_releases(&[]);
    sandbox.write(
        "samples.tf",
        stack(">= 1").replace("\"a\" {", "\"create\" {"),
    );
    let output = sandbox.ok("provider test 2 -previous=1");
    output.says("upgrade             passed");
}

#[test]
fn a_folder_with_state_or_settings_is_not_packaged() {
    for file in [".env", ".purlin/state/lock", "try/terraform.tfvars"] {
        let sandbox = with_releases(&[]);
        sandbox.write(format!("1/{file}"), "");
        let refused = sandbox.run("provider package 1");
        refused.failed_with("private_file").says(file);
        assert!(!sandbox.exists(FIRST));
    }
}

#[test]
fn an_uninstalled_version_is_no_longer_chosen() {
    let sandbox = with_releases(&[1, 2]);
    sandbox.ok("provider uninstall disk 2.0.0");
    sandbox.ok("init").says("disk 1.0.0");
    for absent in ["disk 2.0.0", "disk ..", "../packages/disk 1.0.0"] {
        let refused = sandbox.run(&format!("provider uninstall {absent}"));
        refused.failed_with("missing_provider");
    }
    sandbox.ok("provider uninstall disk 1.0.0");
    assert!(!sandbox.exists("plugins/packages/disk"));
}

#[test]
fn the_kit_refuses_a_manifest_whose_version_is_not_the_programs() {
    let sandbox = with_releases(&[]);
    let samples = stack(">= 1").replace("\"a\" {", "\"create\" {");
    sandbox.write("samples.tf", samples);
    let test = |version| {
        sandbox
            .purlin("provider test 1")
            .env("RELEASE", version)
            .run()
    };
    test("0.1.0").failed_with("version_mismatch").says("0.1.0");
    test("1.0.0").succeeded();
}

#[test]
fn a_reference_can_be_printed_from_a_path() {
    let sandbox = with_releases(&[]);
    let script = format!("#!/bin/sh\nexec {:?}\n", bad_provider());
    sandbox.write_script("built/purlin-provider-disk", &script);
    for path in ["./1", "built/purlin-provider-disk"] {
        (sandbox.ok(&format!("provider docs {path}"))).says("## `disk_volume` (resource)");
    }
    let absent = sandbox.run("provider docs built/purlin-provider-dusk");
    absent
        .failed_with("missing_provider")
        .says("not an executable file");
}
