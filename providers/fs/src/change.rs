//! Reconcile and Delete. A kill between any two steps leaves something that a retry finishes.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use purlin_sdk::{Claim, Delete, Error, Reconcile, Result, State, Value};

use crate::mark::{self, Mark};
use crate::site::{Call, Occupant, Record, Site, noun};
use crate::{disk, mode};

const OWNER_WRITE: u32 = 0o200;

/// Held from the last look at a path until the rename or removal, in case two resources share it.
fn lock_names() -> MutexGuard<'static, ()> {
    static NAMES: Mutex<()> = Mutex::new(());
    NAMES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn reconcile(call: &Call, request: &Reconcile) -> Result<State> {
    let site = call.site(&request.inputs)?;
    make_parents(&site).map_err(site.failure("make the parent folders of"))?;
    let occupant = {
        let _names = lock_names();
        admit(&site, request)?
    };
    discard_drafts(&site, occupant.as_ref())
        .map_err(site.failure("clear the temporary file of"))?;
    let attributes = match (unchanged(&site, occupant.as_ref())?, &occupant) {
        (Some(attributes), _) => attributes,
        (None, Some(occupant)) if occupant.metadata.is_dir() => adjust_directory(&site, request)?,
        (None, _) => write(&site, request, occupant.as_ref()).inspect_err(|_| {
            // The first failure is the one to report, and a retry clears drafts anyway.
            discard_drafts(&site, None).ok();
        })?,
    };
    disk::sync_entry(&site.path).map_err(site.failure("sync the folder of"))?;
    Ok(site.state(attributes, None))
}

/// What is at the site, if this request may overwrite it.
fn admit(site: &Site, request: &Reconcile) -> Result<Option<Occupant>> {
    let Some(occupant) = site.occupant()? else {
        return Ok(None);
    };
    if !site.is_right_kind(&occupant) {
        return Err(Error::new("wrong_kind", wrong_kind(site, &occupant))
            .at("path")
            .help("Move it out of the way, or choose another path."));
    }
    let is_linked = request
        .state
        .as_ref()
        .is_some_and(|state| site.is_place_of(state));
    if occupant
        .claim
        .admits(is_linked, request.old_inputs.is_some())
    {
        Ok(Some(occupant))
    } else {
        Err(refusal(site, occupant.mark.as_ref()))
    }
}

fn refusal(site: &Site, mark: Option<&Mark>) -> Error {
    Error::new("owned_by_someone_else", not_ours(site, mark))
        .at("path")
        .help("Choose another path or move it away. A new resource can take it over with -adopt.")
}

fn not_ours(site: &Site, mark: Option<&Mark>) -> String {
    match mark {
        Some(mark) => format!("{} belongs to {}", site.name(), mark.describe()),
        None => format!("{} exists, and this resource did not make it", site.name()),
    }
}

fn wrong_kind(site: &Site, occupant: &Occupant) -> String {
    let (found, wanted) = (noun(&occupant.metadata), site.call.shape.noun());
    format!("{} is a {found}, not a {wanted}", site.name())
}

/// The occupant's attributes, if it is already all that the inputs ask.
fn unchanged(site: &Site, occupant: Option<&Occupant>) -> Result<Option<Value>> {
    let Some(occupant) = occupant.filter(|occupant| occupant.claim == Claim::Ours) else {
        return Ok(None);
    };
    let shape = site.call.shape;
    let wanted = shape.wanted(site.call, site.inputs)?;
    Ok((shape.observe(site, &occupant.metadata)?.attributes == wanted).then_some(wanted))
}

fn make_parents(site: &Site) -> io::Result<()> {
    let ancestors = site.path.ancestors().skip(1);
    let missing: Vec<&Path> = ancestors.take_while(|folder| !folder.is_dir()).collect();
    for folder in missing.into_iter().rev() {
        let names = lock_names();
        match fs::create_dir(folder) {
            // Without this mark, the worst is that an `fs_directory` here needs adopting.
            Ok(()) => drop((site.call.embed)(
                folder,
                &mark::stage_alone(&site.call.owner),
            )),
            Err(_) if folder.is_dir() => {}
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                return Err(ErrorKind::NotADirectory.into());
            }
            Err(error) => return Err(error),
        }
        drop(names);
        disk::sync_entry(folder)?;
    }
    Ok(())
}

