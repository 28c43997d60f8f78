//! What clients ask for.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::Display;
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use purlin_core::{Answer, Limits, PlanOptions, Refresh, StateEdit};
use purlin_lang::{VariableArgument, VariableInputs};
use purlin_model::plan::{Choice, Goal};
use purlin_model::{Address, Diagnostic, ProviderSource};
use purlin_proto::v1 as pb;

use super::{Decoded, Malformed, enumeration, non_empty, required};
use crate::caller::{Caller, Place};

const MAX_NAME_BYTES: usize = 128;

pub struct Scope {
    pub stack: Option<String>,
    pub stage: String,
    pub caller: Arc<Caller>,
    /// Empty if the caller has sent none.
    pub bundle: String,
}

impl From<Malformed> for Diagnostic {
    fn from(problem: Malformed) -> Self {
        Self::error(
            "invalid_request",
            format!("the request is invalid: {problem}"),
        )
        .with_help("The comments in purlin/v1/*.proto, which reflection serves too, say what each field takes.")
    }
}

pub fn scope(scope: Option<pb::Scope>) -> Result<Scope, Diagnostic> {
    let scope = required(scope, "scope")?;
    let stage = non_empty(scope.stage).unwrap_or("default".into());
    check_name("stage", &stage)?;
    let stack = non_empty(scope.stack);
    stack
        .iter()
        .try_for_each(|name| check_name("stack", name))?;
    let bundle = scope.caller.as_ref().map(|sent| sent.bundle.clone());
    let caller = caller(scope.caller)?;
    if stack.is_none() && caller.place != Place::Disk {
        return Err(Malformed::new("`scope` has neither a `stack` nor a `working_dir`").into());
    }
    Ok(Scope {
        stack,
        stage,
        caller,
        bundle: bundle.unwrap_or_default(),
    })
}

/// Checks the name of a stack or stage. These end up in keys, tags and file names.
pub fn check_name(of: &str, name: &str) -> Result<(), Diagnostic> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.');
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_');
    if starts_well && name.len() <= MAX_NAME_BYTES && name.bytes().all(allowed) {
        return Ok(());
    }
    let shown: String = name.chars().take(MAX_NAME_BYTES).collect();
    let summary = format!("{shown:?} cannot be the name of a {of}");
    Err(
        Diagnostic::error(format!("invalid_{of}_name"), summary).with_help(format!(
            "Use up to {MAX_NAME_BYTES} ASCII letters, digits, dots, dashes and underscores, \
         and do not start with a dot or a dash."
        )),
    )
}

pub fn caller(caller: Option<pb::Caller>) -> Decoded<Arc<Caller>> {
    let caller = caller.unwrap_or_default();
    let folder = PathBuf::from(OsString::from_vec(caller.working_dir));
    let is_elsewhere = folder.as_os_str().is_empty();
    if !is_elsewhere && !folder.is_absolute() {
        return Err(Malformed::new("`working_dir` is not an absolute path"));
    }
    let mut environment = BTreeMap::new();
    for pb::EnvironmentVariable { name, value } in caller.environment {
        if name.is_empty() || name.contains(&0) || value.contains(&0) {
            return Err(Malformed::new(
                "an environment variable has no name, or holds a NUL",
            ));
        }
        environment.insert(OsString::from_vec(name), OsString::from_vec(value));
    }
    Ok(Arc::new(match is_elsewhere {
        true => Caller::elsewhere(environment),
        false => Caller {
            folder,
            environment,
            place: Place::Disk,
        },
    }))
}

pub fn limits(limits: Option<pb::CallLimits>, lock_timeout_ms: u64) -> Limits {
    let limits = limits.unwrap_or_default();
    let parallelism = NonZeroUsize::new(limits.parallelism as usize);
    let call_timeout = Duration::from_millis(limits.call_timeout_ms);
    Limits {
        parallelism: parallelism.unwrap_or(Limits::default().parallelism),
        call_timeout: (!call_timeout.is_zero()).then_some(call_timeout),
        lock_timeout: Duration::from_millis(lock_timeout_ms),
        ..Limits::default()
    }
}

/// An [`Address`], or a prefix of addresses.
pub fn address<A: FromStr<Err: Display>>(text: &str) -> Result<A, Diagnostic> {
    text.parse().map_err(|error: A::Err| {
        Diagnostic::error("invalid_address", error.to_string()).with_help(
            r#"Write it like fs_file.page, or in single quotes 'fs_file.page["index"]'."#,
        )
    })
}

/// `of` is "plan" or "run".
pub fn id<I: FromStr>(text: &str, of: &str) -> Result<I, Diagnostic> {
    required(non_empty(text.to_owned()), &format!("{of}_id"))?;
    text.parse().map_err(|_| {
        Diagnostic::error("invalid_id", format!("that is not the id of a {of}"))
            .with_help("An id is a UUID. Give all 36 characters of it.")
    })
}

