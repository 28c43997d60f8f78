//! `provider package`, `install`, `uninstall`, `pin` and `list`.

use std::path::Path;

use purlin_installer::native::{self, Installer, Origin};
use purlin_installer::registry::Registries;
use purlin_packages::{LockFile, Manifest, PIN_FILE, Plugins, Site};
use purlin_proto::handshake::PROTOCOL_VERSION;
use serde_json::json;

use crate::args::PackageOrigin;
use crate::commands::providers::settings;
use crate::console::Console;
use crate::environment::setting;
use crate::exit::Exit;
use crate::failure::Result;
use crate::render::text::{escape, put};
use crate::{engine, json};

pub fn installer() -> Installer {
    Installer {
        site: Site::new(".".as_ref(), &setting),
        plugins: Plugins::new(&engine::program(), "".as_ref(), &setting),
        protocol: PROTOCOL_VERSION,
    }
}

pub fn package(console: &Console, folder: &Path, out: &Path) -> Result<Exit> {
    let packed = native::pack(folder, out)?;
    let path = packed.path.to_string_lossy();
    console.print(&format!("{}  {}\n", packed.checksum, escape(&path)));
    Ok(Exit::Success)
}

fn with_origin<T>(
    console: &Console,
    given: &PackageOrigin,
    work: impl FnOnce(&Origin) -> T,
) -> Result<T> {
    Ok(work(&Origin {
        location: &given.location,
        checksum: given.checksum.as_deref(),
        client: &Registries::new(&settings(console)?).client,
    }))
}

pub fn install(console: &Console, origin: &PackageOrigin, force: bool) -> Result<Exit> {
    let installed = with_origin(console, origin, |from| installer().install(from, force))?;
    let (manifest, is_new) = installed?;
    let Manifest { name, version, .. } = &manifest;
    let init = match installer().plugins.versions(&manifest.source()).len() {
        1 => "init",
        _ => "init -upgrade",
    };
    console.print(&match is_new {
        true => format!("Installed {name} {version}. To use it in a stack, run `purlin {init}`.\n"),
        false => format!("{name} {version} is installed already.\n"),
    });
    Ok(Exit::Success)
}

pub fn uninstall(console: &Console, name: &str, version: &str) -> Result<Exit> {
    installer().uninstall(name, version)?;
    console.print(&format!("Uninstalled {name} {version}.\n"));
    Ok(Exit::Success)
}

pub fn pin(console: &Console, origin: &PackageOrigin) -> Result<Exit> {
    let Manifest { name, version, .. } = with_origin(console, origin, |at| installer().pin(at))??;
    console.print(&format!("Pinned {name} {version} in {PIN_FILE}.\n"));
    Ok(Exit::Success)
}

pub fn list(console: &Console, as_json: bool) -> Result<Exit> {
    let (plugins, pins) = (installer().plugins, LockFile::read_pins(".".as_ref())?);
    let bare = plugins.executables().into_iter();
    let mut all = Vec::from_iter(bare.map(|(name, path)| (name, None, false, path)));
    for name in plugins.packaged() {
        for (version, path) in plugins.versions(&name) {
            let is_pinned = (pins.providers.get(&name)).is_some_and(|pin| pin.version == version);
            all.push((name.to_string(), Some(version), is_pinned, path));
        }
    }
    all.sort_by(|a, b| a.0.cmp(&b.0));
    let (mut text, mut entries) = (String::new(), Vec::new());
    let width = all.iter().map(|each| each.0.len()).max().unwrap_or(0);
    for (name, version, pinned, path) in &all {
        let path = path.to_string_lossy();
        entries.push(json!({ "name": name, "version": version, "pinned": pinned, "path": path }));
        let mark = if *pinned { " (pinned)" } else { "" };
        let version = format!("{}{mark}", version.as_deref().unwrap_or("executable"));
        put!(
            text,
            "{:width$}  {version:16}  {}\n",
            escape(name),
            escape(&path)
        );
    }
    match as_json {
        true => console.data(&String::from_iter(entries.iter().map(json::line))),
        false => console.print(&text),
    }
    Ok(Exit::Success)
}
