//! Walking and copying folders.

use std::fs;
use std::path::Path;

/// Everything but folders under `root`, as sorted relative paths. Links are not followed, and a
/// missing folder is empty.
pub fn files_under(root: &Path) -> Vec<String> {
    let mut found = Vec::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(path);
            } else {
                let relative = path.strip_prefix(root).unwrap();
                found.push(relative.to_string_lossy().into_owned());
            }
        }
    }
    found.sort();
    found
}

/// Copies the files under `from`, apart from those in the top-level entries that `except` names.
pub fn copy_tree(from: &Path, to: &Path, except: &[&str]) {
    for file in files_under(from) {
        if !except.iter().any(|name| Path::new(&file).starts_with(name)) {
            let target = to.join(&file);
            fs::create_dir_all(target.parent().unwrap()).unwrap();
            fs::copy(from.join(&file), target).unwrap();
        }
    }
}