pub fn digest(text: &str) -> Decoded<&str> {
    required(Some(text).filter(|text| !text.is_empty()), "digest")
}

pub fn plan_options(request: &pb::CreatePlanRequest) -> Result<PlanOptions, Diagnostic> {
    if request.rollback_version != 0 && request.goal() != pb::Goal::Rollback {
        return Err(Malformed::new("`rollback_version` is only for GOAL_ROLLBACK").into());
    }
    let replace = request.replace.iter().map(|text| address(text));
    Ok(PlanOptions {
        goal: match enumeration(request.goal, "Goal")? {
            pb::Goal::Converge => Goal::Converge,
            pb::Goal::Destroy => Goal::Destroy,
            pb::Goal::Repair => Goal::Repair,
            pb::Goal::Rollback => Goal::Rollback,
            pb::Goal::Refresh => Goal::Refresh,
            pb::Goal::Invoke => Goal::Invoke,
            pb::Goal::Taint
            | pb::Goal::Untaint
            | pb::Goal::Move
            | pb::Goal::Forget
            | pb::Goal::ReplaceProvider => required(None, "edit")?,
            pb::Goal::Import => required(None, "state_import")?,
        },
        refresh: match enumeration(request.refresh, "Refresh")? {
            pb::Refresh::All => Refresh::All,
            pb::Refresh::Changed => Refresh::Changed,
            pb::Refresh::None => Refresh::None,
        },
        targets: request.targets.clone(),
        excludes: request.excludes.clone(),
        replace: replace.collect::<Result<_, _>>()?,
        force: request.force,
        adopt: request.adopt,
        dev: request.dev,
        describable: request.describable,
        answers: answers(&request.answers)?,
        link_only: request.link_only,
        rollback_version: request.rollback_version,
        invoke: non_empty(request.invoke.clone())
            .map(|text| address(&text))
            .transpose()?,
        lockfile: None,
    })
}

pub fn state_edit(request: &pb::CreatePlanRequest) -> Result<StateEdit, Diagnostic> {
    let edit = required(request.edit.as_ref(), "edit")?;
    let bare = pb::CreatePlanRequest {
        scope: request.scope.clone(),
        goal: request.goal,
        limits: request.limits,
        edit: request.edit.clone(),
        ..Default::default()
    };
    if *request != bare {
        return Err(Malformed::new("an edit of the state takes no planning options").into());
    }
    let goal = enumeration(request.goal, "Goal")?;
    let ends = [&*edit.source, &*edit.destination];
    let ends = (ends != ["", ""]).then_some(ends);
    Ok(
        match (goal, edit.addresses.as_slice(), ends, edit.allow_missing) {
            (pb::Goal::Taint | pb::Goal::Untaint, [one], None, allow_missing) => StateEdit::Taint {
                address: address(one)?,
                tainted: goal == pb::Goal::Taint,
                allow_missing,
            },
            (pb::Goal::Move, [], Some([from, to]), false) => StateEdit::Move {
                from: address(from)?,
                to: address(to)?,
            },
            (pb::Goal::Forget, all @ [_, ..], None, false) => StateEdit::Forget(
                all.iter()
                    .map(|text| address(text))
                    .collect::<Result<_, _>>()?,
            ),
            (pb::Goal::ReplaceProvider, [], Some([from, to]), false)
                if !from.is_empty() && !to.is_empty() =>
            {
                StateEdit::ReplaceProvider {
                    from: ProviderSource::parse(from),
                    to: ProviderSource::parse(to),
                }
            }
            _ => return Err(Malformed::new("`edit` does not fit the goal").into()),
        },
    )
}

/// Takes the import out of a request that has no variables any more.
pub fn state_import(request: &mut pb::CreatePlanRequest) -> Result<pb::StateImport, Diagnostic> {
    let import = required(request.state_import.take(), "state_import")?;
    let bare = pb::CreatePlanRequest {
        scope: request.scope.clone(),
        goal: pb::Goal::Import.into(),
        limits: request.limits,
        ..Default::default()
    };
    if *request != bare {
        return Err(
            Malformed::new("an import takes no other goal, and no planning options").into(),
        );
    }
    Ok(import)
}

pub fn answers(sent: &[pb::Answer]) -> Result<BTreeMap<Address, Answer>, Diagnostic> {
    let mut answers = BTreeMap::new();
    for sent in sent {
        let answer = match required(sent.answer.clone(), "Answer.answer")? {
            pb::answer::Answer::Link(id) => Answer::Link(required(non_empty(id), "Answer.link")?),
            pb::answer::Answer::Choice(number) => match enumeration(number, "Choice")? {
                pb::Choice::Recreate => Answer::Choice(Choice::Recreate),
                pb::Choice::Forget => Answer::Choice(Choice::Forget),
                pb::Choice::Delete => Answer::Choice(Choice::Delete),
                pb::Choice::Unspecified => required(None, "Answer.choice")?,
            },
        };
        let address: Address = address(&sent.address)?;
        if *answers.entry(address.clone()).or_insert(answer.clone()) != answer {
            let summary = format!("{address} is given two different answers");
            return Err(Diagnostic::error("conflicting_answers", summary)
                .with_help("Give one -link or -answer for each address."));
        }
    }
    Ok(answers)
}

