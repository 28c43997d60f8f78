//! The providers that are not in Rust, run from the checkout with the packages of `scripts/tools`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::program::stdout_of;
use super::{Running, Sandbox};

static TOOLS: LazyLock<PathBuf> =
    LazyLock::new(|| stdout_of(&mut Command::new(checkout("scripts/tools"))).into());

pub fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

impl Sandbox {
    /// Installs the Node.js example, and returns its executable.
    pub fn install_board_provider(&mut self) -> PathBuf {
        self.set_env("NODE_PATH", TOOLS.join("node_modules"));
        let program = checkout("examples/node-provider/purlin-provider-board");
        let node = TOOLS.join("bin/node");
        self.install_command("board", &format!("{node:?} {program:?}"))
    }

    /// Installs the Python provider, and returns its executable.
    pub fn install_http_provider(&mut self) -> PathBuf {
        let sources = ["providers/python/src", "providers/python/http/src"].map(checkout);
        self.set_env("PYTHONPATH", std::env::join_paths(sources).unwrap());
        let python = TOOLS.join("bin/python");
        let main = "import purlin_http; purlin_http.main()";
        self.install_command("http", &format!("{python:?} -c '{main}'"))
    }

    fn install_command(&mut self, name: &str, command: &str) -> PathBuf {
        let plugins = self.root().join("plugins");
        let path = plugins.join(format!("purlin-provider-{name}"));
        self.write_script(&path, &format!("#!/bin/sh\nexec {command}\n"));
        self.set_env("PURLIN_PLUGIN_DIR", plugins);
        path
    }

    /// Serves a JSON REST API on loopback until the sandbox ends. `var.url` is its address.
    pub fn start_rest_api(&mut self) -> Running {
        let program = checkout("providers/python/tests/rest_api.py");
        let mut server = self.command(TOOLS.join("bin/python")).arg(program).start();
        server.wait_for_text("\n");
        self.set_env("TF_VAR_url", server.printed().trim_end());
        server
    }
}
