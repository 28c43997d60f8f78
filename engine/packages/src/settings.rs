//! OpenTofu's and Terraform's CLI configuration: `.tofurc` and the files that go with it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use purlin_model::{Diagnostic, ProviderSource};

use crate::methods::{self, Method, Origin};
use crate::syntax::{self, Entry, Flaw};

const CODE: &str = "invalid_cli_configuration";
/// Purlin has no checkpoint, and uses its cache without harm to the lock file.
const NEEDLESS: [&str; 3] = [
    "disable_checkpoint",
    "disable_checkpoint_signature",
    "plugin_cache_may_break_dependency_lock_file",
];

/// Not `Debug`, since it holds tokens.
#[derive(Default)]
pub struct Settings {
    /// Where to seek providers, in order.
    pub methods: Vec<Method>,
    /// Folders whose providers are run as they are, without the lock file.
    pub overrides: BTreeMap<ProviderSource, PathBuf>,
    /// Where stacks share their unpacked providers.
    pub cache: Option<PathBuf>,
    /// By host.
    pub tokens: BTreeMap<String, String>,
    /// By host: the URL of each service, in place of what the host would say.
    pub services: BTreeMap<String, BTreeMap<String, String>>,
    /// Refuse what the default registry has no key for.
    pub requires_signatures: bool,
    pub refuses_expired_keys: bool,
    pub warnings: Vec<Diagnostic>,
}

struct Reader<'a> {
    settings: Settings,
    stack: &'a Path,
    variable: &'a dyn Fn(&str) -> Option<OsString>,
    has_methods: bool,
}

impl Settings {
    /// Relative paths start from `stack`. `variable` gives one that is set and not empty.
    pub fn read(
        stack: &Path,
        variable: &dyn Fn(&str) -> Option<OsString>,
    ) -> Result<Self, Diagnostic> {
        let is_true = |name| variable(name).is_some_and(|value| value == "true");
        let settings = Self {
            cache: variable("TF_PLUGIN_CACHE_DIR").map(|folder| stack.join(folder)),
            requires_signatures: is_true("OPENTOFU_ENFORCE_GPG_VALIDATION"),
            refuses_expired_keys: is_true("OPENTOFU_ENFORCE_GPG_EXPIRATION"),
            ..Self::default()
        };
        let mut reader = Reader {
            settings,
            stack,
            variable,
            has_methods: false,
        };
        for path in reader.files() {
            syntax::read(&path, CODE, |entries| reader.file(&path, &entries)).map_err(|error| {
                error.with_help("Mend the file, or name another in TF_CLI_CONFIG_FILE.")
            })?;
        }
        if !reader.has_methods {
            reader.settings.methods = methods::implied(reader.implied_mirrors());
        }
        Ok(reader.settings)
    }

    /// The warning for a provider that escapes the lock file's checks.
    pub fn override_warning(&self, source: &ProviderSource) -> Option<Diagnostic> {
        let folder = self.overrides.get(source)?.display();
        let summary = format!("dev_overrides takes {source} from {folder}, unchecked");
        let help = "Remove it from the CLI configuration file to use a released version.";
        Some(Diagnostic::warning("provider_overridden", summary).with_help(help))
    }
}

