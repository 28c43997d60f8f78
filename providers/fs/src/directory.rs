//! `fs_directory`.

use std::fs::{DirBuilder, Metadata};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use purlin_sdk::{Result, Schema, Value};

use crate::resource::{Draft, Observed, Shape};
use crate::site::{Call, Site};
use crate::{disk, mode};

pub struct Directory;

impl Shape for Directory {
    fn noun(&self) -> &'static str {
        "directory"
    }

    fn schema(&self) -> Schema {
        Schema::new("A directory, without its contents.").attribute("mode", mode::attribute())
    }

    fn wanted(&self, _: &Call, inputs: &Value) -> Result<Value> {
        Ok(Value::object([("mode", inputs["mode"].clone())]))
    }

    fn observe(&self, site: &Site, object: &Metadata) -> Result<Observed> {
        let inputs = site
            .inputs
            .clone()
            .with("mode", mode::observed(site.inputs, object)?);
        Ok(Observed {
            attributes: self.wanted(site.call, &inputs)?,
            inputs,
        })
    }

    fn draft(&self, site: &Site, path: &Path, guarded: bool) -> Result<Draft> {
        let made = DirBuilder::new()
            .mode(if guarded { 0o700 } else { 0o777 })
            .create(path);
        let opened = made.and_then(|()| disk::open_directory(path));
        Ok(Draft {
            handle: Some(opened.map_err(site.failure("make"))?),
            attributes: self.wanted(site.call, site.inputs)?,
        })
    }
}
