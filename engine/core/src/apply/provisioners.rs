//! Runs `local-exec` provisioners, as tasks of the `exec` provider.

use purlin_lang::{LocalCommand, Occasion};
use purlin_model::ids::IdempotencyKey;
use purlin_model::plan::Entry;
use purlin_model::row::{Generation, ResourceRow};
use purlin_model::{Address, Diagnostic, InstanceId, Severity, Type, Value};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::Run;
use crate::session::{Fallible, Fault, refit};
use crate::transition::next_attempt;

/// Enters the folder in `$1` and runs the rest. Standard error is what becomes notes.
const SHOWING: &str = r#"CDPATH= cd -- "$1" && shift && exec "$@" >&2"#;
const SILENT: &str = r#"exec >/dev/null 2>&1; CDPATH= cd -- "$1" && shift && exec "$@""#;

/// Runs the provisioners of a new object, whose row stays tainted until they have succeeded.
pub(super) async fn after_create(run: &Run<'_>, entry: &Entry) -> Fallible<()> {
    let mut row = run.resource_row(entry)?;
    run.publish(&entry.address);
    run_all(run, &entry.address, Occasion::Create, &row.current).await?;
    row.current.tainted = false;
    run.ledger.put(entry, row).await
}

/// Whether there are any to run: only a sound object that no delete has reached gets them.
pub(super) fn precede_delete(run: &Run<'_>, entry: &Entry, doomed: &Generation) -> bool {
    (run.session.config).has_provisioners(&entry.address.resource, Occasion::Destroy)
        && doomed.progress.is_finished()
        && (!doomed.tainted || entry.is_triggered())
}

/// An object that is deleted after its successor was made gets none, as in OpenTofu. They would
/// undo what the successor's have just done.
fn is_superseded(row: &ResourceRow, doomed: &Generation) -> bool {
    let mut in_use = row.clone();
    in_use.call_off_replacement();
    in_use.current.instance_id != doomed.instance_id && !row.chain.delete_first()
}

pub(super) async fn before_delete(
    run: &Run<'_>,
    entry: &Entry,
    doomed: &Generation,
) -> Fallible<()> {
    if is_superseded(&run.resource_row(entry)?, doomed) {
        let text =
            "local-exec: an object that was replaced create-first runs no destroy provisioner";
        run.session.note(&entry.address, text);
        return Ok(());
    }
    run_all(run, &entry.address, Occasion::Destroy, doomed).await
}

async fn run_all(
    run: &Run<'_>,
    address: &Address,
    when: Occasion,
    of: &Generation,
) -> Fallible<()> {
    let (session, own) = (run.session, &of.value());
    for nth in 0.. {
        let Some(command) = session.evaluation.provisioner(address, when, nth, own)? else {
            break;
        };
        if session.context.sandbox.is_some() {
            session.note(address, "local-exec: a sandbox runs no command");
            continue;
        }
        let errors = match execute(run, address, &command, key(of.instance_id, when, nth)).await {
            Err(Fault::Failed(errors)) => errors,
            other => {
                other?;
                continue;
            }
        };
        let causes = errors
            .iter()
            .map(|e| format!("{}\n{}", e.summary, e.detail));
        let mut error = Diagnostic::error(
            "provisioner_failed",
            format!("a provisioner of {address} failed"),
        )
        .with_detail(causes.collect::<String>().trim_end())
        .at(command.source)
        .about(address);
        // A command that Ctrl-C ended has not had its chance.
        if !command.continues || session.context.interrupt.is_stopped() {
            let help = match when {
                Occasion::Create => "The object is tainted, and the next apply replaces it.",
                Occasion::Destroy => "The object was not deleted. The next apply tries again.",
            };
            return Err(error.with_help(help).into());
        }
        error.severity = Severity::Warning;
        session.report(error);
    }
    Ok(())
}

/// It follows from the stored instance id, so every try at one command has the same.
fn key(of: InstanceId, when: Occasion, nth: usize) -> IdempotencyKey {
    let when = match when {
        Occasion::Create => "create",
        Occasion::Destroy => "destroy",
    };
    let digest = Sha256::digest(format!("{of} {when} {nth}"));
    Uuid::from_bytes(std::array::from_fn(|at| digest[at])).into()
}

async fn execute(
    run: &Run<'_>,
    address: &Address,
    command: &LocalCommand,
    key: IdempotencyKey,
) -> Fallible<()> {
    let (session, arguments) = (run.session, &command.arguments);
    if !arguments.is_wholly_known() {
        return Err(Diagnostic::error("unknown_value", "its arguments are still unknown").into());
    }
    if arguments.attribute("command").and_then(Value::as_str) == Some("") {
        return Err(Diagnostic::error("invalid_value", "its command is empty").into());
    }
    let secret = !arguments.deep_marks().is_empty();
    let argument = |name| arguments.attribute(name).cloned();
    let interpreter = argument("interpreter").filter(|words| words.length() != Some(0));
    let mut words = match &interpreter {
        Some(words) => words.children().cloned().collect(),
        None => vec!["/bin/sh".into(), "-c".into()],
    };
    words.extend(argument("command"));
    let announcement = if secret {
        "local-exec: the command and its output are hidden, since they may be sensitive".to_owned()
    } else if argument("quiet").and_then(|quiet| quiet.as_bool()) == Some(true) {
        "local-exec: running a command".to_owned()
    } else {
        format!("local-exec: running {}", Value::tuple(words.clone()))
    };
    let folder = argument("working_dir").filter(|folder| folder.as_str() != Some(""));
    let script = if secret { SILENT } else { SHOWING };
    let wrapper = ["/bin/sh", "-c", script, "local-exec"].map(Value::from);
    let words = (wrapper.into_iter())
        .chain([folder.unwrap_or(".".into())])
        .chain(words);
    let no_variables = Value::null(Type::map(Type::String));
    let inputs = Value::object([
        ("command", Value::tuple(words)),
        (
            "environment",
            argument("environment").unwrap_or(no_variables),
        ),
    ]);

    let target = session.native_task("exec", "exec_command").await?;
    let inputs = refit(&target.schema.schema, &inputs);
    let inputs = (inputs.convert(&target.schema.schema.implied_type()))
        .map_err(|error| Diagnostic::error("wrong_type", error.message))?;
    let endpoint = session.endpoint(target, address, None)?;
    let slot = session.slot().await?;
    session.note(address, announcement);
    let attempt = next_attempt(None, key);
    endpoint
        .invoke(slot, Some(attempt), &inputs)
        .await
        .map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commands_key_is_the_same_in_every_release() {
        let made = |when| key(Uuid::from_u128(1).into(), when, 2);
        assert_eq!(
            made(Occasion::Create),
            Uuid::from_u128(0xdf79009f87bd00f3908832abb4cf5629).into()
        );
        assert_eq!(
            made(Occasion::Destroy),
            Uuid::from_u128(0xf2749bb6cf1b29248e09d10e45037f69).into()
        );
    }
}
