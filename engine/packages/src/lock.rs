//! The lock files: the version chosen for each provider, and the hashes that it may have.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::io;
use std::path::Path;

use purlin_model::{Diagnostic, ProviderSource};

use crate::manifest::is_name;
use crate::syntax::{self, Entry, Flaw, Node};

pub const LOCK_FILE: &str = ".terraform.lock.hcl";
/// The same for native providers. In the other file, OpenTofu would drop or refuse their entries.
pub const PIN_FILE: &str = ".purlin.lock.hcl";
/// Of the pin file. Every later one says its number, as `format = 2`.
const PIN_FORMAT: u64 = 1;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LockFile {
    pub providers: BTreeMap<ProviderSource, Locked>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Locked {
    pub version: String,
    /// Only for people to read. Empty if there are none.
    pub constraints: String,
    /// For any platform. Those of unknown schemes are kept, and match nothing.
    pub hashes: BTreeSet<String>,
}

/// Whether a file may list this source.
type Fits = fn(&ProviderSource) -> bool;

impl LockFile {
    /// A folder without one has an empty one.
    pub fn read(folder: &Path) -> Result<Self, Diagnostic> {
        let is_full = |source: &ProviderSource| source.parts().is_some();
        // OpenTofu keeps `module` blocks for its later versions, and passes over them too.
        let of = |all| Self::of(all, "module", is_full, "HOST/NAMESPACE/TYPE");
        read(&folder.join(LOCK_FILE), of)
    }

    pub fn read_pins(folder: &Path) -> Result<Self, Diagnostic> {
        let is_bare = |source: &ProviderSource| is_name(source.as_str());
        let of = |all: Vec<Entry>| match format_of(&all)? {
            PIN_FORMAT => Self::of(all, "format", is_bare, "a provider's name").map(Ok),
            newer => Ok(Err(newer)),
        };
        read(&folder.join(PIN_FILE), of)?.map_err(|format| {
            let summary =
                format!("{PIN_FILE} has format {format}, and this Purlin reads {PIN_FORMAT}");
            Diagnostic::error("invalid_lock_file", summary).with_help_to_upgrade()
        })
    }

    fn of(entries: Vec<Entry>, skipped: &str, fits: Fits, form: &str) -> Result<Self, Flaw> {
        let mut providers = BTreeMap::new();
        for entry in entries.iter().filter(|entry| entry.name != skipped) {
            if entry.name != "provider" {
                return Err(entry.flaw("is not a block that a lock file has"));
            }
            for block in entry.entries()? {
                let source = ProviderSource::parse(&block.name);
                if !fits(&source) || source.as_str() != block.name {
                    return Err(block.flaw(&format!("is not {form} in lower case")));
                } else if providers.insert(source, Locked::of(block)?).is_some() {
                    return Err(block.flaw("is listed twice"));
                }
            }
        }
        Ok(Self { providers })
    }

    /// A provider's entry, and the source that it is under. For a source without a host, Terraform
    /// writes its own registry's.
    pub fn find(&self, source: &ProviderSource) -> Option<(&ProviderSource, &Locked)> {
        let terraforms = || (self.providers).get_key_value(&source.on_terraform_registry());
        self.providers.get_key_value(source).or_else(terraforms)
    }

    pub fn write(&self, folder: &Path) -> io::Result<()> {
        self.write_to(folder, LOCK_FILE)
    }

    pub fn write_pins(&self, folder: &Path) -> io::Result<()> {
        self.write_to(folder, PIN_FILE)
    }

    fn write_to(&self, folder: &Path, name: &str) -> io::Result<()> {
        crate::files::rewrite(&folder.join(name), self.to_string().as_bytes())
    }
}

fn read<T>(path: &Path, of: impl FnOnce(Vec<Entry>) -> Result<T, Flaw>) -> Result<T, Diagnostic> {
    let help = "Mend it, or restore it from version control. To choose every version afresh, \
                delete it and run `purlin init`.";
    syntax::read(path, "invalid_lock_file", of).map_err(|error| error.with_help(help))
}

fn format_of(entries: &[Entry]) -> Result<u64, Flaw> {
    let Some(entry) = entries.iter().find(|entry| entry.name == "format") else {
        return Ok(PIN_FORMAT);
    };
    let number = match &entry.value {
        Node::Word(word) => word.parse().ok().filter(|number| *number > 0),
        _ => None,
    };
    number.ok_or_else(|| entry.flaw("must be a whole number from 1"))
}

impl Locked {
    fn of(block: &Entry) -> Result<Self, Flaw> {
        let mut locked = Self::default();
        for entry in block.entries()? {
            match entry.name.as_str() {
                "version" if is_version(entry.text()?) => locked.version = entry.text()?.into(),
                "version" => return Err(entry.flaw("must be like 1.2.0")),
                "constraints" => locked.constraints = entry.text()?.into(),
                "hashes" => (locked.hashes).extend(entry.texts()?.into_iter().map(String::from)),
                _ => return Err(entry.flaw("is not an argument that a lock file has")),
            }
        }
        match locked.version.is_empty() {
            true => Err(block.flaw("has no version")),
            false => Ok(locked),
        }
    }
}

/// Whether this is one whole version, such as `1.2.0` or `2.0.0-rc.1`, and so safe in a path.
pub fn is_version(text: &str) -> bool {
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let is_number = |text: &str| text.parse::<u64>().is_ok_and(|n| n.to_string() == text);
    numbers.split('.').count() == 3
        && numbers.split('.').all(is_number)
        && (suffix.bytes()).all(|byte| byte.is_ascii_alphanumeric() || b"-+.".contains(&byte))
}

impl Display for LockFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "# `purlin init` keeps this file. Commit it.")?;
        let mut providers = Vec::from_iter(&self.providers);
        providers.sort_by_key(|(source, _)| source.parts());
        for (source, locked) in providers {
            writeln!(f, "\nprovider \"{source}\" {{")?;
            if locked.constraints.is_empty() {
                writeln!(f, "  version = {:?}", locked.version)?;
            } else {
                writeln!(f, "  version     = {:?}", locked.version)?;
                writeln!(f, "  constraints = {:?}", locked.constraints)?;
            }
            if !locked.hashes.is_empty() {
                writeln!(f, "  hashes = [")?;
                (locked.hashes.iter()).try_for_each(|hash| writeln!(f, "    {hash:?},"))?;
                writeln!(f, "  ]")?;
            }
            writeln!(f, "}}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(content: impl AsRef<[u8]>) -> Result<LockFile, Diagnostic> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(LOCK_FILE), content).unwrap();
        LockFile::read(folder.path())
    }

    #[test]
    fn a_lock_file_reads_back_in_any_ordinary_encoding() {
        let text = "# é\r\nprovider \"a.test/b/c\" { /* x */\r\n version = \"1.2.0-rc.1\"\r\n\
                    constraints = \"1.2.0-rc.1\" // y\r\n hashes = [\"h1:a=\", \"h9:b\",]\r\n}";
        let lock = read(text).unwrap();
        assert_eq!(lock.providers.values().next().unwrap().hashes.len(), 2);
        assert_eq!(read(lock.to_string()).unwrap(), lock);
        let marked = format!("\u{feff}{text}");
        let wide = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
        assert_eq!(read(marked).unwrap(), lock);
        assert_eq!(read(wide).unwrap(), lock);
    }

    #[test]
    fn a_module_block_is_passed_over() {
        let lock = read("module \"a\" { version = \"1.0.0\" }").unwrap();
        assert_eq!(lock, LockFile::default());
    }

    #[test]
    fn a_damaged_lock_file_is_refused_with_its_line() {
        let good = "provider \"a.test/b/c\" { version = \"1.0.0\" }\n";
        for (text, problem) in [
            ("<<<<<<< HEAD", "a name is expected"),
            (good, "is listed twice"),
            (r#"provider "../b/c" {}"#, "HOST/NAMESPACE/TYPE"),
            (r#"provider "a/b/d" { version = "../1" }"#, "like 1.2.0"),
            (r#"provider "a/b/d" {}"#, "has no version"),
            (r#"provider "a/b/d" { hashes = "h1:" }"#, "list of strings"),
            (r#"provider "a/b/d" { version = "1"#, "ends on its line"),
            (&format!("a = {}", "[".repeat(100_000)), "too deeply"),
            (&"a ".repeat(100_000), "too deeply"),
        ] {
            let summary = &read(format!("{good}{text}")).unwrap_err().summary;
            assert!(
                summary.contains("on line 2") && summary.contains(problem),
                "{summary}"
            );
        }
    }
}
