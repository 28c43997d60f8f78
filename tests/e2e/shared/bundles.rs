//! How a configuration reaches a shared engine.

use std::fs::File;
use std::os::unix::fs::symlink;

use super::shop;
use crate::support::SharedEngine;

#[test]
fn every_command_that_needs_the_configuration_works() {
    let engine = SharedEngine::start("");
    let mut ana = shop(
        &engine,
        r#"variable "size" {}
           resource "terraform_data" "a" { input = "${file("name.txt")}-${var.size}" }
           output "name" { value = terraform_data.a.output }"#,
    );
    ana.write("name.txt", "first");
    ana.set_env("TF_VAR_size", "s");
    ana.ok("apply -sandbox");
    assert_eq!(ana.addresses(), [""; 0]);
    ana.apply();
    ana.assert_plan_is_empty();

    ana.write("name.txt", "second");
    ana.ok("plan -out=saved -var size=m");
    let mut elsewhere = engine.client(&engine.admin);
    elsewhere.write("saved", std::fs::read(ana.path("saved")).unwrap());
    elsewhere.ok("show -json saved").says("second-m");
    elsewhere.ok("apply saved");
    elsewhere.run("apply saved").failed_with("plan_consumed");
    elsewhere.set_env("PURLIN_STACK", "shop");
    assert_eq!(elsewhere.ok("output -raw name").stdout, "second-m");
    elsewhere.run("plan").failed_with("no_configuration");

    ana.ok("rollback 1 -auto-approve").says("first-s");
    ana.ok("drift");
    ana.ok("policy list");
    ana.write("exported", ana.ok("state export").says("first-s").stdout);
    ana.ok("state import -stage=copy -allow-same-lineage exported");
    ana.ok("plan -stage=copy -var size=s").says("second-s");
    ana.write("asked", "file(\"name.txt\")\n");
    let console = ana
        .purlin("console")
        .stdin(File::open(ana.path("asked")).unwrap());
    console.run().succeeded().says("second");
    ana.ok("state mv terraform_data.a terraform_data.b");
    ana.destroy();
    assert!(!ana.exists(".purlin/state"));
    assert_eq!(engine.machine.files("data/work"), [""; 0]);

    std::fs::remove_file(ana.path("stack.tf")).unwrap();
    ana.run("plan").failed_with("stack_required");
}

#[test]
fn a_rollback_gives_providers_the_files_of_that_version() {
    let engine = SharedEngine::start("--allow-provider exec");
    let ana = shop(
        &engine,
        r#"task "exec_command" "read" {
             command = ["cat", "code"]
             input   = filesha256("code")
           }
           output "code" { value = task.exec_command.read.stdout }"#,
    );
    for code in ["first", "second"] {
        ana.write("code", code);
        ana.apply();
    }
    ana.ok("rollback 1 -auto-approve");
    assert_eq!(ana.ok("output -raw code").stdout, "first");
}

#[test]
fn a_bundle_has_the_modules_and_what_is_included_and_nothing_that_is_ignored() {
    let engine = SharedEngine::start("");
    let mut ana = engine.client(&engine.admin);
    let ignored = [
        "a.log",
        "sub/key.pem",
        ".git/config",
        ".purlin/x",
        "a.tfstate.backup",
    ];
    let elsewhere = [
        "common/unnamed",
        "envs/dev/main.tf",
        "envs/prod/.terraform/providers/p",
    ];
    for path in elsewhere
        .into_iter()
        .chain(["common/named", "modules/a/data", "envs/prod/ca.pem"])
    {
        ana.write(path, "text");
    }
    ana.write(
        "modules/a/main.tf",
        r#"output "data" { value = file("${path.module}/data") }"#,
    );
    ana.cd("envs/prod");
    ignored.iter().for_each(|path| ana.write(path, "private"));
    ana.write(".terraformignore", "*.log\r\n*.pem\r\n.terraform/\r\n");
    ana.write(".purlinignore", "!ca.pem\nterraform.tfvars\n");
    ana.write("terraform.tfvars", "");
    ana.write(".terraform/modules/b/main.tf", "");
    ana.write(
        ".terraform/modules/modules.json",
        r#"{"Modules": [{"Key": "b", "Source": "git::https://git.invalid/b", "Dir": ".terraform/modules/b"}]}"#,
    );
    symlink("../../common/named", ana.path("link")).unwrap();
    ana.write(
        "main.tf",
        r#"purlin {
             stack   = "shop"
             include = ["../../common/named"]
           }
           module "a" { source = "../../modules/a" }
           module "b" { source = "git::https://git.invalid/b" }
           output "read" { value = "${module.a.data} ${file("link")}" }
           output "all" { value = join(" ", fileset("../..", "**")) }"#,
    );
    ana.apply().says("configuration_ignored");
    assert_eq!(ana.ok("output -raw read").stdout, "text text");
    assert_eq!(
        ana.ok("output -raw all").stdout.replace("envs/prod/", "./"),
        "common/named ./.purlinignore ./.terraform/modules/b/main.tf \
         ./.terraform/modules/modules.json ./.terraformignore ./ca.pem ./link ./main.tf \
         modules/a/data modules/a/main.tf"
    );
}

