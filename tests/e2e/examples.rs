//! The examples, each from a copy.

use std::fs;
use std::path::{Path, PathBuf};

use crate::fixtures::{example, examples_folder, planned, text};

/// `cargo install --git URL` looks in every folder that is not hidden, and refuses to choose.
#[test]
fn only_the_root_package_has_binaries() {
    fn search(folder: &Path, found: &mut Vec<PathBuf>) {
        if let Ok(manifest) = fs::read_to_string(folder.join("Cargo.toml")) {
            let has = |path| folder.join(path).exists();
            let has_binaries = manifest.contains("[[bin]]") || has("src/main.rs") || has("src/bin");
            found.extend(has_binaries.then(|| folder.to_owned()));
        }
        for entry in fs::read_dir(folder).unwrap().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if entry.file_type().unwrap().is_dir() && !name.starts_with('.') && name != "target" {
                search(&entry.path(), found);
            }
        }
    }
    let (root, mut found) = (Path::new(env!("CARGO_MANIFEST_DIR")), Vec::new());
    search(root, &mut found);
    assert_eq!(found, [root]);
}

#[test]
fn every_example_applies_settles_and_leaves_nothing() {
    let entries = fs::read_dir(examples_folder()).unwrap().flatten();
    let mut folders: Vec<_> = entries.filter(|entry| entry.path().is_dir()).collect();
    // It needs its provider installed, and has a test of its own.
    folders.retain(|folder| folder.file_name() != "node-provider");
    // It is rules, and no stack.
    folders.retain(|folder| folder.file_name() != "policies");
    // It is a shared engine's files, and no stack.
    folders.retain(|folder| folder.file_name() != "shared-engine");
    // It needs a server, and has a test of its own.
    folders.retain(|folder| folder.file_name() != "postgres");
    assert!(folders.len() >= 2);
    for folder in folders {
        let sandbox = example(folder.file_name().to_str().unwrap());
        let visible_files = || {
            let mut files = sandbox.files(".");
            files.retain(|file| !file.starts_with(".purlin/"));
            files
        };
        let before = visible_files();

        sandbox.apply();
        assert_ne!(visible_files(), before);
        sandbox.assert_plan_is_empty();

        sandbox.destroy();
        assert_eq!(visible_files(), before);
        assert_eq!(sandbox.addresses(), [""; 0]);
        sandbox.wait_until_no_process_is_left();
    }
}

#[test]
fn hello_is_created_updated_replaced_and_destroyed() {
    let sandbox = example("hello");
    sandbox.ok("init");
    sandbox.ok("validate");
    insta::assert_snapshot!("first_plan", sandbox.snapshot(&sandbox.ok("plan")));
    assert!(!sandbox.exists("out"));

    sandbox.apply().says("5 added, 0 changed, 0 destroyed");
    assert_eq!(sandbox.read("out/ada.txt"), "Hello, Ada Lovelace!\n");
    let link = fs::read_link(sandbox.path("out/README.md")).unwrap();
    assert_eq!(link, Path::new("index.md"));
    assert_eq!(
        sandbox.read("out/README.md"),
        "# Cards\n\n- [Ada Lovelace](ada.txt)\n- [Grace Hopper](grace.txt)\n"
    );
    sandbox.ok("plan -detailed-exitcode").says("No changes.");

    sandbox.edit("main.tf", "\"Hello\"", "\"Welcome\"");
    sandbox.run("plan -detailed-exitcode").exited(2);
    sandbox.apply().says("0 added, 2 changed, 0 destroyed");
    assert_eq!(sandbox.read("out/grace.txt"), "Welcome, Grace Hopper!\n");

    sandbox.edit("main.tf", "index.md\"", "cards.md\"");
    sandbox.edit("main.tf", "grace = \"Grace Hopper\"", "");
    insta::assert_snapshot!("mixed_plan", sandbox.snapshot(&sandbox.ok("plan")));
    sandbox.apply();
    assert_eq!(sandbox.files("out"), ["README.md", "ada.txt", "cards.md"]);
    assert_eq!(sandbox.read("out/README.md"), sandbox.read("out/cards.md"));
    sandbox.assert_plan_is_empty();

    sandbox.destroy().says("4 destroyed");
    assert!(!sandbox.exists("out"));
}

#[test]
fn hello_repairs_files_that_were_edited_saved_by_renaming_or_removed() {
    let sandbox = example("hello");
    sandbox.apply();
    let index = sandbox.read("out/index.md");

    sandbox.write("out/ada.txt", "edited in place");
    sandbox.write("draft", "saved by renaming");
    fs::rename(sandbox.path("draft"), sandbox.path("out/index.md")).unwrap();
    fs::remove_file(sandbox.path("out/README.md")).unwrap();
    assert_eq!(
        planned(&sandbox, ""),
        [
            "update fs_file.card[\"ada\"]",
            "update fs_file.index",
            "create fs_symlink.readme"
        ]
    );

    sandbox.apply();
    assert_eq!(sandbox.read("out/ada.txt"), "Hello, Ada Lovelace!\n");
    assert_eq!(sandbox.read("out/README.md"), index);
    sandbox.assert_plan_is_empty();
    sandbox.destroy();
    assert!(!sandbox.exists("out"));
}

#[test]
fn services_each_learn_the_others_address_even_after_a_replacement() {
    let sandbox = example("services");
    let bound_addresses = || {
        let addresses = sandbox.ok("output -json addresses").json();
        let [api, worker] = ["api", "worker"].map(|name| text(&addresses[name]).to_owned());
        assert_eq!(sandbox.files("out"), [api.as_str(), worker.as_str()]);
        assert_eq!(sandbox.read(format!("out/{api}")).trim(), worker);
        assert_eq!(sandbox.read(format!("out/{worker}")).trim(), api);
        sandbox.assert_plan_is_empty();
        (api, worker)
    };

    sandbox.apply();
    let (api, worker) = bound_addresses();

    sandbox.ok("apply -auto-approve -replace=exec_resource.api");
    let (new_api, same_worker) = bound_addresses();
    assert_ne!(new_api, api);
    assert_eq!(same_worker, worker);
}

#[test]
fn services_that_cannot_reserve_an_address_are_refused_before_any_call() {
    let sandbox = example("services");
    sandbox.edit("main.tf", ", \"precreate\"", "");
    let refusal = sandbox.run("apply -auto-approve");
    let refusal = refusal.failed_with("unsatisfied_cycle");
    refusal
        .says("exec_resource.api")
        .says("exec_resource.worker");
    assert!(!sandbox.exists("out"));
}
