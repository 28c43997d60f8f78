//! A real shared engine on a free port, with TLS and a sandbox of its own.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use purlin_store::{KeySource, SigningKey};

use super::command::{Invocation, Output, Running};
use super::{ENGINE, Process, Sandbox, Signal, with_store};

/// An unoptimised engine takes seconds to make one of its own.
static SIGNING_KEY: LazyLock<SigningKey> = LazyLock::new(|| {
    let sandbox = Sandbox::new();
    let script = "openssl genrsa 2048 | openssl pkcs8 -topk8 -nocrypt -outform DER -out key";
    sandbox
        .command("sh")
        .arg("-c")
        .arg(script)
        .run()
        .succeeded();
    let pkcs8 = std::fs::read(sandbox.path("key")).unwrap();
    SigningKey { pkcs8 }
});

/// Spares the engine of this data folder the making of a key for run tokens.
pub fn give_signing_key(data: &Path) {
    let keys = KeySource::file(data.join("key"));
    with_store(&data.join("state"), keys, async |store| {
        store.offer_signing_key(SIGNING_KEY.clone()).await.unwrap();
    });
}

/// Where a starting engine says that it listens.
pub fn wait_for_url(engine: &mut Running) -> String {
    let url = |engine: &Running| {
        let printed = engine.printed();
        let (_, rest) = printed.split_once("listening on ")?;
        Some(rest.split_once('\n')?.0.to_owned())
    };
    engine.wait_until("its port", |engine| url(engine).is_some());
    url(engine).unwrap()
}

pub struct SharedEngine {
    running: Option<Running>,
    /// The engine's machine. Its data folder is `data`.
    pub machine: Sandbox,
    /// The token of the user `admin`.
    pub admin: String,
    /// It changes with each start, unless `--listen` is among the flags.
    pub url: String,
}

impl SharedEngine {
    /// `flags` are added to `serve`, and split at spaces.
    pub fn start(flags: &str) -> Self {
        Self::start_with("", flags)
    }

    /// `settings` is the text of `purlin-engine.hcl`.
    pub fn start_with(settings: &str, flags: &str) -> Self {
        let mut engine = Self::init();
        engine.machine.write("data/purlin-engine.hcl", settings);
        engine.serve(flags);
        engine
    }

    /// Makes the data folder, and does not serve yet.
    pub fn init() -> Self {
        Self::init_on(Sandbox::new())
    }

    pub fn init_with_key(key: &str) -> Self {
        let machine = Sandbox::new();
        machine.write("data/key", key);
        Self::init_on(machine)
    }

    fn init_on(machine: Sandbox) -> Self {
        let mut engine = Self {
            running: None,
            machine,
            admin: String::new(),
            url: String::new(),
        };
        let printed = engine.command("init --data data").run().succeeded();
        engine.admin = printed.stdout.trim().to_owned();
        give_signing_key(&engine.machine.path("data"));
        engine
    }

    /// `purlin-engine` on the engine's machine, with `arguments` split at spaces.
    pub fn command(&self, arguments: &str) -> Invocation {
        (arguments.split_whitespace()).fold(self.machine.command(ENGINE), Invocation::arg)
    }

    /// Starts the engine. One that is running is first killed.
    pub fn serve(&mut self, flags: &str) {
        self.kill();
        let listen = if flags.contains("--listen") {
            ""
        } else {
            "--listen 127.0.0.1:0"
        };
        self.serve_by(self.command(&format!("serve --data data {listen} {flags}")));
    }

    /// Starts the engine with a command of the test's own.
    pub fn serve_by(&mut self, command: Invocation) {
        let mut running = command.start();
        self.url = wait_for_url(&mut running);
        self.running = Some(running);
    }

    /// As `kill -9`.
    pub fn kill(&mut self) {
        self.running = None;
    }

    pub fn process(&self) -> Process {
        self.machine.wait_for_process(ENGINE)
    }

    /// Asks the engine to stop, and waits until it has.
    pub fn stop(&mut self) -> Output {
        self.process().signal(Signal::TERM);
        self.wait()
    }

    pub fn wait(&mut self) -> Output {
        self.running.take().expect("not running").wait()
    }

    /// All that the engine has printed.
    pub fn log(&self) -> String {
        self.running.as_ref().expect("not running").printed()
    }

    /// HOST:PORT.
    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    pub fn authority(&self) -> PathBuf {
        self.machine.path("data/ca.pem")
    }

    /// Points a sandbox's commands at this engine.
    pub fn connect(&self, sandbox: &mut Sandbox, token: &str) {
        sandbox.set_env("PURLIN_ENGINE", &self.url);
        sandbox.set_env("PURLIN_CA_FILE", self.authority());
        sandbox.set_env("PURLIN_TOKEN", token);
    }

    /// A user's machine, with an empty folder.
    pub fn client(&self, token: &str) -> Sandbox {
        let mut sandbox = Sandbox::new();
        self.connect(&mut sandbox, token);
        sandbox
    }

    /// Runs the CLI as `admin`, in an empty folder.
    pub fn as_admin(&self, arguments: &str) -> Output {
        self.client(&self.admin).run(arguments)
    }

    /// A new token, from the flags of `token create`.
    pub fn token(&self, flags: &str) -> String {
        let made = self.as_admin(&format!("token create {flags}")).succeeded();
        made.stdout.trim().to_owned()
    }
}
