//! Checks a package, and puts it in its place.

use std::fs;
use std::os::unix::fs::symlink;

use purlin_model::{Diagnostic, ProviderSource};
use purlin_packages::{LOCK_FILE, Locked, executable_in, package_folder};

use super::{Installer, Result};
use crate::error::Error;
use crate::folder::remove;

impl Installer<'_> {
    /// Adds the package's hashes to `locked`, and says how it was checked.
    pub(super) fn place(&self, source: &ProviderSource, locked: &mut Locked) -> Result<String> {
        let offered = self.origins.offer(source, &locked.version)?;
        let unreadable = Error::disk("use", &offered);
        let folder = offered.canonicalize().map_err(&unreadable)?;
        executable_in(&folder, source).map_err(&unreadable)?;
        let hash = self.site.hashes().of(&folder).map_err(&unreadable)?;
        if !locked.hashes.is_empty() && !locked.hashes.contains(&hash) {
            let summary = format!("{} does not match {LOCK_FILE}", offered.display());
            return Err(Diagnostic::error("checksum_mismatch", summary));
        }
        locked.hashes.insert(hash);
        let place = package_folder(&self.site.packages, source, &locked.version);
        if place.canonicalize().ok().as_ref() != Some(&folder) {
            (place.parent().map_or(Ok(()), fs::create_dir_all))
                .and_then(|()| remove(&place))
                .and_then(|()| symlink(&folder, &place))
                .map_err(Error::disk("replace", &place))?;
        }
        Ok("from a mirror".to_owned())
    }
}
