//! Compares expressions with `tofu console`: their values, types and marks, or that both refuse.
//!
//! Usage: `versus-tofu [CASES [SEED]]`, or `versus-tofu FILE` with one expression on each line.

mod generate;
mod print;

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};

use purlin_lang::{Evaluation, MemoryFiles, Surroundings, load, unknown_variables};
use purlin_model::value::{Marks, Value};

/// The console takes a variable with no value for an unknown of its type.
const VARIABLES: &str = r#"
variable "s" { type = string }
variable "n" { type = number }
variable "b" { type = bool }
variable "l" { type = list(string) }
variable "set" { type = set(number) }
variable "t" { type = tuple([string, number]) }
variable "m" { type = map(string) }
variable "o" { type = object({ a = string, b = list(number) }) }
variable "a" {}
"#;

const FOR_TOFU: &str = r#"
variable "e" {
  default   = "passing"
  ephemeral = true
}
terraform {
  required_providers {
    terraform = { source = "terraform.io/builtin/terraform" }
  }
}
"#;

const FILES: [(&str, &str); 4] = [
    ("a.txt", "héllo\n"),
    ("dir/b.txt", ""),
    ("dir/sub/c.json", "{}\r\n"),
    (
        "dir/t.tftpl",
        "%{ for i, item in items ~}\n  ${i}: ${jsonencode(item)}\n%{ endfor ~}\n",
    ),
];

const SEPARATOR: &str = "\"-- next --\"";
const REFUSED: &str = "refused";
const CRASHED: &str = "crashed";

type Fallible<T> = Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    match compare() {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => {}
        Err(error) => eprintln!("error: {error}"),
    }
    ExitCode::FAILURE
}

fn cases() -> Fallible<Vec<String>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let Ok(count) = arguments
        .first()
        .map_or(Ok(10_000), |count| count.parse::<usize>())
    else {
        return Ok(fs::read_to_string(&arguments[0])?
            .lines()
            .map(str::to_owned)
            .collect());
    };
    let mut generator =
        generate::Generator::new(arguments.get(1).map_or(Ok(1), |seed| seed.parse())?);
    let mut seen = std::collections::HashSet::new();
    let cases =
        std::iter::repeat_with(|| generator.case()).filter(|case| seen.insert(case.clone()));
    // An output cannot be ephemeral, so such parts show as the nulls that take their place.
    let storable = |case: String| match case.contains("var.e") {
        true => format!("ephemeralasnull({case})"),
        false => case,
    };
    Ok(cases.take(count).map(storable).collect())
}

fn compare() -> Fallible<bool> {
    let cases = cases()?;
    let folder = tempfile::tempdir()?;
    let folder = &folder.path().canonicalize()?;
    let config = [VARIABLES, FOR_TOFU].concat();
    for (path, text) in FILES.into_iter().chain([("main.tf", config.as_str())]) {
        fs::create_dir_all(folder.join(path).with_file_name(""))?;
        fs::write(folder.join(path), text)?;
    }
    let (mut refusals, mut unknowns, mut guarded, mut disagreements) = (0, 0, 0, 0);
    for (case, theirs) in cases.iter().zip(tofu(folder, &cases)?) {
        let outcome = purlin(folder, case);
        let ours = outcome.as_ref().map_or(REFUSED.to_owned(), describe);
        if ours != theirs
            && outcome
                .as_ref()
                .is_ok_and(|value| describe(&value.unmarked_deep()) == theirs)
        {
            // The one deliberate difference that is let pass: Purlin keeps marks that OpenTofu loses.
            guarded += 1;
        } else if ours != theirs {
            let reason = outcome.err().unwrap_or_default();
            disagreements += 1;
            println!("{case}\n  OpenTofu: {theirs}\n  Purlin:   {ours} {reason}");
        } else {
            refusals += usize::from(ours == REFUSED);
            unknowns += usize::from(ours.contains("(known after apply)"));
        }
    }
    let values = cases.len() - refusals - guarded - disagreements;
    println!(
        "{} cases: {values} values ({unknowns} with unknowns), {refusals} refusals, {guarded} sensitive only in Purlin, {disagreements} disagreements",
        cases.len()
    );
    Ok(disagreements == 0)
}

fn describe(value: &Value) -> String {
    format!("{} : {}", print::value(value), print::ty(&value.ty()))
}

