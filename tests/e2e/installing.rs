//! `init` with git repositories, folders and archives.

use serde_json::json;

use crate::support::Sandbox;
use crate::web::Web;

/// Calls a module, and gives out its `v`.
pub fn calling(arguments: &str) -> String {
    format!("module \"m\" {{\n{arguments}\n}}\noutput \"v\" {{ value = module.m.v }}\n")
}

pub fn from(source: &str) -> String {
    calling(&format!("source = {source:?}"))
}

fn giving(v: &str) -> String {
    format!("output \"v\" {{ value = {v:?} }}\n")
}

/// A tar.gz that holds a module at `pkg-1/net`.
pub fn archive(sandbox: &Sandbox, v: &str) -> Vec<u8> {
    sandbox.write("../packed/pkg-1/net/main.tf", giving(v));
    shell(sandbox, "tar czf ../module.tgz -C ../packed pkg-1");
    std::fs::read(sandbox.path("../module.tgz")).unwrap()
}

/// What the installed module gives.
#[track_caller]
pub fn installed(sandbox: &Sandbox) -> String {
    sandbox.apply();
    sandbox.ok("output -raw v").stdout
}

fn shell(sandbox: &Sandbox, script: &str) -> String {
    let run = sandbox.command("sh").arg("-ec").arg(script).run();
    run.succeeded().stdout.trim().to_owned()
}

/// Commits a module, and gives the repository's source and the commit.
fn commit(sandbox: &Sandbox, v: &str) -> (String, String) {
    sandbox.write("../repo/net/main.tf", giving(v));
    let script = format!(
        "cd ../repo; git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm x
         git tag {v}; git rev-parse HEAD"
    );
    let source = format!("git::file://{}/repo", sandbox.root().display());
    (source, shell(sandbox, &script))
}

#[test]
fn git_gives_the_tag_or_commit_that_is_named() {
    let sandbox = Sandbox::new();
    let (repo, first) = commit(&sandbox, "v1");
    commit(&sandbox, "v2");
    commit(&sandbox, "v3");
    for (query, expected) in [(&*format!("?ref={first}"), "v1"), ("?ref=v2&depth=1", "v2")] {
        sandbox.write("main.tf", from(&format!("{repo}//net{query}")));
        sandbox.run("plan").failed_with("module_not_installed");
        sandbox.ok("init -input=false -backend=false -reconfigure -no-color");
        assert_eq!(installed(&sandbox), expected);
    }
    assert!(sandbox.exists(".terraform/modules/m/.git/shallow"));
}

#[test]
fn what_is_installed_stays_until_an_upgrade_succeeds() {
    let sandbox = Sandbox::new();
    let (repo, _) = commit(&sandbox, "v1");
    sandbox.write("main.tf", from(&format!("{repo}//net")));
    sandbox
        .run("init -get=false")
        .failed_with("module_not_installed");
    sandbox.ok("get");
    commit(&sandbox, "v2");
    sandbox.ok("init").never_says("Getting");
    shell(&sandbox, "mv ../repo ../away");
    sandbox.run("init -upgrade").failed_with("git_failed");
    assert_eq!(installed(&sandbox), "v1");
    shell(&sandbox, "mv ../away ../repo");
    sandbox.ok("init -upgrade");
    assert_eq!(installed(&sandbox), "v2");
}

#[test]
fn nested_modules_are_listed_as_opentofu_lists_them() {
    let sandbox = Sandbox::new();
    let (repo, _) = commit(&sandbox, "v1");
    sandbox.write("../outer/main.tf", from("./inner"));
    sandbox.write("../outer/inner/main.tf", from(&format!("{repo}//net")));
    let outer = format!("{}/outer", sandbox.root().display());
    sandbox.write("main.tf", from(&outer));
    let modules = ".terraform/modules";
    let expected = json!({"Modules": [
        {"Key": "", "Source": "", "Dir": "."},
        {"Key": "m", "Source": format!("file://{outer}"), "Dir": format!("{modules}/m")},
        {"Key": "m.m", "Source": "./inner", "Dir": format!("{modules}/m/inner")},
        {"Key": "m.m.m", "Source": format!("{repo}//net"), "Dir": format!("{modules}/m.m.m/net")},
    ]});
    // Replacing the link to a folder leaves the folder alone.
    for command in ["init", "init -upgrade"] {
        sandbox.ok(command);
        assert_eq!(
            sandbox
                .read(".terraform/modules/modules.json")
                .parse::<serde_json::Value>()
                .unwrap(),
            expected
        );
    }
    assert_eq!(installed(&sandbox), "v1");
}