/// Prepares the whole object under a temporary name, and then renames it into place.
fn write(site: &Site, request: &Reconcile, previous: Option<&Occupant>) -> Result<Value> {
    let failure = site.failure("write");
    let previous = previous.map(|occupant| &occupant.metadata);
    let mode = mode::wanted(site.inputs)?.or(previous.map(mode::of));
    let [draft_path, _] = mark::drafts(&site.path, &site.call.owner);
    let draft = site.call.shape.draft(site, &draft_path, mode.is_some())?;
    let is_marked = try_embed(site, &draft_path).map_err(&failure)?;
    if let Some(handle) = &draft.handle {
        if let Some(previous) = previous {
            // Only root may give a file away, and others only to their own groups.
            fchown(handle, None, Some(previous.gid())).ok();
            fchown(handle, Some(previous.uid()), None).ok();
        }
        if let Some(mode) = mode {
            handle
                .set_permissions(Permissions::from_mode(mode))
                .map_err(&failure)?;
        }
        disk::sync(handle).map_err(&failure)?;
    }

    let _names = lock_names();
    if site.call.context.is_cancelled() {
        return Err(Error::new(
            "cancelled",
            format!("stopped before writing {}", site.name()),
        ));
    }
    let is_occupied = admit(site, request)?.is_some();
    if !is_marked {
        mark::write_beside(&site.path, &site.call.owner).map_err(&failure)?;
    }
    if is_occupied {
        fs::rename(&draft_path, &site.path).map_err(&failure)?;
    } else if let Err(error) = disk::rename_to_vacant(&draft_path, &site.path) {
        if !is_marked {
            disk::discard(&mark::beside(&site.path)).map_err(&failure)?;
        }
        return Err(match error.kind() {
            ErrorKind::AlreadyExists => refusal(site, None),
            _ => failure(error),
        });
    }
    Ok(draft.attributes)
}

/// A directory has contents to keep, so it is changed where it stands.
fn adjust_directory(site: &Site, request: &Reconcile) -> Result<Value> {
    let mode = mode::wanted(site.inputs)?;
    let names = lock_names();
    admit(site, request)?;
    let adjust = || {
        let directory = disk::open_directory(&site.path)?;
        let set_mode = |mode| directory.set_permissions(Permissions::from_mode(mode));
        let before = mode::of(&directory.metadata()?);
        // Setting an extended attribute takes write permission.
        let writable = before | OWNER_WRITE;
        if writable != before {
            set_mode(writable)?;
        }
        let marked = match try_embed(site, &site.path) {
            Ok(false) => mark::write_beside(&site.path, &site.call.owner),
            other => other.map(drop),
        };
        let after = mode.filter(|_| marked.is_ok()).unwrap_or(before);
        if after != writable {
            set_mode(after)?;
        }
        drop(names);
        marked.and_then(|()| disk::sync(&directory))
    };
    adjust().map_err(site.failure("change"))?;
    site.call.shape.wanted(site.call, site.inputs)
}

/// Whether the object at `path` could hold our mark.
fn try_embed(site: &Site, path: &Path) -> io::Result<bool> {
    match (site.call.embed)(path, &site.call.owner) {
        Err(error) if disk::is_unsupported(&error) => Ok(false),
        other => other.map(|()| true),
    }
}

/// Clears our drafts, and those of the generation that we succeed, which gets no Delete.
fn discard_drafts(site: &Site, occupant: Option<&Occupant>) -> io::Result<()> {
    let predecessor = match occupant {
        Some(Occupant {
            mark: Some(Mark::Full(owner)),
            claim: Claim::Inherited,
            ..
        }) => Some(owner),
        _ => None,
    };
    let owners = predecessor.into_iter().chain([&site.call.owner]);
    owners
        .flat_map(|owner| mark::drafts(&site.path, owner))
        .try_for_each(|draft| disk::discard(&draft))
}

