//! Reads the configuration files of one folder into a list of blocks, with overrides merged.

use crate::fault::{Fault, Faults, Outcome, Span};
use crate::files::Files;
use crate::sources::Sources;
use crate::syntax::{self, Block, Body};
use crate::{load, overrides};

const NATIVE: [&str; 3] = [".tf", ".tofu", ".purlin.hcl"];
const JSON: [&str; 4] = [".tf.json", ".tofu.json", ".purlin.hcl.json", ".purlin.json"];

#[derive(Default)]
pub(crate) struct Folder {
    pub blocks: Vec<Block>,
    pub faults: Faults,
    /// The size of its files.
    pub bytes: usize,
    /// Something could not be read, so some blocks may be missing.
    pub incomplete: bool,
}

/// A configuration file's name without its extension.
fn stem(name: &str) -> Option<&str> {
    let mut extensions = NATIVE.iter().chain(&JSON);
    extensions.find_map(|extension| name.strip_suffix(extension))
}

pub fn is_configuration(name: &str) -> bool {
    stem(name).is_some()
}

/// `path` is `.` for the stack's folder, and `names` are its files, in order.
pub(crate) fn read(
    sources: &mut Sources,
    files: &dyn Files,
    path: &str,
    names: &[String],
) -> Folder {
    let mut folder = Folder::default();
    let mut overriding = Vec::new();
    for (name, stem) in names.iter().filter_map(|name| Some((name, stem(name)?))) {
        let for_tofu = name[stem.len()..].strip_prefix(".tf");
        if for_tofu.is_some_and(|json| names.binary_search(&format!("{stem}.tofu{json}")).is_ok()) {
            continue;
        }
        let name = match path {
            "." => name.clone(),
            _ => format!("{path}/{name}"),
        };
        let blocks = folder.file(sources, files, &name);
        match stem == "override" || stem.ends_with("_override") {
            true => overriding.extend(blocks),
            false => folder.blocks.extend(blocks),
        }
    }
    let faults = overrides::merge(&mut folder.blocks, overriding, sources);
    // An original may be in a file that could not be read.
    if !folder.incomplete {
        folder.faults.extend(faults);
    }
    folder
}

impl Folder {
    pub fn file(&mut self, sources: &mut Sources, files: &dyn Files, name: &str) -> Vec<Block> {
        let file = sources.read(files, name, true);
        self.bytes += file.as_ref().map_or(0, |file| sources.text(*file).len());
        let body = file.and_then(|file| match name.ends_with(".json") {
            true => parse_json(sources, file),
            false => parse(sources, file),
        });
        let body = body.unwrap_or_else(|faults| {
            self.faults.extend(faults);
            self.incomplete = true;
            Body::default()
        });
        for attribute in body.attributes {
            sources.hide_literals(&attribute.value);
            let name = attribute.name;
            let message = format!("the argument {:?} is outside any block", name.text);
            let help = "Put it in a block. Values for variables go in a .tfvars file.";
            (self.faults).push(Fault::new("unknown_argument", name.span, message).help(help));
        }
        body.blocks
    }
}

/// Parses the native syntax. What a fault may quote is masked where it could be a secret.
pub(crate) fn parse(sources: &Sources, file: u32) -> Outcome<Body> {
    let text = sources.text(file);
    syntax::parse_file(file, text).inspect_err(|faults| {
        for fault in faults.iter().filter_map(|fault| fault.span) {
            let (kind, inside) = block_around(text, fault);
            let body = &text[inside.start as usize..inside.end as usize];
            if body.contains("sensitive") {
                sources.hide(inside);
            } else if kind.is_some_and(|kind| load::SCHEMA_BLOCKS.contains(&kind)) {
                possible_strings(body, inside).for_each(|span| sources.doubt(span));
            }
        }
    })
}

/// Lines say nothing of what a part of a JSON file is, so after a fault only its keys are quoted.
fn parse_json(sources: &Sources, file: u32) -> Outcome<Body> {
    let text = sources.text(file);
    syntax::parse_json_file(file, text).inspect_err(|_| {
        syntax::json_values(file, text).for_each(|span| sources.hide(span));
    })
}

/// A file that does not parse has no tree to say what is sensitive, so this goes by its lines: it
/// gives the kind and the inside of the block around `fault`.
fn block_around(text: &str, fault: Span) -> (Option<&'static str>, Span) {
    let opened = |line: &str| {
        let head = line.split('{').next().unwrap_or(line);
        let word = head.split(['"', ' ', '\t']).find(|word| !word.is_empty());
        load::block_kinds().find(|kind| !head.contains('=') && Some(*kind) == word)
    };
    let (mut kind, mut start, mut end) = (None, 0, 0);
    for line in text.split_inclusive('\n') {
        if let Some(next) = opened(line) {
            if end > fault.start as usize {
                break;
            }
            (kind, start) = (Some(next), end);
        }
        end += line.len();
    }
    let brace = text[start..end].find('{').filter(|_| kind.is_some());
    let start = start + brace.map_or(0, |brace| brace + 1);
    (
        kind,
        Span {
            start: start as u32,
            end: end as u32,
            ..fault
        },
    )
}

/// On each line of `body`, which lies at `place`, all that could be the text of a string.
fn possible_strings(body: &str, place: Span) -> impl Iterator<Item = Span> {
    let (mut next, mut heredoc) = (place.start as usize, None);
    body.split_inclusive('\n').filter_map(move |whole| {
        let (at, line) = (next, whole.trim_end());
        next += whole.len();
        heredoc.take_if(|delimiter| *delimiter == line.trim_start());
        let start = match heredoc {
            Some(_) => 0,
            None => {
                let opener = line.rsplit_once("<<");
                heredoc = opener.map(|(_, name)| name.trim_start_matches('-'));
                // Any quote may be the wrong one of a pair, so the value goes whole.
                let quote = line.find(['"', '\'', '“', '”', '‘', '’'])?;
                let value = &line[line[..quote].find('=').map_or(0, |sign| sign + 1)..];
                line.len() - value.trim_start().len()
            }
        };
        // Its outer quotes stay, since one that is missing may be the fault.
        let quoted = line[start..].strip_prefix('"').filter(|_| start > 0);
        let (start, length) = match quoted {
            Some(rest) => (start + 1, rest.strip_suffix('"').unwrap_or(rest).len()),
            None => (start, line.len() - start),
        };
        let (start, end) = ((at + start) as u32, (at + start + length) as u32);
        (start < end).then_some(Span {
            start,
            end,
            ..place
        })
    })
}
