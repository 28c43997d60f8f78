//! The profiles in `~/.aws/config` and `~/.aws/credentials`.

use std::collections::BTreeMap;

use crate::Result;
use crate::settings::Settings;

pub type Profile = BTreeMap<String, String>;

pub struct Profiles {
    all: BTreeMap<String, Profile>,
    /// By the settings or the environment.
    pub name: Option<String>,
    /// The settings name it, so it comes before keys in the environment.
    pub insisted: bool,
}

impl Profiles {
    pub fn read(settings: &mut Settings<'_>) -> Result<Self> {
        let surroundings = settings.surroundings;
        let or_usual = |mut given: Vec<String>, variable, usual: &str| {
            if given.is_empty() {
                given.push(
                    surroundings
                        .variable(&[variable])
                        .unwrap_or(usual.to_owned()),
                );
            }
            given
        };
        let configs = settings.list("shared_config_files")?;
        let configs = or_usual(configs, "AWS_CONFIG_FILE", "~/.aws/config");
        let mut secrets = Vec::from_iter(settings.text("shared_credentials_file", &[])?);
        secrets.extend(settings.list("shared_credentials_files")?);
        let secrets = or_usual(secrets, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
        let mut all = BTreeMap::new();
        for (paths, prefix) in [(configs, "profile "), (secrets, "")] {
            for path in paths {
                let text = surroundings.read_text(&path, "a file of AWS profiles")?;
                merge(&mut all, &text.unwrap_or_default(), prefix);
            }
        }
        let name = settings.text("profile", &[])?;
        Ok(Self {
            all,
            insisted: name.is_some(),
            name: name.or_else(|| surroundings.variable(&["AWS_PROFILE", "AWS_DEFAULT_PROFILE"])),
        })
    }

    pub fn get(&self, name: &str) -> Option<&Profile> {
        self.all.get(name)
    }

    pub fn chosen(&self) -> Option<&Profile> {
        self.get(self.name.as_deref().unwrap_or("default"))
    }
}

/// `prefix` is what comes before a profile's name in this kind of file.
fn merge(all: &mut BTreeMap<String, Profile>, text: &str, prefix: &str) {
    let mut section = None;
    for line in text.lines() {
        let comment = [" #", " ;", "\t#", "\t;"]
            .iter()
            .filter_map(|start| line.find(start));
        let line = line[..comment.min().unwrap_or(line.len())].trim();
        if let Some(header) = line.strip_prefix('[') {
            let header = header.split(']').next().unwrap_or_default().trim();
            let name = (header.strip_prefix(prefix)).or((header == "default").then_some(header));
            section = name.map(|name| all.entry(name.trim().to_owned()).or_default());
        } else if let (Some(profile), Some((name, value))) = (&mut section, line.split_once('='))
            && !line.starts_with(['#', ';'])
            && !value.trim().is_empty()
        {
            profile.insert(name.trim().to_lowercase(), value.trim().to_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_profile_sections_are_read_and_later_files_win() {
        let mut all = BTreeMap::new();
        let config = "[default]\r\na = 1 # why\r\n; b = 2\r\n[ profile x ]\r\nA=a=b\r\nc=3\r\n[sso-session x]\r\nd=4";
        merge(&mut all, config, "profile ");
        merge(&mut all, "[x]\nc = 5", "");
        let expected = r#"{"default": {"a": "1"}, "x": {"a": "a=b", "c": "5"}}"#;
        assert_eq!(format!("{all:?}"), expected);
    }
}