#[test]
fn a_source_may_come_from_a_variable_and_be_installed_in_tf_data_dir() {
    let mut sandbox = Sandbox::new();
    archive(&sandbox, "packed");
    let source = format!("{}/${{var.name}}.tgz//*/net", sandbox.root().display());
    sandbox.write("main.tf", from(&source) + "variable \"name\" {}");
    sandbox.set_env("TF_DATA_DIR", "elsewhere");
    sandbox.run("init").failed_with("module_not_checked");
    sandbox.ok("init -var name=module").never_says("warning");
    sandbox.set_env("TF_VAR_name", "module");
    assert_eq!(installed(&sandbox), "packed");
    assert!(sandbox.exists("elsewhere/modules/m") && !sandbox.exists(".terraform"));
}

#[test]
fn a_page_may_point_to_an_archive_which_must_match_its_checksum() {
    let (sandbox, web) = (Sandbox::new(), Web::http());
    web.page("/files/7", archive(&sandbox, "packed"));
    let sum = shell(&sandbox, "sha256sum ../module.tgz | cut -c1-64");
    let point = |sum: &str| {
        let location = format!("./files/7//pkg-1?archive=tar.gz&checksum=sha256:{sum}");
        web.header(
            "/m?terraform-get=1",
            200,
            &format!("X-Terraform-Get: {location}"),
        );
    };
    sandbox.write("main.tf", from(&format!("http://{}/m//net", web.host)));
    point(&"0".repeat(64));
    sandbox
        .run("init")
        .failed_with("checksum_mismatch")
        .says("main.tf:2");
    point(&sum);
    sandbox.ok("init");
    assert_eq!(installed(&sandbox), "packed");
}

#[test]
fn an_install_that_is_killed_or_cut_short_is_not_taken_for_complete() {
    let (sandbox, web) = (Sandbox::new(), Web::http());
    let bytes = archive(&sandbox, "packed");
    sandbox.write(
        "main.tf",
        from(&format!("http://{}/m.tgz//*/net", web.host)),
    );
    web.respond("/m.tgz", 200, "Server: stalling", &bytes[..20]);
    let mut run = sandbox.purlin("init").start();
    run.wait_until("the download", |_| !web.take_requests().is_empty());
    run.kill();
    sandbox.run("plan").failed_with("module_not_installed");

    web.respond("/m.tgz", 200, "Content-Length: 9999", &bytes);
    sandbox.run("init").failed_with("download_failed");
    web.page("/m.tgz", &bytes);
    sandbox.ok("init");
    assert_eq!(
        shell(&sandbox, "ls -A .terraform/modules"),
        "m\nmodules.json"
    );
}

#[test]
fn credentials_in_a_source_are_sent_and_never_printed() {
    let (sandbox, web) = (Sandbox::new(), Web::http());
    let at = format!("http://ana:hunter2@{}", web.host);
    for source in [
        format!("{at}/m.zip?token=hunter2"),
        format!("git::{at}/m.git"),
        format!("s3::{at}/m.zip"),
    ] {
        sandbox.write("main.tf", from(&source));
        for command in ["init", "plan", "validate -json"] {
            sandbox.run(command).exited(1).never_says("hunter2");
        }
    }
    let sent = (
        "/m.zip?token=hunter2".into(),
        Some("Basic YW5hOmh1bnRlcjI=".into()),
    );
    assert_eq!(web.take_requests()[0], sent);
}
