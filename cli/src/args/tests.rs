use purlin_proto::v1::variable_argument::Argument;
use purlin_proto::v1::{Choice, CreatePlanRequest, Refresh, answer::Answer};

use super::*;
use crate::fixtures::plain;

fn invoke(line: &str) -> Invocation {
    parse(line.split_whitespace().map(OsString::from), |_| None)
}

fn arguments(line: &str) -> Arguments {
    match invoke(line).request.unwrap() {
        Request::Run(arguments) => *arguments,
        _ => panic!("`{line}` runs nothing"),
    }
}

fn plan(flags: &str) -> (CreatePlanRequest, Running) {
    match arguments(&format!("plan {flags}")).command {
        Command::Plan(flags) => (flags.planning.request().unwrap(), flags.running),
        _ => panic!("not a plan"),
    }
}

fn refusal(line: &str) -> String {
    let mut failure = invoke(line)
        .request
        .err()
        .unwrap_or_else(|| panic!("`{line}` is accepted"));
    assert_eq!(failure.exit.code(), 1);
    let diagnostic = failure.diagnostics.remove(0);
    format!("{} ({})", diagnostic.summary, diagnostic.help)
}

#[test]
fn the_definitions_are_consistent() {
    Arguments::command().debug_assert();
}

#[test]
fn a_flag_takes_one_dash_or_two_and_an_equals_sign_or_a_space() {
    for flags in [
        "-target=a.b",
        "--target=a.b",
        "-target a.b",
        "--target a.b",
        "-include a.b",
    ] {
        assert_eq!(plan(flags).0.targets, ["a.b"], "{flags}");
    }
}

#[test]
fn a_value_may_look_like_a_flag() {
    let flags = "-target -json -target=--force -exclude -- -replace -help";
    let (request, _) = plan(flags);
    assert_eq!(request.targets, ["-json", "--force"]);
    assert_eq!(
        (request.excludes, request.replace),
        (vec!["--".into()], vec!["-help".into()])
    );
    assert!(!request.force && invoke(&format!("plan {flags}")).stream == Stream::Text);
    let Command::Show { file, .. } = arguments("show -- -odd").command else {
        panic!()
    };
    assert_eq!(file.unwrap().to_str(), Some("-odd"));
}

#[test]
fn booleans_are_spelled_as_in_terraform() {
    for (flags, refresh, force) in [
        ("-refresh=false -force", Refresh::None, true),
        ("-refresh false -force=true -force", Refresh::None, true),
        ("-refresh -force -force=false", Refresh::All, false),
        ("-refresh=false -refresh=true", Refresh::All, false),
        ("-refresh=changed", Refresh::Changed, false),
        ("-refresh changed -force", Refresh::Changed, true),
    ] {
        let (request, _) = plan(flags);
        assert_eq!(
            (request.refresh(), request.force),
            (refresh, force),
            "{flags}"
        );
    }
}

#[test]
fn global_flags_go_before_or_after_the_command() {
    for line in [
        "-chdir=x -stage plan state list",
        "state -chdir x list --stage=plan",
    ] {
        let arguments = arguments(line);
        assert_eq!(arguments.chdir.unwrap().to_str(), Some("x"));
        assert_eq!(arguments.stage.as_deref(), Some("plan"));
    }
}

#[test]
fn variables_and_their_files_keep_their_order() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "a = 2").unwrap();
    let (request, _) = plan(&format!(
        "-var a=-1=x -var-file={} -var=a=",
        file.path().display()
    ));
    let texts = request
        .variables
        .into_iter()
        .map(|variable| match variable.argument.unwrap() {
            Argument::Assignment(assignment) => format!("{}: {}", assignment.name, assignment.text),
            Argument::File(file) => String::from_utf8(file.content).unwrap(),
        });
    assert_eq!(texts.collect::<Vec<_>>(), ["a: -1=x", "a = 2", "a: "]);
}

