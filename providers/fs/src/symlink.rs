//! `fs_symlink`.

use std::fs::{self, Metadata};
use std::os::unix::fs::symlink;
use std::path::Path;

use purlin_sdk::{Attribute, Result, Schema, Type, Value};

use crate::resource::{Draft, Observed, Shape, refuse_directory_path, validate_path};
use crate::site::{Call, Site};

pub struct Symlink;

impl Shape for Symlink {
    fn noun(&self) -> &'static str {
        "symbolic link"
    }

    fn schema(&self) -> Schema {
        let target =
            "What the link points to, relative to the link's own folder. It need not exist.";
        Schema::new("A symbolic link.")
            .attribute("target", Attribute::required(Type::STRING, target))
    }

    fn validate(&self, inputs: &Value) -> Result<()> {
        refuse_directory_path(inputs)?;
        validate_path(inputs, "target")
    }

    fn wanted(&self, _: &Call, inputs: &Value) -> Result<Value> {
        Ok(Value::object([("target", inputs["target"].clone())]))
    }

    fn observe(&self, site: &Site, _: &Metadata) -> Result<Observed> {
        let target = fs::read_link(&site.path).map_err(site.failure("read"))?;
        let target = Value::from(target.to_string_lossy().as_ref())
            .sensitive_if(site.inputs["target"].is_sensitive());
        let inputs = site.inputs.clone().with("target", target);
        Ok(Observed {
            attributes: self.wanted(site.call, &inputs)?,
            inputs,
        })
    }

    fn draft(&self, site: &Site, path: &Path, _: bool) -> Result<Draft> {
        let target = site.inputs["target"].as_str().unwrap_or_default();
        symlink(target, path).map_err(site.failure("make"))?;
        Ok(Draft {
            handle: None,
            attributes: self.wanted(site.call, site.inputs)?,
        })
    }
}