#[test]
fn what_cannot_be_sent_is_refused_by_name() {
    let engine = SharedEngine::start("");
    let ana = shop(&engine, "");
    ana.write("../outside", "private");
    ana.write(".git/config", "private");
    for target in ["../outside", ".git/config", ".", ".."] {
        symlink(target, ana.path("link")).unwrap();
        ana.run("plan").failed_with("link_outside_bundle");
        std::fs::remove_file(ana.path("link")).unwrap();
    }
    for (path, code) in [
        ("/absolute", "path_outside_bundle"),
        (".git/config", "path_ignored"),
    ] {
        ana.write("main.tf", format!("purlin {{ include = [{path:?}] }}"));
        ana.run("plan").failed_with(code);
    }
    ana.write("main.tf", "");
    File::create(ana.path("huge"))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    ana.run("plan").failed_with("bundle_too_large").says("huge");
    ana.write(".purlinignore", "huge");
    ana.ok("plan");
}

#[test]
fn a_state_file_that_is_not_sent_still_stops_a_first_plan() {
    let engine = SharedEngine::start("");
    for path in [
        "terraform.tfstate",
        "terraform.tfstate.d/prod/terraform.tfstate",
    ] {
        let ana = shop(&engine, "");
        ana.write(path, "{}");
        ana.run("plan").failed_with("state_not_imported").says(path);
        ana.ok("plan -start-fresh");
    }
}

#[test]
fn an_apply_gets_the_files_that_its_plan_wrote_even_after_a_restart() {
    let mut engine = SharedEngine::start("--allow-provider exec");
    let mut ana = shop(
        &engine,
        r#"resource "exec_resource" "a" {
             program = ["./build.sh"]
             calls   = ["read"]
             input   = path.cwd
           }
           output "zip" { value = exec_resource.a.output }"#,
    );
    let script = r#"#!/bin/sh
        case "$(cat)" in
          *'"read"'*) [ -e out/zip ] || { mkdir out; cat "$SOURCE" > out/zip; }
                      echo '{"found": false}' ;;
          *) touch left; echo "{\"id\": \"a\", \"output\": \"$(cat out/zip big | cksum)\"}" ;;
        esac"#;
    ana.write_script("build.sh", script);
    ana.write("big", "0123456789".repeat(300_000));
    engine.machine.write("source", "at plan");
    ana.ok(&format!(
        "env set SOURCE={}",
        engine.machine.path("source").display()
    ));
    ana.ok("plan -out=saved");

    engine.machine.write("source", "at apply");
    engine.serve("--allow-provider exec");
    engine.connect(&mut ana, &engine.admin);
    ana.ok("apply saved")
        .says("files_not_kept")
        .says("\"left\"");
    let sum = ana
        .command("sh")
        .arg("-c")
        .arg("printf 'at plan' | cat - big | cksum");
    assert_eq!(ana.ok("output -raw zip").stdout, sum.run().stdout.trim());
}

#[test]
fn local_state_stops_a_first_plan_until_it_has_moved() {
    let engine = SharedEngine::start("");
    let mut ana = shop(&engine, r#"resource "terraform_data" "a" {}"#);
    ana.unset_env("PURLIN_ENGINE");
    ana.apply();
    engine.connect(&mut ana, &engine.admin);
    ana.run("plan").failed_with("state_not_transferred");
    ana.ok("plan -stage=other");
    ana.ok("state transfer");
    ana.assert_plan_is_empty();
}

#[test]
fn a_relative_path_is_in_the_runs_own_folder() {
    let engine = SharedEngine::start("--allow-provider fs");
    let ana = shop(
        &engine,
        r#"resource "fs_file" "a" {
             path    = "a.txt"
             content = "a"
           }"#,
    );
    ana.apply().says("files_not_kept");
    assert!(!ana.exists("a.txt"));
    let lasting = engine.machine.path("a.txt");
    ana.edit("main.tf", "a.txt", lasting.to_str().unwrap());
    ana.apply().never_says("files_not_kept");
    ana.assert_plan_is_empty();
    ana.destroy();
    assert!(!lasting.exists());
}
