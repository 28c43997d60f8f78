//! Which stage a command works on.

use std::io;
use std::path::Path;

use purlin_packages::files::{self, Readers};

use crate::environment::{terraform_dir, text_setting};
use crate::failure::{Failure, Result};
use crate::render::text::shell_word;

pub const DEFAULT: &str = "default";
/// In the data folder.
const FILE: &str = "workspace";

pub enum Selection {
    /// For this command, by the flag or variable `by`.
    Overridden {
        stage: String,
        by: &'static str,
    },
    /// By `workspace select`.
    Kept(String),
    /// OpenTofu has selected this one, and we have no selection of our own.
    Foreign(String),
    None,
}

impl Selection {
    pub fn find(flag: Option<String>, data_dir: &Path) -> Result<Self> {
        if let Some(stage) = flag {
            let by = "-stage";
            return Ok(Self::Overridden { stage, by });
        }
        for by in ["PURLIN_STAGE", "TF_WORKSPACE"] {
            let stage = text_setting(by)?;
            if !stage.is_empty() {
                return Ok(Self::Overridden { stage, by });
            }
        }
        if let Some(stage) = read(&data_dir.join(FILE))? {
            return Ok(Self::Kept(stage));
        }
        let foreign = read(&terraform_dir().join("environment"))?;
        Ok((foreign.filter(|stage| stage != DEFAULT)).map_or(Self::None, Self::Foreign))
    }

    /// The stage that the user has named to us, if any.
    pub fn named(&self) -> Option<&str> {
        match self {
            Self::Overridden { stage, .. } | Self::Kept(stage) => Some(stage),
            Self::Foreign(_) | Self::None => None,
        }
    }

    /// Refuses to guess between OpenTofu's workspace and the default one.
    pub fn stage(&self) -> Result<&str> {
        let Self::Foreign(stage) = self else {
            return Ok(self.named().unwrap_or(DEFAULT));
        };
        let file = terraform_dir().join("environment");
        let summary = format!(
            "{} selects the workspace {stage:?}, but Purlin has none selected",
            file.display()
        );
        Err(Failure::new("workspace_unselected", summary).help(format!(
            "run `purlin workspace select -or-create {}`, or select `default`, or pass -stage",
            shell_word(stage)
        )))
    }

    /// Refuses a state `file` that seems to be another workspace's, unless `-stage` says where it
    /// goes. OpenTofu has a selection of its own, and a file does not name its workspace.
    pub fn require_workspace_of(&self, file: &Path) -> Result<()> {
        let stage = match self {
            Self::Overridden { by: "-stage", .. } => return Ok(()),
            _ => self.stage()?,
        };
        let names = Vec::from_iter(file.iter().rev().map(|name| name.to_string_lossy()));
        let (workspace, sign) = match &names[..] {
            [_, name, folder, ..] if folder == "terraform.tfstate.d" => {
                (name.to_string(), "the file is that of")
            }
            [name, ..] if name == "terraform.tfstate" => (DEFAULT.into(), "the file is that of"),
            _ => {
                let selected = match text_setting("TF_WORKSPACE")? {
                    unset if unset.is_empty() => read(&terraform_dir().join("environment"))?,
                    name => Some(name),
                };
                (selected.unwrap_or(DEFAULT.into()), "OpenTofu has selected")
            }
        };
        if workspace == stage {
            return Ok(());
        }
        let summary = format!("the stage is {stage:?}, but {sign} the workspace {workspace:?}");
        Err(Failure::new("workspace_mismatch", summary).help(format!(
            "say which stage this state is for, such as with -stage={}",
            shell_word(&workspace)
        )))
    }
}

pub fn keep(stage: &str, data_dir: &Path) -> Result<()> {
    let (path, line) = (data_dir.join(FILE), format!("{stage}\n"));
    // With a shared engine, nothing else has made the folder.
    files::prepare_data_folder(data_dir)
        .and_then(|()| files::replace(&path, line.as_bytes(), Readers::Owner))
        .map_err(|error| unusable(&path, &error))
}

fn read(path: &Path) -> Result<Option<String>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    let decode = |bytes: Vec<u8>| purlin_lang::decode_text(&bytes).map_err(io::Error::other);
    match std::fs::read(path).and_then(decode) {
        Ok(text) => {
            let stage = text.trim();
            Ok((!stage.is_empty()).then(|| stage.to_owned()))
        }
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        Err(error) => Err(unusable(path, &error)),
    }
}

fn unusable(path: &Path, error: &io::Error) -> Failure {
    let summary = format!("cannot use {}: {error}", path.display());
    Failure::new("selection_unusable", summary)
        .help("it holds the selected workspace; check its permissions, or pass -stage")
}