#[test]
fn an_address_ends_at_the_first_equals_sign_outside_brackets() {
    let (request, _) = plan(r#"-link=a.b["x]=\"y"]=id=1 -answer a.c[0]=forget"#);
    let answers: Vec<_> = request
        .answers
        .into_iter()
        .map(|a| (a.address, a.answer.unwrap()))
        .collect();
    let expected = [
        (r#"a.b["x]=\"y"]"#.into(), Answer::Link("id=1".into())),
        ("a.c[0]".into(), Answer::Choice(Choice::Forget.into())),
    ];
    assert_eq!(answers, expected);
}

#[test]
fn durations_are_spelled_as_in_terraform() {
    for (text, ms) in [
        ("0", 0),
        ("0s", 0),
        ("1us", 1),
        ("1.5s", 1500),
        ("1h30m", 5_400_000),
        ("30d", 2_592_000_000),
    ] {
        assert_eq!(
            plan(&format!("-lock-timeout={text}")).1.lock_timeout_ms,
            ms,
            "{text}"
        );
    }
    let limits = plan("-parallelism 3 -call-timeout 10m").1.limits();
    assert_eq!((limits.parallelism, limits.call_timeout_ms), (3, 600_000));
}

#[test]
fn a_command_that_applies_can_wait_for_approval() {
    let running: Running = match arguments("destroy -wait=2s").command {
        Command::Destroy(flags) => flags.running.into(),
        _ => panic!("not a destroy"),
    };
    assert_eq!(running.wait_ms, 2000);
    for line in ["refresh", "import a.b c", "rollback 1", "drift -repair"] {
        assert!(
            invoke(&format!("{line} -wait=2s")).request.is_ok(),
            "{line}"
        );
    }
}

#[test]
fn a_plan_file_goes_with_flags_that_do_not_change_the_plan() {
    let line =
        "apply -parallelism=2 -call-timeout=1s -lock-timeout=1s -input=false -auto-approve f";
    assert!(matches!(
        arguments(line).command,
        Command::Apply(changing::Apply { file: Some(_), .. })
    ));
}

#[test]
fn usage_errors_name_the_fault() {
    let lines = [
        "plna",
        "state",
        "state mv a",
        "state show",
        "show -raw",
        "plan -refresh-only -destroy",
        "plan extra",
        "plan -out",
        "plan -var",
        "plan -refresh=maybe",
        "plan -force=maybe",
        "plan -parallelism=0",
        "plan -call-timeout=0s",
        "plan -lock-timeout=-1s",
        "plan -lock-timeout=10",
        "plan -lock-timeout=PT1H",
        "plan -wait=1h",
        "plan -sandbox -wait=1h",
        "apply -sandbox -wait=1h",
        "drift -wait=1h",
        "plan -link=a.b",
        "plan -answer=a.b=discard",
        "plan -stage=",
        "apply f -force",
        "apply f -refresh=false",
        "apply f -target=a.b",
        "apply f -start-fresh",
        "apply -destroy f",
        "output -json -raw x",
        "output -raw",
        "drift -auto-approve",
        "rollback",
        "rollback latest",
        "state frobnicate",
        "apply -auto-aprove",
        "secret set token abc",
        "env set REGION eu",
    ];
    insta::assert_snapshot!(
        lines
            .map(|line| format!("{line}\n    {}\n", refusal(line)))
            .concat()
    );
}

#[test]
fn usage_errors_never_repeat_a_variables_value() {
    for line in [
        "plan -var hunter2",
        "plan -var =hunter2",
        "plan -var a= hunter2",
        "plan -var a=b -hunter2",
        "plan -vra a=hunter2",
        "plan -vra=a=hunter2",
        "plan -parallelism -var=a=hunter2",
        "-var a=hunter2 plan",
        "a=hunter2",
        "validate -var a=hunter2",
        "secret set token hunter2",
        "secret set token -hunter2",
    ] {
        assert!(
            !refusal(line).contains("hunter2"),
            "{line}: {}",
            refusal(line)
        );
    }
}

#[test]
fn a_usage_error_is_an_event_when_events_were_asked_for() {
    assert!(invoke("plan -bogus -json").stream == Stream::Events);
    assert!(invoke("output -bogus -json").stream == Stream::Text);
}

#[test]
fn every_spelling_of_version_and_help_works() {
    for line in ["version", "-version", "--version", "-v"] {
        assert!(
            matches!(invoke(line).request, Ok(Request::Version)),
            "{line}"
        );
    }
    for (line, usage) in [
        ("", "purlin [OPTIONS] <COMMAND>"),
        ("-help", "purlin [OPTIONS] <COMMAND>"),
        ("plan -h", "purlin plan"),
        ("help plan", "purlin plan"),
        ("state show --help", "purlin state show"),
    ] {
        let Ok(Request::Help(text)) = invoke(line).request else {
            panic!("{line}")
        };
        assert!(
            plain(&text).contains(&format!("Usage: {usage}")),
            "{line}: {text}"
        );
    }
}

#[test]
fn help_for_apply() {
    let Ok(Request::Help(text)) = invoke("apply -help").request else {
        panic!()
    };
    insta::assert_snapshot!(plain(&text));
}
