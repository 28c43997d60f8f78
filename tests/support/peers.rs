//! OpenTofu, Terraform and real Terraform providers, from the folder in `PURLIN_TEST_PEERS`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use super::{Invocation, Output, Sandbox, files_under};

const HOSTS: [&str; 2] = ["registry.opentofu.org", "registry.terraform.io"];
const PROVIDERS: &str = "plugins/registry.terraform.io";

/// Holds `bin/tofu`, `bin/terraform`, and an unpacked mirror in `plugins`.
pub fn peers() -> PathBuf {
    let folder = PathBuf::from(std::env::var_os("PURLIN_TEST_PEERS").unwrap_or_default());
    for part in ["bin/tofu", "bin/terraform", PROVIDERS] {
        assert!(
            folder.is_absolute() && folder.join(part).exists(),
            "this test needs $PURLIN_TEST_PEERS/{part}; docs/testing.md says how to install it"
        );
    }
    folder
}

/// A path that `scripts/test-aws` and `scripts/bench` provide.
pub fn given(variable: &str) -> PathBuf {
    let path = std::env::var_os(variable);
    path.unwrap_or_else(|| panic!("{variable} is not set; run scripts/test-aws or scripts/bench"))
        .into()
}

/// The version and the executable of `hashicorp/NAME`.
pub fn peer_package(name: &str) -> (String, PathBuf) {
    let folder = peers().join(PROVIDERS).join("hashicorp").join(name);
    assert!(folder.exists(), "this test needs {}", folder.display());
    let mut files = files_under(&folder).into_iter();
    let file = files.rfind(|file| file.contains("/terraform-provider-"));
    let file = file.expect("a package has an executable");
    (file.split('/').next().unwrap().into(), folder.join(file))
}

impl Sandbox {
    /// A filesystem mirror of the real providers, under the hosts of both peers. Its folders are
    /// the sandbox's own, and its files are links: replace one, and never write to it.
    pub fn mirror(&self) -> PathBuf {
        let (mirror, real) = (self.root().join("mirror"), peers().join(PROVIDERS));
        if !mirror.exists() {
            for file in files_under(&real) {
                for link in HOSTS.map(|host| mirror.join(host).join(&file)) {
                    fs::create_dir_all(link.parent().unwrap()).unwrap();
                    symlink(real.join(&file), link).unwrap();
                }
            }
        }
        mirror
    }

    /// `-plugin-dir=` and the mirror, with which no `init` asks a registry.
    pub fn plugin_dir(&self) -> String {
        format!("-plugin-dir={}", self.mirror().display())
    }

    /// Installs the providers from the mirror.
    #[track_caller]
    pub fn init(&self) -> Output {
        self.purlin("init").arg(self.plugin_dir()).run().succeeded()
    }

    /// As [`Self::with`], after [`Self::init`].
    #[track_caller]
    pub fn initialised(configuration: &str) -> Self {
        let sandbox = Self::with(configuration);
        sandbox.init();
        sandbox
    }

    /// OpenTofu with `arguments`, which are split at spaces. Its `init` uses the mirror.
    pub fn tofu(&self, arguments: &str) -> Invocation {
        self.peer("tofu", arguments)
    }

    /// As [`Self::tofu`].
    pub fn terraform(&self, arguments: &str) -> Invocation {
        self.peer("terraform", arguments)
    }

    fn peer(&self, program: &str, arguments: &str) -> Invocation {
        let command = (self.command(peers().join("bin").join(program)))
            .env("CHECKPOINT_DISABLE", "1")
            .env("TF_CLI_ARGS_init", self.plugin_dir())
            .env("TF_CLI_ARGS", "-no-color");
        arguments.split_whitespace().fold(command, Invocation::arg)
    }
}
