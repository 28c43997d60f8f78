//! The provider's real handlers, running real programs.

mod command;
mod process;
mod resource;

use std::fs;
use std::time::Duration;

use purlin_sdk::Value;
use purlin_sdk::testing::Harness;
use tempfile::TempDir;

struct Stack(TempDir);

impl Stack {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A fresh provider, which remembers nothing of any other.
    async fn at(&self, address: &str) -> Harness {
        let provider = purlin_provider_exec::provider(self.0.path(), &self.0.path().join("data"));
        let harness = Harness::start(provider, Value::NULL).await.unwrap();
        harness.at(address, "1")
    }

    /// Waits until a program has written a whole line to the file `name`.
    async fn text(&self, name: &str) -> String {
        let read = || fs::read_to_string(self.0.path().join(name)).unwrap_or_default();
        until(|| read().ends_with('\n')).await;
        read().trim_end().to_owned()
    }
}

fn shell(input: &str, script: &str) -> Value {
    Value::object([(input, Value::list(["sh", "-c", script]))])
}

fn is_running(pid: impl std::fmt::Display) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

async fn until(condition: impl Fn() -> bool) {
    for _ in 0..6000 {
        if condition() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("the condition never held");
}
