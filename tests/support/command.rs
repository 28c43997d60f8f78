//! Starting a command, talking to it and judging its result.

use std::ffi::OsStr;
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use rustix::process::{Pid, Signal, kill_process_group};

use super::terminal::Terminal;
use super::wait::poll;

/// A command not yet started. It has no input, and its output is captured.
#[must_use]
pub struct Invocation {
    command: Command,
    keyboard: Option<File>,
}

impl Invocation {
    pub(super) fn new(mut command: Command) -> Self {
        // A group of its own, as a shell gives each job.
        command.process_group(0).stdin(Stdio::null());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        Self {
            command,
            keyboard: None,
        }
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn stdin(mut self, source: impl Into<Stdio>) -> Self {
        self.command.stdin(source);
        self
    }

    pub fn stdout(mut self, sink: impl Into<Stdio>) -> Self {
        self.command.stdout(sink);
        self
    }

    /// Attaches all three streams to a pseudo-terminal. What it shows is captured as stdout.
    pub fn on_terminal(mut self) -> Self {
        let terminal = Terminal::open();
        let stream = || terminal.program.try_clone().unwrap();
        self.command.env("TERM", "xterm-256color").stdin(stream());
        self.command.stdout(stream()).stderr(stream());
        self.keyboard = Some(terminal.user);
        self
    }

    /// Starts the command without waiting for it.
    pub fn start(mut self) -> Running {
        let arguments: Vec<_> = self.command.get_args().collect();
        let label = format!("{:?} {arguments:?}", self.command.get_program());
        let spawned = self.command.spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("cannot start {label}: {error}"));
        let stdout = match &self.keyboard {
            Some(terminal) => Capture::of(Some(terminal.try_clone().unwrap())),
            None => Capture::of(child.stdout.take()),
        };
        Running {
            stderr: Capture::of(child.stderr.take()),
            stdout,
            child,
            keyboard: self.keyboard,
            label,
        }
    }

    #[track_caller]
    pub fn run(self) -> Output {
        self.start().wait()
    }
}

/// A stream, read to its end in the background.
struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn of(stream: Option<impl Read + Send + 'static>) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let shared = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let Some(mut stream) = stream else { return };
            let mut chunk = [0; 8192];
            loop {
                match stream.read(&mut chunk) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    // A terminal reports its end as an error.
                    Ok(0) | Err(_) => return,
                    Ok(length) => shared.lock().unwrap().extend(&chunk[..length]),
                }
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}

/// A started command. Dropping it kills it.
pub struct Running {
    child: Child,
    stdout: Capture,
    stderr: Capture,
    keyboard: Option<File>,
    label: String,
}

impl Running {
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// As `kill -9` of this process alone.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
    }

    /// Interrupts the whole process group, as a terminal does.
    pub fn press_ctrl_c(&self) {
        kill_process_group(Pid::from_child(&self.child), Signal::INT).unwrap();
    }

    pub fn type_line(&mut self, line: &str) {
        let keyboard = self.keyboard.as_mut().expect("not on a terminal");
        writeln!(keyboard, "{line}").unwrap();
    }

    /// Stdout so far, then stderr so far.
    pub fn printed(&self) -> String {
        self.stdout.text() + &self.stderr.text()
    }

    /// Waits for a condition that the command should bring about, and fails if it ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut holds: impl FnMut(&Self) -> bool) {
        let held = poll(|| {
            let finished = self.finished().is_some();
            let held = holds(self);
            (held || finished).then_some(held)
        });
        let (label, printed) = (&self.label, self.printed());
        assert!(
            held == Some(true),
            "{label} never reached {what}\n{printed}"
        );
    }

    #[track_caller]
    pub fn wait_for_text(&mut self, text: &str) {
        self.wait_until(&format!("{text:?}"), |run| run.printed().contains(text));
    }

    /// Waits for the process to end and its streams to close.
    #[track_caller]
    pub fn wait(mut self) -> Output {
        let Some(status) = poll(|| self.finished()) else {
            panic!("{} did not finish\n{}", self.label, self.printed());
        };
        Output {
            status,
            stdout: self.stdout.text(),
            stderr: self.stderr.text(),
            label: self.label.clone(),
        }
    }

    fn finished(&mut self) -> Option<ExitStatus> {
        let closed = self.stdout.reader.is_finished() && self.stderr.reader.is_finished();
        self.child.try_wait().unwrap().filter(|_| closed)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A finished command. The checks return it, so that they chain.
pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    label: String,
}

impl Output {
    #[track_caller]
    fn check(self, holds: bool, expected: fmt::Arguments) -> Self {
        assert!(holds, "expected {expected} from {}\n{self}", self.label);
        self
    }

    #[track_caller]
    pub fn exited(self, code: i32) -> Self {
        let holds = self.status.code() == Some(code);
        self.check(holds, format_args!("exit code {code}"))
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        self.exited(0)
    }

    /// Exit code 1, with this error code shown.
    #[track_caller]
    pub fn failed_with(self, code: &str) -> Self {
        self.exited(1).says(code)
    }

    /// The text is in stdout or stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let holds = self.contains(text);
        self.check(holds, format_args!("{text:?}"))
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        let holds = !self.contains(text);
        self.check(holds, format_args!("no {text:?}"))
    }

    pub fn contains(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    /// Stdout as one JSON value.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{self}"))
    }

    /// Stdout as one JSON value to a line.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<serde_json::Value> {
        let lines = self.stdout.lines().map(serde_json::from_str);
        let values: Result<_, _> = lines.collect();
        values.unwrap_or_else(|error| panic!("{error}\n{self}"))
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (status, stdout, stderr) = (self.status, &self.stdout, &self.stderr);
        write!(f, "{status}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}
