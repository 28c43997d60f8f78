//! Tells processes apart. A pid alone cannot, since the system hands it out again.

use std::fs;
use std::io;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

/// One process, for all time.
#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub pid: i32,
    start_ticks: u64,
    boot_id: String,
}

struct Status {
    pid: i32,
    parent: i32,
    group: i32,
    start_ticks: u64,
    /// It has exited, and only waits to be reaped.
    is_zombie: bool,
}

impl Identity {
    pub fn of(pid: i32) -> io::Result<Self> {
        Ok(Self {
            pid,
            start_ticks: status(pid)?.ok_or(Errno::SRCH)?.start_ticks,
            boot_id: boot_id()?,
        })
    }

    pub fn name(&self) -> String {
        format!("{}/{}/{}", self.boot_id, self.pid, self.start_ticks)
    }

    pub fn is_running(&self) -> io::Result<bool> {
        let is_it = |found: Status| found.start_ticks == self.start_ticks && !found.is_zombie;
        Ok(status(self.pid)?.is_some_and(is_it) && boot_id()? == self.boot_id)
    }

    /// Whether anything runs in the group that this process led. A group's id is not reused while
    /// it has members, so the answer holds for a caller that has watched since the leader ran.
    pub fn group_is_running(&self) -> io::Result<bool> {
        let all = all()?;
        let is_successor = |p: &Status| p.pid == self.pid && p.start_ticks != self.start_ticks;
        Ok(
            !all.iter().any(is_successor)
                && all.iter().any(|p| p.group == self.pid && !p.is_zombie),
        )
    }
}

/// Kills an unreaped child of ours, and its descendants.
pub fn kill_tree(root: i32) {
    let send = |pid, signal| Pid::from_raw(pid).map(|pid| kill_process(pid, signal));
    // A stopped process neither starts nor reaps children, so the pids found stay theirs.
    let mut tree = vec![root];
    let mut stopped = 0;
    while stopped < tree.len() {
        let parents = tree[stopped..].to_vec();
        stopped = tree.len();
        for &parent in &parents {
            send(parent, Signal::STOP);
        }
        let children = all()
            .into_iter()
            .flatten()
            .filter(|p| parents.contains(&p.parent));
        tree.extend(children.map(|child| child.pid));
    }
    for &pid in tree.iter().rev() {
        send(pid, Signal::KILL);
    }
}

fn boot_id() -> io::Result<String> {
    Ok(fs::read_to_string("/proc/sys/kernel/random/boot_id")?
        .trim()
        .to_owned())
}

fn all() -> io::Result<Vec<Status>> {
    let pids = fs::read_dir("/proc")?.filter_map(|e| e.ok()?.file_name().to_str()?.parse().ok());
    // Other users' processes may be closed to us, and are no concern of ours.
    Ok(pids.filter_map(|pid| status(pid).ok()?).collect())
}

fn status(pid: i32) -> io::Result<Option<Status>> {
    let line = match fs::read(format!("/proc/{pid}/stat")) {
        Err(error)
            if matches!(
                Errno::from_io_error(&error),
                Some(Errno::NOENT | Errno::SRCH)
            ) =>
        {
            return Ok(None);
        }
        other => other?,
    };
    let parse = || {
        // The program's name comes before these fields, in brackets, and may hold anything.
        let line = String::from_utf8_lossy(&line);
        let fields: Vec<&str> = line.rsplit_once(") ")?.1.split(' ').collect();
        Some(Status {
            pid,
            is_zombie: matches!(*fields.first()?, "Z" | "X"),
            parent: fields.get(1)?.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
            start_ticks: fields.get(19)?.parse().ok()?,
        })
    };
    parse()
        .map(Some)
        .ok_or_else(|| io::ErrorKind::InvalidData.into())
}
