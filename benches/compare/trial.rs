//! One tool taking one configuration through its life, in a fresh folder.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::shape::{PROOF, Shape};
use crate::support::Sandbox;
use crate::tool::Tool;

/// Under `target/`, since the temporary folder may be in memory, where a sync costs nothing.
pub const FOLDER: &str = env!("CARGO_TARGET_TMPDIR");

#[derive(Clone, Copy)]
pub enum Work {
    Create,
    EmptyPlan,
    Destroy,
}

impl Work {
    /// Each starts from the state that the one before leaves.
    pub const ALL: [Self; 3] = [Self::Create, Self::EmptyPlan, Self::Destroy];

    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::EmptyPlan => "empty plan",
            Self::Destroy => "destroy",
        }
    }

    fn arguments(self) -> &'static [&'static str] {
        match self {
            Self::Create => &["apply", "-auto-approve"],
            // Fails if the plan has changes.
            Self::EmptyPlan => &["plan", "-detailed-exitcode"],
            Self::Destroy => &["destroy", "-auto-approve"],
        }
    }
}

pub struct Trial<'a> {
    tool: &'a Tool,
    sandbox: Sandbox,
    size: usize,
}

impl<'a> Trial<'a> {
    pub fn prepare(tool: &'a Tool, shape: Shape, size: usize) -> Result<Self, String> {
        let sandbox = sandbox();
        sandbox.write("main.tf", shape.configuration(size));
        if tool.needs_init {
            run(tool, &sandbox, &["init"])?;
        }
        Ok(Self {
            tool,
            sandbox,
            size,
        })
    }

    /// Times the command, then checks that it did the work.
    pub fn time(&self, work: Work) -> Result<Duration, String> {
        let (_, time) = run(self.tool, &self.sandbox, work.arguments())?;
        match work {
            Work::Create | Work::EmptyPlan => {
                self.expect_resources(work, self.size)?;
                self.expect_proof(work)?;
            }
            Work::Destroy => self.expect_resources(work, 0)?,
        }
        Ok(time)
    }

    fn expect_resources(&self, after: Work, expected: usize) -> Result<(), String> {
        let (list, _) = run(self.tool, &self.sandbox, &["state", "list"])?;
        match list.lines().count() {
            found if found == expected => Ok(()),
            found => Err(self.fault(after, format!("{found} resources, not {expected}"))),
        }
    }

    fn expect_proof(&self, after: Work) -> Result<(), String> {
        let (proof, _) = run(self.tool, &self.sandbox, &["output", "-raw", PROOF])?;
        match proof.trim() {
            "true" => Ok(()),
            other => Err(self.fault(after, format!("the output {PROOF} = {other}"))),
        }
    }

    fn fault(&self, after: Work, found: String) -> String {
        format!("after {}, {} has {found}", after.name(), self.tool.name)
    }
}

pub fn version(tool: &Tool) -> Result<String, String> {
    let (text, _) = run(tool, &sandbox(), &["--version"])?;
    Ok(text.lines().next().unwrap_or(tool.name).to_owned())
}

fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new_in(Path::new(FOLDER));
    // Terraform would otherwise ask the network for its newest version.
    sandbox.set_env("CHECKPOINT_DISABLE", "1");
    sandbox
}

/// Returns a successful command's stdout and wall time. Nothing of it is running on return, so the
/// next one starts cold.
fn run(tool: &Tool, sandbox: &Sandbox, arguments: &[&str]) -> Result<(String, Duration), String> {
    let label = format!("`{} {}`", tool.program.display(), arguments.join(" "));
    let mut command = Command::new(&tool.program);
    command.args(arguments).current_dir(sandbox.dir());
    command.env_clear().envs(sandbox.environment());

    let start = Instant::now();
    let output = command.output();
    let time = start.elapsed();

    let output = output.map_err(|error| format!("cannot start {label}: {error}"))?;
    sandbox.wait_until_no_process_is_left();
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{label} ended with {}\n{stderr}", output.status));
    }
    Ok((String::from_utf8_lossy(&output.stdout).into_owned(), time))
}
