//! What the three types share, and what each supplies.

use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};

use purlin_sdk::{
    Block, Change, Context, Delete, Deletion, Diff, Error, Finding, Lifecycle, Read, Reconcile,
    Resource, Result, Schema, State, Value, blocking, resource,
};

use crate::mark::{self, Embed};
use crate::site::{Call, Site};
use crate::{change, mode, observe};

/// One kind of object. Its attributes here leave out `id`, and repeat the inputs that can drift, so
/// that two objects are alike exactly when their attributes are.
pub trait Shape: Sync {
    /// As [`crate::site::noun`] gives it.
    fn noun(&self) -> &'static str;

    fn schema(&self) -> Schema;

    fn is_stateless(&self) -> bool {
        false
    }

    fn validate(&self, _inputs: &Value) -> Result<()> {
        Ok(())
    }

    /// The attributes that `inputs` would give now. Either may hold unknowns.
    fn wanted(&self, call: &Call, inputs: &Value) -> Result<Value>;

    /// As much of `wanted` as is sure to hold at apply.
    fn promised(&self, _inputs: &Value, wanted: Value) -> Value {
        wanted
    }

    fn observe(&self, site: &Site, object: &Metadata) -> Result<Observed>;

    /// Makes the object under the temporary name `path`. If `guarded`, its permissions will be set
    /// later, and until then nobody else may read it.
    fn draft(&self, site: &Site, path: &Path, guarded: bool) -> Result<Draft>;
}

#[derive(Block)]
pub struct Place {
    /// The absolute path. It is known at plan if every parent exists and none is a link.
    id: String,
}

pub struct Observed {
    pub attributes: Value,
    pub inputs: Value,
}

pub struct Draft {
    /// A link has none.
    pub handle: Option<File>,
    pub attributes: Value,
}

pub struct Managed {
    shape: &'static dyn Shape,
    folder: PathBuf,
    embed: Embed,
}

impl Managed {
    pub fn new(shape: &'static dyn Shape, folder: &Path, embed: Embed) -> Self {
        Self {
            shape,
            folder: folder.to_owned(),
            embed,
        }
    }

    async fn run<T: Send + 'static>(
        &self,
        context: &Context,
        work: impl FnOnce(&Call) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (shape, folder, embed) = (self.shape, self.folder.clone(), self.embed);
        let context = context.clone();
        blocking(move || {
            let folder = folder.canonicalize().map_err(|cause| {
                Error::new(
                    "file_system_error",
                    format!("cannot find the stack's folder: {cause}"),
                )
            })?;
            work(&Call {
                shape,
                folder,
                owner: mark::owner_of(&context.subject),
                embed,
                context,
            })
        })
        .await
    }
}

/// The three types share their code, which therefore reads their fields by name.
#[resource]
impl Resource for Managed {
    type Inputs = Value;
    type Attributes = Value;

    fn schema(&self) -> Schema {
        self.shape.schema()
    }

    fn lifecycle(&self) -> Lifecycle {
        Lifecycle {
            diff_creates: true,
            stateless: self.shape.is_stateless(),
            ..Lifecycle::default()
        }
    }

    fn validate(&self, inputs: &Value) -> Result<()> {
        validate_path(inputs, "path")?;
        let path = &inputs["path"];
        if path
            .as_str()
            .is_some_and(|text| Path::new(text).file_name().is_none())
        {
            let summary = format!("the path {path:?} does not end in a name");
            let help = format!("End it with the name of the {}.", self.shape.noun());
            return Err(Error::new("invalid_path", summary).at("path").help(help));
        }
        mode::wanted(inputs)?;
        self.shape.validate(inputs)
    }

    async fn read(&self, cx: &Context, request: Read) -> Result<Finding> {
        let (finding, warning) = self.run(cx, |call| observe::read(call, request)).await?;
        if let Some(reason) = warning {
            cx.warn("left_in_place", reason).await;
        }
        Ok(finding)
    }

    async fn diff(&self, cx: &Context, request: Diff) -> Result<Change> {
        self.run(cx, |call| observe::diff(call, request)).await
    }

    async fn reconcile(&self, cx: &Context, request: Reconcile) -> Result<State> {
        self.run(cx, move |call| change::reconcile(call, &request))
            .await
    }

    async fn delete(&self, cx: &Context, request: Delete) -> Result<Deletion> {
        let spared = self.run(cx, move |call| change::delete(call, &request));
        if let Some(reason) = spared.await? {
            cx.warn("left_in_place", reason).await;
        }
        Ok(Deletion::Done)
    }
}

/// Refuses text that the system would not take as a path.
pub fn validate_path(inputs: &Value, input: &str) -> Result<()> {
    let fault = match inputs[input].as_str() {
        Some("") => "is empty",
        Some(text) if text.contains('\0') => "holds a NUL character",
        _ => return Ok(()),
    };
    Err(Error::new("invalid_path", format!("`{input}` {fault}")).at(input))
}

/// Only a directory's path may end like `out/`.
pub fn refuse_directory_path(inputs: &Value) -> Result<()> {
    let path = &inputs["path"];
    if path
        .as_str()
        .is_some_and(|text| text.ends_with('/') || text.ends_with("/."))
    {
        let summary = format!("the path {path:?} names a directory");
        return Err(Error::new("invalid_path", summary)
            .at("path")
            .help("End it with a name."));
    }
    Ok(())
}
