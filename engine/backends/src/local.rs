//! The `local` backend: a file.

use crate::Result;
use crate::settings::Settings;

const STATE_FILE: &str = "terraform.tfstate";

pub fn fetch(mut settings: Settings<'_>, workspace: Option<&str>) -> Result<Option<Vec<u8>>> {
    let (path, folder) = (
        settings.text("path", &[])?,
        settings.text("workspace_dir", &[])?,
    );
    let surroundings = settings.surroundings;
    settings.finish()?;
    let path = match workspace {
        None => path.unwrap_or(STATE_FILE.to_owned()),
        Some(name) => {
            let folder = folder.as_deref().unwrap_or("terraform.tfstate.d");
            format!("{folder}/{name}/{STATE_FILE}")
        }
    };
    surroundings.read(&path, "the state file")
}
