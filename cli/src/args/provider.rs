//! The arguments of `provider`. Their comments are the help text.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::values::positive_milliseconds;
use super::variables::Variables;

#[derive(Subcommand)]
pub enum ProviderCommand {
    /// Print a provider's reference as Markdown, from its schema
    #[command(after_help = "Examples:
  purlin provider docs pg
  purlin provider docs target/debug/purlin-provider-acme
  purlin provider docs hashicorp/aws aws_s3_bucket")]
    Docs {
        /// A native provider or the path of one, or a Terraform provider that `init` has installed
        name: String,
        /// Print only these types
        #[arg(value_name = "TYPE")]
        types: Vec<String>,
    },
    /// Check that a provider keeps the protocol's rules. This makes and deletes real objects
    #[command(after_help = "Examples:
  purlin provider test target/debug/purlin-provider-acme
  purlin provider test ./purlin-provider-acme -samples=tests/samples.tf -var port=5432")]
    Test(ProviderTest),

    /// Make the archive of a folder that has a purlin-provider.hcl, and print its checksum
    #[command(after_help = "Example:\n  purlin provider package dist -out=releases")]
    Package {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// The folder to write it in
        #[arg(long, value_name = "DIR", default_value = ".")]
        out: PathBuf,
    },

    /// Install a package for this user, beside any other version of it
    #[command(after_help = "Examples:
  purlin provider install purlin-provider-acme_1.2.0_any.zip
  purlin provider install https://example.com/acme.zip -checksum=sha256:HEX")]
    Install {
        #[command(flatten)]
        origin: PackageOrigin,
        /// Replace other files that are installed under the same version
        #[arg(long)]
        force: bool,
    },

    /// Remove one installed version of a package. Stacks that pin it then refuse to run
    #[command(after_help = "Example:\n  purlin provider uninstall acme 1.2.0")]
    Uninstall {
        /// A name that `provider list` shows
        name: String,
        /// One of its versions
        version: String,
    },

    /// Pin a package in this stack, for any platform, and install nothing
    #[command(
        after_help = "Example:\n  purlin provider pin purlin-provider-acme_1.2.0_darwin_arm64.zip"
    )]
    Pin(PackageOrigin),

    /// List the installed native providers
    List {
        /// Print one JSON object for each
        #[arg(long)]
        json: bool,
    },
}

#[derive(Args)]
pub struct PackageOrigin {
    /// An archive, a folder or a URL
    #[arg(value_name = "PATH|URL")]
    pub location: PathBuf,
    /// The archive's checksum, which a URL needs
    #[arg(long, value_name = "sha256:HEX")]
    pub checksum: Option<String>,
}

#[derive(Args)]
pub struct ProviderTest {
    /// The provider's executable, or the folder of its package
    #[arg(value_name = "PATH")]
    pub program: PathBuf,
    /// The sample inputs
    #[arg(long, value_name = "FILE", default_value = "samples.tf")]
    pub samples: PathBuf,
    /// An earlier release, whose objects this one must take over
    #[arg(long, value_name = "PATH")]
    pub previous: Option<PathBuf>,
    /// The sample inputs as that release spells them [default: the same samples]
    #[arg(long, value_name = "FILE", requires = "previous")]
    pub previous_samples: Option<PathBuf>,
    /// The limit on each provider call [default: 2m to read, 30m to change]
    #[arg(long, value_name = "DURATION", value_parser = positive_milliseconds)]
    pub call_timeout: Option<u64>,
    /// Print one JSON event a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub variables: Variables,
}
