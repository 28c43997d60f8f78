//! The place that a resource's `path` leads to, and what is there.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use purlin_sdk::{Claim, Context, Error, Owner, Result, State, Value};
use serde::{Deserialize, Serialize};

use crate::disk;
use crate::location::{self, Location};
use crate::mark::{self, Embed, Mark};
use crate::resource::Shape;

/// What stays the same throughout one call.
pub struct Call {
    pub shape: &'static dyn Shape,
    /// The stack's folder, canonical.
    pub folder: PathBuf,
    pub owner: Owner,
    pub embed: Embed,
    pub context: Context,
}

/// Always found from the `path` input: a stored absolute path is wrong once the stack's folder is
/// renamed, and dangerous once it is copied.
pub struct Site<'a> {
    pub call: &'a Call,
    pub inputs: &'a Value,
    pub path: PathBuf,
    pub is_certain: bool,
}

pub struct Occupant {
    pub metadata: Metadata,
    pub mark: Option<Mark>,
    pub claim: Claim,
}

/// The private part of a state.
#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    /// Where the object was seen, relative to the stack's folder if it was inside.
    place: Option<String>,
    /// The earlier mark on an object that an unfinished create was found to own.
    pub inherited: Option<Mark>,
}

impl Record {
    pub fn of(state: &State) -> Self {
        serde_json::from_slice(&state.private).unwrap_or_default()
    }
}

impl Call {
    pub fn site<'a>(&'a self, inputs: &'a Value) -> Result<Site<'a>> {
        let written = inputs["path"]
            .as_str()
            .ok_or_else(|| Error::new("invalid_path", "`path` is not set").at("path"))?;
        let Location { path, is_certain } = location::resolve(&self.folder, Path::new(written))
            .map_err(|cause| failure("find", inputs, "path", cause))?;
        Ok(Site {
            call: self,
            inputs,
            path,
            is_certain,
        })
    }
}

impl Site<'_> {
    /// The path as the user wrote it, for messages.
    pub fn name(&self) -> String {
        format!("{:?}", self.inputs["path"])
    }

    pub fn failure(&self, verb: &'static str) -> impl Fn(io::Error) -> Error {
        move |cause| failure(verb, self.inputs, "path", cause)
    }

    pub fn occupant(&self) -> Result<Option<Occupant>> {
        let Some(metadata) = disk::look(&self.path).map_err(self.failure("look at"))? else {
            return Ok(None);
        };
        let mark = mark::read(&self.path, &metadata).map_err(self.failure("read the owner of"))?;
        let claim = mark::claim(&self.call.owner, mark.as_ref());
        Ok(Some(Occupant {
            metadata,
            mark,
            claim,
        }))
    }

    pub fn is_right_kind(&self, occupant: &Occupant) -> bool {
        noun(&occupant.metadata) == self.call.shape.noun()
    }

    /// Whether `state` is about this place. Only then can an unmarked object here be ours with its
    /// mark lost: when a link on the way has been changed, it is a stranger's.
    pub fn is_place_of(&self, state: &State) -> bool {
        state.physical_id == exact_text(&self.path) || Record::of(state).place == Some(self.place())
    }

    /// What to warn of, if `state` is about another place. After a rename of the stack's folder
    /// there is nothing: the object is here, and no longer there.
    pub fn elsewhere(&self, state: Option<&State>, is_vacant: bool) -> Option<String> {
        let state = state.filter(|state| !state.physical_id.is_empty())?;
        let remains = || fs::symlink_metadata(&state.physical_id).is_ok();
        (state.physical_id != exact_text(&self.path) && (is_vacant || remains())).then(|| {
            let (name, now, was) = (self.name(), self.id(), &state.attributes["id"]);
            format!("{name} now leads to {now:?}, so whatever is at {was:?} is left as it is")
        })
    }

    fn place(&self) -> String {
        exact_text(
            self.path
                .strip_prefix(&self.call.folder)
                .unwrap_or(&self.path),
        )
    }

    pub fn id(&self) -> Value {
        Value::from(self.path.to_string_lossy().as_ref()).sensitive_if(self.is_secret())
    }

    fn is_secret(&self) -> bool {
        self.inputs["path"].is_sensitive()
    }

    pub fn state(&self, attributes: Value, inherited: Option<Mark>) -> State {
        let place = Some(self.place());
        State {
            attributes: attributes.with("id", self.id()),
            private: serde_json::to_vec(&Record { place, inherited }).expect("a record is JSON"),
            physical_id: exact_text(&self.path),
            import_id: self.inputs["path"]
                .as_str()
                .filter(|_| !self.is_secret())
                .map(Into::into),
        }
    }
}

pub fn noun(object: &fs::Metadata) -> &'static str {
    match object.file_type() {
        kind if kind.is_file() => "file",
        kind if kind.is_dir() => "directory",
        kind if kind.is_symlink() => "symbolic link",
        _ => "special file",
    }
}

/// The system refused to `verb` the path in `input`.
pub fn failure(verb: &str, inputs: &Value, input: &str, cause: io::Error) -> Error {
    let summary = format!("cannot {verb} {:?}: {cause}", inputs[input]);
    Error::new("file_system_error", summary).at(input)
}

/// Unlike a lossy conversion, this keeps apart two paths that are not UTF-8.
fn exact_text(path: &Path) -> String {
    let bytes = path.as_os_str().as_encoded_bytes();
    path.to_str()
        .map_or_else(|| bytes.escape_ascii().to_string(), Into::into)
}