/// Our hidden files at a site that has no object.
pub fn leftovers(site: &Site) -> Result<Vec<PathBuf>> {
    let failure = site.failure("look beside");
    let mut found = Vec::new();
    for draft in mark::drafts(&site.path, &site.call.owner) {
        found.extend(disk::look(&draft).map_err(&failure)?.map(|_| draft));
    }
    let mark = mark::read_beside(&site.path).map_err(&failure)?;
    if matches!(
        mark::claim(&site.call.owner, mark.as_ref()),
        Claim::Ours | Claim::Renamed
    ) {
        found.push(mark::beside(&site.path));
    }
    Ok(found)
}

/// Removes the object, or returns why it was left in place.
pub fn delete(call: &Call, request: &Delete) -> Result<Option<String>> {
    let site = call.site(&request.inputs)?;
    let failure = site.failure("delete");
    let names = lock_names();
    let occupant = site.occupant()?;
    let elsewhere = site.elsewhere(request.state.as_ref(), occupant.is_none());
    let spared = occupant
        .as_ref()
        .and_then(|found| reason_to_spare(&site, found, request));
    if let Some(occupant) = occupant.filter(|_| spared.is_none()) {
        remove(&site, &occupant)?;
        disk::discard(&mark::beside(&site.path)).map_err(&failure)?;
    }
    for leftover in leftovers(&site)? {
        disk::discard(&leftover).map_err(&failure)?;
    }
    drop(names);
    disk::if_present(disk::sync_entry(&site.path)).map_err(&failure)?;
    Ok(spared
        .map(|reason| format!("{reason}, so it was not deleted"))
        .or(elsewhere))
}

fn reason_to_spare(site: &Site, occupant: &Occupant, request: &Delete) -> Option<String> {
    if !site.is_right_kind(occupant) {
        return Some(wrong_kind(site, occupant));
    }
    let state = request.state.as_ref();
    let is_ours = match occupant.claim {
        Claim::Ours | Claim::Renamed => true,
        Claim::Inherited => state.is_some_and(|state| Record::of(state).inherited == occupant.mark),
        Claim::Unmarked => state.is_some_and(|state| site.is_place_of(state)),
        Claim::Foreign => false,
    };
    (!is_ours).then(|| not_ours(site, occupant.mark.as_ref()))
}

fn remove(site: &Site, occupant: &Occupant) -> Result<()> {
    let removed = if occupant.metadata.is_dir() {
        remove_directory(&site.path, &Mark::Full(mark::stage_alone(&site.call.owner)))
    } else {
        fs::remove_file(&site.path)
    };
    match removed {
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
            let summary = format!("the directory {} is not empty", site.name());
            Err(Error::new("directory_not_empty", summary).at("path").help(
                "Purlin never deletes a directory's contents. Empty it and run again, or keep it \
                 with `purlin state rm`.",
            ))
        }
        other => other.map_err(site.failure("delete")),
    }
}

/// Removes a directory that holds nothing, or only empty folders which our stage made as parents.
/// No resource stands for those, so they would block every destroy.
fn remove_directory(path: &Path, parent_mark: &Mark) -> io::Result<()> {
    let mut tree = vec![path.to_owned()];
    let mut visited = 0;
    while let Some(folder) = tree.get(visited) {
        for entry in fs::read_dir(folder)? {
            let inner = entry?.path();
            let found = fs::symlink_metadata(&inner)?;
            let mark = mark::read(&inner, &found).ok().flatten();
            if !found.is_dir() || mark.as_ref() != Some(parent_mark) {
                return Err(ErrorKind::DirectoryNotEmpty.into());
            }
            tree.push(inner);
        }
        visited += 1;
    }
    tree.iter().rev().try_for_each(fs::remove_dir)
}
