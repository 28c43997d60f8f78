//! What every engine sets up before it serves, and takes down afterwards.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use purlin_model::Diagnostic;
use rustix::fs::{Access, access};

use crate::local::data_folder::Lock;
use crate::plugins::Host;
use crate::supervision::Reaper;
use crate::system;

/// A socket's whole path must fit in about 100 bytes.
const MAX_SOCKET_PARENT_BYTES: usize = 64;

/// Gives `work` a runtime, a host for providers and a private folder, and ends them all after it.
/// `workers` says how many threads the runtime has, given the number of cores.
pub fn with_host<T>(
    lock: Option<&Lock>,
    workers: fn(usize) -> usize,
    work: impl AsyncFnOnce(Arc<Host>, &Path) -> Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    let program = std::env::current_exe().and_then(std::fs::canonicalize);
    let program = program.map_err(failed_to("find its own executable"))?;
    let sockets = socket_parent()?.join(format!("purlin-{}", system::random_suffix()));
    // The reaper comes first, so that the folder never exists with nobody to remove it.
    let reaper = Reaper::start(&program, &sockets, lock.map(|lock| &lock.file));
    let reaper = Arc::new(reaper.map_err(failed_to("start its reaper"))?);
    let made = DirBuilder::new().mode(0o700).create(&sockets);
    made.map_err(failed_to(&format!("make the folder {}", sockets.display())))?;

    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers(cores))
        .thread_stack_size(purlin_proto::STACK_BYTES)
        .enable_all()
        .build()
        .map_err(failed_to("start its threads"))?;

    let host = Host::new(program, sockets.clone(), reaper.clone());
    let served = runtime.block_on(async {
        let served = work(host.clone(), &sockets).await;
        host.shut_down().await;
        served
    });
    reaper.finish();
    runtime.shutdown_timeout(Duration::from_secs(1));
    served
}

fn socket_parent() -> Result<PathBuf, Diagnostic> {
    let chosen = ["TMPDIR", "XDG_RUNTIME_DIR"]
        .into_iter()
        .filter_map(std::env::var_os);
    let usable = |folder: &PathBuf| {
        // Providers in other languages may not cope with a path that is not text.
        let plain = |text: &str| text.len() <= MAX_SOCKET_PARENT_BYTES && !text.contains('\n');
        folder.is_absolute()
            && folder.to_str().is_some_and(plain)
            && folder.is_dir()
            && access(folder, Access::WRITE_OK | Access::EXEC_OK).is_ok()
    };
    let mut folders = chosen
        .map(PathBuf::from)
        .chain(["/tmp".into(), "/var/tmp".into()]);
    folders.find(usable).ok_or_else(|| {
        Diagnostic::error("engine_failed", "there is no folder for the engine's sockets").with_help(
            format!("Set TMPDIR to a writable folder with a path of at most {MAX_SOCKET_PARENT_BYTES} bytes."),
        )
    })
}

pub fn failed_to(action: &str) -> impl Fn(io::Error) -> Diagnostic {
    move |error| {
        Diagnostic::error(
            "engine_failed",
            format!("the engine cannot {action}: {error}"),
        )
        .with_help("Check this machine's free space and its limits on processes and files.")
    }
}