impl Reader<'_> {
    fn under(&self, variable: &str, path: &str) -> Option<PathBuf> {
        Some(Path::new(&(self.variable)(variable)?).join(path))
    }

    fn files(&mut self) -> Vec<PathBuf> {
        let named = (self.variable)("TF_CLI_CONFIG_FILE").or((self.variable)("TERRAFORM_CONFIG"));
        if let Some(path) = named.map(|path| self.stack.join(path)) {
            if !path.exists() {
                let summary = format!("there is no CLI configuration file {}", path.display());
                let warning = Diagnostic::warning(CODE, summary);
                (self.settings.warnings).push(warning.with_help("Correct TF_CLI_CONFIG_FILE."));
            }
            return vec![path];
        }
        let first = |places: &[(&str, &str)]| {
            let mut paths = (places.iter()).filter_map(|(root, path)| self.under(root, path));
            paths.find(|path| path.exists())
        };
        let main = first(&[
            ("HOME", ".tofurc"),
            ("HOME", ".terraformrc"),
            ("XDG_CONFIG_HOME", "opentofu/tofurc"),
        ]);
        let folder = first(&[("HOME", ".terraform.d"), ("XDG_CONFIG_HOME", "opentofu")]);
        let entries = folder.iter().flat_map(std::fs::read_dir).flatten();
        let mut others = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
        others.retain(|path| {
            let name = path.to_string_lossy();
            name.ends_with(".tfrc") || name.ends_with(".tfrc.json")
        });
        others.sort();
        main.into_iter().chain(others).collect()
    }

    fn implied_mirrors(&self) -> Vec<PathBuf> {
        let data = (self.under("XDG_DATA_HOME", "")).or(self.under("HOME", ".local/share"));
        let shared = (self.variable)("XDG_DATA_DIRS");
        let shared = shared.unwrap_or("/usr/local/share:/usr/share".into());
        let data = data.into_iter().chain(std::env::split_paths(&shared));
        let own = [
            Some(self.stack.join("terraform.d/plugins")),
            self.under("HOME", ".terraform.d/plugins"),
            self.under("XDG_DATA_HOME", "opentofu/plugins"),
        ];
        let all = (own.into_iter().flatten()).chain(data.map(|at| at.join("terraform/plugins")));
        all.filter(|folder| folder.is_dir()).collect()
    }

    fn file(&mut self, path: &Path, entries: &[Entry]) -> Result<(), Flaw> {
        let mut unused = Vec::new();
        for entry in entries {
            match entry.name.as_str() {
                "plugin_cache_dir" => {
                    let folder = Some(self.expand(entry.text()?)).filter(|text| !text.is_empty());
                    let cache = &mut self.settings.cache;
                    *cache = cache.take().or(folder.map(|at| self.stack.join(at)));
                }
                "credentials" | "host" => self.hosts(entry, &mut unused)?,
                "provider_installation" if self.has_methods => {
                    return Err(entry.flaw("may be given only once, in all the files"));
                }
                "provider_installation" => self.installation(entry, &mut unused)?,
                name if NEEDLESS.contains(&name) => {}
                _ => unused.push(entry),
            }
        }
        self.settings.warnings.extend(unused.iter().map(|entry| {
            let (name, place) = (&entry.name, format!("{}:{}", path.display(), entry.line));
            let summary = format!("{name:?}, at {place}, is not supported and has no effect");
            Diagnostic::warning("setting_ignored", summary)
                .with_help("docs/reference/installing.md lists the settings that Purlin reads.")
        }));
        Ok(())
    }

    fn hosts<'e>(&mut self, block: &'e Entry, unused: &mut Vec<&'e Entry>) -> Result<(), Flaw> {
        for host in block.entries()? {
            let name = host.name.to_lowercase();
            let name = name.strip_suffix(":443").unwrap_or(&name);
            for entry in host.entries()? {
                match (block.name.as_str(), entry.name.as_str()) {
                    ("credentials", "token") => {
                        (self.settings.tokens).insert(name.into(), entry.text()?.into());
                    }
                    // A service that is not a URL, such as `login.v1`, is of no use here.
                    ("host", "services") => {
                        let services = entry.entries()?.into_iter();
                        let urls = services
                            .filter_map(|each| Some((each.name.clone(), each.text().ok()?.into())));
                        self.settings.services.insert(name.into(), urls.collect());
                    }
                    _ => unused.push(entry),
                }
            }
        }
        Ok(())
    }

    fn installation<'e>(&mut self, of: &'e Entry, unused: &mut Vec<&'e Entry>) -> Result<(), Flaw> {
        self.has_methods = true;
        for block in of.entries()? {
            if block.name != "dev_overrides" {
                let mut method = Method::read(block, unused)?;
                if let Origin::Folder(folder) = &mut method.origin {
                    *folder = self.stack.join(&folder);
                }
                self.settings.methods.push(method);
                continue;
            }
            for entry in block.entries()? {
                let source = ProviderSource::parse(&entry.name);
                let source = source.implied().unwrap_or(source);
                (source.parts()).ok_or_else(|| entry.flaw("is not a provider's source"))?;
                (self.settings.overrides).insert(source, self.stack.join(entry.text()?));
            }
        }
        Ok(())
    }

    /// Replaces `$NAME` and `${NAME}`.
    fn expand(&self, text: &str) -> String {
        let mut parts = text.split('$');
        let mut expanded = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let end = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let braced = part.strip_prefix('{').and_then(|part| part.split_once('}'));
            let (name, rest) = braced.unwrap_or(part.split_at(end.unwrap_or(part.len())));
            expanded += &(self.variable)(name).unwrap_or_default().to_string_lossy();
            expanded += rest;
        }
        expanded
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(files: &[(&str, &str)]) -> Result<Settings, Diagnostic> {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir(home.path().join(".terraform.d")).unwrap();
        for (path, text) in files {
            std::fs::write(home.path().join(path), text).unwrap();
        }
        Settings::read("/stack".as_ref(), &|name| match name {
            "HOME" => Some(home.path().into()),
            "TEAM" => Some("blue".into()),
            _ => None,
        })
    }

    #[test]
    fn the_main_file_and_the_credentials_file_are_merged() {
        let main = r#"plugin_cache_dir = "c/${TEAM}x/$TEAM/p"
            disable_checkpoint = true
            credentials_helper "vault" { args = [] }
            credentials "A.test:443" { token = "old" }
            provider_installation {
              dev_overrides { "acme/cloud" = "/build" }
              filesystem_mirror {
                path    = "m"
                include = ["a.test/*/*", "Acme/*"]
                exclude = ["acme/old"]
              }
            }"#;
        let login = r#"{"credentials": {"a.test": {"token": "n\u0065w"}}}"#;
        let settings = read(&[
            (".tofurc", main),
            (".terraformrc", "not read"),
            (".terraform.d/credentials.tfrc.json", login),
        ]);
        let settings = settings.unwrap();
        assert_eq!(settings.cache, Some("/stack/c/bluex/blue/p".into()));
        assert_eq!(Vec::from_iter(settings.tokens.values()), ["new"]);
        assert!(settings.overrides[&ProviderSource::parse("acme/cloud")] == Path::new("/build"));
        assert_eq!(settings.warnings.len(), 1);
        assert!(settings.warnings[0].summary.contains("credentials_helper"));
        let serves = |source| settings.methods[0].serves(&ProviderSource::parse(source));
        let sources = ["a.test/b/c", "acme/new", "acme/old", "b.test/acme/new"];
        assert_eq!(sources.map(serves), [true, true, false, false]);
    }

    #[test]
    fn a_mistake_is_refused_without_quoting_a_token() {
        for (text, problem) in [
            ("credentials \"a\" { token = hunter2 }", "must be a string"),
            ("credentials \"a\" { token = \"hunter2 }", "ends on its"),
            ("provider_installation { mirror {} }", "is not a way"),
            ("provider_installation { network_mirror {} }", "needs `url`"),
            (
                "provider_installation { direct { include = [\"*/a\"] } }",
                "pattern",
            ),
            (
                "provider_installation { direct { exlude = [] } }",
                "not an argument",
            ),
            ("provider_installation {} provider_installation {}", "once"),
        ] {
            let error = read(&[(".terraformrc", text)]).err().unwrap();
            assert!(error.summary.contains(problem), "{error}");
            assert!(!error.to_string().contains("hunter2"));
        }
    }
}
