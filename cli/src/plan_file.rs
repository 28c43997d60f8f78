//! The file that `-out` writes. It names a plan that the engine stores, and holds no values.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use purlin_model::PlanId;
use purlin_packages::files::rewrite;
use purlin_proto::v1::PlanSummary;
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Result};
use crate::{files, json};

const VERSION: u64 = 1;
const MAX_BYTES: u64 = 64 << 10;
/// Anything shorter is more likely a word, such as `db`.
const MIN_ID_START: usize = 6;
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanFile {
    /// The format's version.
    purlin_plan: u64,
    pub id: String,
    pub digest: String,
    pub stack: String,
    pub stage: String,
}

/// A stored plan, as an argument names it: by a file, or by its id alone.
pub struct PlanName {
    pub id: String,
    pub digest: Option<String>,
}

impl PlanName {
    pub fn of(argument: &Path) -> Result<Self> {
        if let Some(id) = Self::id_in(argument).filter(|_| !argument.exists()) {
            let (id, digest) = (id.to_string(), None);
            return Ok(Self { id, digest });
        }
        if argument.to_str().is_some_and(is_start_of_id) && !argument.exists() {
            let summary = format!("{} is neither a file nor a whole id", argument.display());
            return Err(Failure::new("invalid_id", summary)
                .help("give all 36 characters of the plan's id, as `purlin approvals` shows it"));
        }
        let PlanFile { id, digest, .. } = PlanFile::read(argument)?;
        let digest = Some(digest);
        Ok(Self { id, digest })
    }

    pub fn id_in(argument: &Path) -> Option<PlanId> {
        argument.to_str()?.parse().ok()
    }
}

fn is_start_of_id(text: &str) -> bool {
    text.len() >= MIN_ID_START && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
}

impl PlanFile {
    pub fn of(plan: &PlanSummary) -> Self {
        Self {
            purlin_plan: VERSION,
            id: plan.plan_id.clone(),
            digest: plan.digest.clone(),
            stack: plan.stack.clone(),
            stage: plan.stage.clone(),
        }
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        rewrite(path, json::pretty(self).as_bytes()).map_err(|error| {
            let help = "give -out a file in a folder that exists and that you can write to";
            files::unwritable(path.display(), &error, help)
        })
    }

    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display();
        let help = "make a plan file with `purlin plan -out=FILE`";
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes))
            .map_err(|error| files::unreadable(&name, &error, help))?;
        let invalid =
            |what: &str| Failure::new("plan_file_invalid", format!("{name} {what}")).help(help);
        if bytes.starts_with(ZIP_MAGIC) {
            return Err(invalid(
                "looks like a Terraform or OpenTofu plan, which Purlin cannot use",
            ));
        }
        let document: serde_json::Value = purlin_lang::decode_text(&bytes)
            .ok()
            .and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default();
        match document["purlin_plan"].as_u64() {
            None => Err(invalid("is not a Purlin plan file")),
            Some(VERSION) => serde_json::from_value(document)
                .map_err(|error| invalid(&format!("is damaged: {error}"))),
            Some(version) => {
                let summary =
                    format!("{name} has format {version}, and this Purlin reads {VERSION}");
                Err(Failure::new("plan_file_version", summary)
                    .help("use the Purlin that wrote it, or plan again"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::summary;

    fn read(bytes: &[u8]) -> Result<PlanFile> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        PlanFile::read(file.path())
    }

    #[test]
    fn a_plan_survives_windows_tools() {
        let plan = PlanFile::of(&summary());
        let text = json::pretty(&plan).replace('\n', "\r\n");
        let marked = format!("\u{feff}{text}");
        for text in [&text, &marked] {
            assert_eq!(read(text.as_bytes()).unwrap(), plan);
        }
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<u8> = marked.encode_utf16().flat_map(order).collect();
            assert_eq!(read(&bytes).unwrap(), plan);
        }
    }

    #[test]
    fn other_files_are_refused_for_what_they_are() {
        for (bytes, expected) in [
            (&b"PK\x03\x04\x14"[..], "Terraform or OpenTofu plan"),
            (b"", "not a Purlin plan"),
            (b"\xff\xfe\x00\xd8", "not a Purlin plan"),
            (b"[1]", "not a Purlin plan"),
            (br#"{"purlin_plan": 1}"#, "damaged: missing field `id`"),
            (br#"{"purlin_plan": 2}"#, "has format 2"),
        ] {
            let summary = read(bytes).unwrap_err().diagnostics.remove(0).summary;
            assert!(summary.contains(expected), "{summary}");
        }
    }
}