fn purlin(folder: &Path, case: &str) -> Result<Value, String> {
    let text = format!(
        "{VARIABLES}variable \"e\" {{}}\noutput \"o\" {{\nsensitive = true\nvalue = [{case}]\n}}"
    );
    let files = MemoryFiles::of(&[&FILES[..], &[("main.tf", &text)]].concat());
    let (config, diagnostics) = load(&files);
    if let Some(error) = diagnostics.first_error() {
        return Err(error.summary.clone());
    }
    let mut variables = unknown_variables(&config);
    variables.insert(
        "e".into(),
        Value::from("passing").with_marks(Marks::EPHEMERAL),
    );
    let surroundings = Surroundings {
        working_dir: folder.display().to_string(),
        ..Surroundings::default()
    };
    let outputs = Evaluation::new(&config, &files, &variables, &surroundings).outputs();
    let outputs = outputs.map_err(|diagnostics| diagnostics[0].summary.clone())?;
    let value = outputs["o"]
        .children()
        .next()
        .ok_or("there is no expression")?;
    Ok(value.clone())
}

/// An error ends the console, so it is first asked which cases it accepts.
fn tofu(folder: &Path, cases: &[String]) -> Fallible<Vec<String>> {
    let verdicts = console(
        folder,
        hoist(folder, cases.iter().map(|case| format!("can({case})")))?,
    )?;
    let accepted = || {
        cases
            .iter()
            .zip(&verdicts)
            .filter(|(_, verdict)| !["false", REFUSED, CRASHED].contains(&verdict.as_str()))
    };
    let accepted = hoist(folder, accepted().map(|(case, _)| case.clone()))?;
    let questions = accepted
        .iter()
        .flat_map(|case| [case.clone(), format!("type({case})")]);
    let mut answers = console(folder, questions.collect())?.into_iter();
    let answer = |verdict: &String| match verdict.as_str() {
        "false" => Some(REFUSED.to_owned()),
        REFUSED | CRASHED => Some(verdict.clone()),
        _ => {
            let (value, ty) = (print::flatten(&answers.next()?), answers.next()?);
            Some(format!(
                "{value} : {}",
                String::from_iter(ty.split_whitespace()).replace(",)", ")")
            ))
        }
    };
    Ok(verdicts
        .iter()
        .map(answer)
        .collect::<Option<_>>()
        .ok_or("an answer is missing")?)
}

/// The console cannot call a provider's functions, so such expressions become locals.
fn hoist(folder: &Path, expressions: impl Iterator<Item = String>) -> Fallible<Vec<String>> {
    let (mut lines, mut locals): (Vec<String>, _) = (expressions.collect(), String::new());
    for (at, line) in lines
        .iter_mut()
        .enumerate()
        .filter(|(_, line)| line.contains("provider::"))
    {
        locals += &format!("e{at} = {line}\n");
        *line = format!("local.e{at}");
    }
    fs::write(folder.join("locals.tf"), format!("locals {{\n{locals}}}\n"))?;
    Ok(lines)
}

/// One answer for each line. After a line that ends the console, another takes over.
fn console(folder: &Path, lines: Vec<String>) -> Fallible<Vec<String>> {
    let mut answers = Vec::new();
    while answers.len() < lines.len() {
        let script = lines[answers.len()..]
            .iter()
            .map(|line| format!("{line}\n{SEPARATOR}\n"));
        fs::write(
            folder.join(".input"),
            format!("{SEPARATOR}\n{}", String::from_iter(script)),
        )?;
        let output = Command::new("tofu")
            .args(["console", "-no-color"])
            .current_dir(folder)
            .stdin(fs::File::open(folder.join(".input"))?)
            .output()
            .map_err(|error| {
                format!("cannot run `tofu`, which must be on PATH (OpenTofu 1.11): {error}")
            })?;
        let (printed, errors) = (
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr),
        );
        let separator = format!("{SEPARATOR}\n");
        let pieces: Vec<&str> = printed.split(&separator).collect();
        let [_, complete @ .., _] = &pieces[..] else {
            return Err(format!("`tofu console` did not start:\n{errors}").into());
        };
        answers.extend(
            complete
                .iter()
                .map(|answer| answer.trim_end_matches('\n').to_owned()),
        );
        if answers.len() < lines.len() {
            answers.push(
                if errors.contains("CRASH") {
                    CRASHED
                } else {
                    REFUSED
                }
                .to_owned(),
            );
        }
    }
    Ok(answers)
}