pub fn variables(
    sent: Vec<pb::VariableArgument>,
    caller: &Caller,
) -> Result<VariableInputs, Diagnostic> {
    inputs(arguments(sent)?, caller)
}

/// Adds the caller's `TF_VAR_*`.
pub fn inputs(
    arguments: Vec<VariableArgument>,
    caller: &Caller,
) -> Result<VariableInputs, Diagnostic> {
    let mut inputs = VariableInputs {
        arguments,
        ..VariableInputs::default()
    };
    for (name, value) in &caller.environment {
        let Some(name) = name.to_str().and_then(|name| name.strip_prefix("TF_VAR_")) else {
            continue;
        };
        let text = value.to_str().ok_or_else(|| {
            Diagnostic::error(
                "invalid_variable",
                format!("TF_VAR_{name} is not valid UTF-8"),
            )
            .with_help("Correct or unset it.")
        })?;
        inputs.environment.push((name.to_owned(), text.to_owned()));
    }
    Ok(inputs)
}

pub fn arguments(sent: Vec<pb::VariableArgument>) -> Decoded<Vec<VariableArgument>> {
    use pb::variable_argument::{Argument, Assignment, VariableFile};
    let decode = |sent: pb::VariableArgument| {
        Ok(
            match required(sent.argument, "VariableArgument.argument")? {
                Argument::Assignment(Assignment { name, text }) => {
                    VariableArgument::Assignment { name, text }
                }
                Argument::File(VariableFile { name, content }) => {
                    VariableArgument::File { name, content }
                }
            },
        )
    };
    sent.into_iter().map(decode).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_plain() {
        for name in ["default", "pr-12", "eu_west.1", "7"] {
            assert_eq!(check_name("stage", name), Ok(()));
        }
        for name in ["", "..", "-x", "a/b", "a b", "a\0", "é", &"a".repeat(129)] {
            assert_eq!(
                check_name("stage", name).unwrap_err().code,
                "invalid_stage_name"
            );
        }
    }

    #[test]
    fn a_goal_that_this_engine_does_not_know_is_not_taken_for_converge() {
        let request = pb::CreatePlanRequest {
            goal: 99,
            ..Default::default()
        };
        assert_eq!(plan_options(&request).unwrap_err().code, "invalid_request");
    }

    #[test]
    fn a_version_to_roll_back_to_is_not_ignored_under_another_goal() {
        let mut request = pb::CreatePlanRequest {
            rollback_version: 3,
            ..Default::default()
        };
        assert_eq!(plan_options(&request).unwrap_err().code, "invalid_request");
        request.set_goal(pb::Goal::Rollback);
        assert_eq!(plan_options(&request).unwrap().goal, Goal::Rollback);
    }

    #[test]
    fn only_a_move_and_a_change_of_provider_have_two_ends() {
        let refusal = |goal: pb::Goal, addresses: &[&str], [source, destination]: [&str; 2]| {
            let edit = pb::StateEdit {
                addresses: addresses.iter().map(ToString::to_string).collect(),
                source: source.into(),
                destination: destination.into(),
                allow_missing: false,
            };
            let request = pb::CreatePlanRequest {
                goal: goal.into(),
                edit: Some(edit),
                ..Default::default()
            };
            state_edit(&request).err().map(|error| error.code.clone())
        };
        let (both, invalid) = (["a_b.c", "a_b.d"], Some("invalid_request".to_owned()));
        assert_eq!(refusal(pb::Goal::Move, &[], both), None);
        assert_eq!(refusal(pb::Goal::Move, &both, ["", ""]), invalid);
        assert_eq!(refusal(pb::Goal::Forget, &both, both), invalid);
        assert_eq!(refusal(pb::Goal::ReplaceProvider, &[], ["fs", ""]), invalid);
    }

    #[test]
    fn an_answer_may_be_repeated_but_not_contradicted() {
        let link = |id: &str| pb::Answer {
            address: "a_b.c".into(),
            answer: Some(pb::answer::Answer::Link(id.into())),
        };
        assert_eq!(answers(&[link("1"), link("1")]).unwrap().len(), 1);
        assert_eq!(
            answers(&[link("1"), link("2")]).unwrap_err().code,
            "conflicting_answers"
        );
    }

    #[test]
    fn only_an_absolute_folder_puts_a_caller_on_this_disk() {
        let in_folder = |folder: &str| {
            caller(Some(pb::Caller {
                working_dir: folder.into(),
                ..Default::default()
            }))
        };
        assert!(in_folder("/stack").unwrap().place == Place::Disk);
        assert!(in_folder("stack").is_err());
        assert!(in_folder("").unwrap().place != Place::Disk);
        assert!(caller(None).unwrap().place != Place::Disk);
    }
}
