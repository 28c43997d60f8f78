//! A PostgreSQL server of a test's own, on loopback. The tests of `providers/pg` include it too.

use std::fs::Permissions;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use super::program::stdout_of;
use super::wait::wait_until;

/// The server refuses to run as root.
const NOBODY: u32 = 65534;
pub const PASSWORD: &str = "only-for-this-test";

pub struct Postgres {
    pub port: u16,
    server: Child,
    folder: TempDir,
}

/// Debian keeps the server's programs off PATH.
fn program(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let versions = Path::new("/usr/lib/postgresql")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let mut folders =
        (versions.map(|version| version.path().join("bin"))).chain(std::env::split_paths(&path));
    let folder = folders.find(|folder| folder.join("initdb").exists());
    folder
        .expect("this test needs PostgreSQL's server, which scripts/test installs")
        .join(name)
}

fn unprivileged(name: &str, folder: &Path) -> Command {
    let mut command = Command::new(program(name));
    command.env_clear().current_dir(folder).args(["-D", "data"]);
    if geteuid().is_root() {
        std::os::unix::fs::chown(folder, Some(NOBODY), None).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

impl Postgres {
    pub fn start() -> Self {
        let folder = TempDir::with_prefix("purlin-postgres-").unwrap();
        std::fs::write(folder.path().join("password"), PASSWORD).unwrap();
        let options = "--no-sync --no-locale -E UTF8 -U admin -A scram-sha-256 --pwfile=password";
        stdout_of(unprivileged("initdb", folder.path()).args(options.split(' ')));

        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let mut server = unprivileged("postgres", folder.path());
        server.args(["-F", "-h", "127.0.0.1", "-k", "", "-p", &port.to_string()]);
        let log = std::fs::File::create(folder.path().join("log")).unwrap();
        let mut postgres = Self {
            port,
            server: server.stderr(log).spawn().unwrap(),
            folder,
        };
        wait_until("PostgreSQL to listen", || {
            assert!(
                postgres.server.try_wait().unwrap().is_none(),
                "PostgreSQL exited"
            );
            postgres
                .psql()
                .args(["-c", ""])
                .output()
                .unwrap()
                .status
                .success()
        });
        postgres
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// Writes a file in the data folder that only the server can read, and returns its path.
    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.path().join("data").join(name);
        std::fs::write(&path, text).unwrap();
        std::fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        if geteuid().is_root() {
            std::os::unix::fs::chown(&path, Some(NOBODY), None).unwrap();
        }
        path
    }

    pub fn psql(&self) -> Command {
        let mut psql = Command::new(program("psql"));
        psql.env_clear().env("PGPASSWORD", PASSWORD);
        psql.args(["-XAtq", "-h", "127.0.0.1", "-U", "admin", "-d", "postgres"]);
        psql.args(["-p", &self.port.to_string()]);
        psql
    }

    #[track_caller]
    pub fn query(&self, sql: &str) -> String {
        self.query_in("postgres", sql)
    }

    #[track_caller]
    pub fn query_in(&self, database: &str, sql: &str) -> String {
        stdout_of(self.psql().args(["-d", database, "-c", sql]))
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if let Ok(None) = self.server.try_wait() {
            kill_process(Pid::from_child(&self.server), Signal::QUIT).ok();
            self.server.wait().ok();
        }
    }
}
