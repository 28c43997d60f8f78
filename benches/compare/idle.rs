//! A provider that does nothing. The benchmark's own program serves it.

use std::process::ExitCode;
use std::time::Duration;

use purlin_sdk::{
    Block, Context, Delete, Deletion, Provider, Reconcile, Resource, Result, State, resource,
};

// As the engine and the bridge have. The system's would be a good part of what this plugin does.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How many milliseconds each create takes.
pub const WAIT_VARIABLE: &str = "IDLE_WAIT_MS";

#[derive(Block)]
struct Inputs {
    /// Any text.
    input: String,
}

#[derive(Block)]
struct Attributes {
    /// The same text.
    output: String,
}

struct Thing(Option<Duration>);

#[resource]
impl Resource for Thing {
    type Inputs = Inputs;
    type Attributes = Attributes;

    async fn reconcile(
        &self,
        _: &Context,
        call: Reconcile<Inputs, Attributes>,
    ) -> Result<State<Attributes>> {
        if let Some(wait) = self.0 {
            tokio::time::sleep(wait).await;
        }
        let output = call.inputs.input;
        Ok(State::new(Attributes { output }))
    }

    async fn delete(&self, _: &Context, _: Delete<Inputs, Attributes>) -> Result<Deletion> {
        Ok(Deletion::Done)
    }
}

pub fn serve() -> ExitCode {
    let wait = std::env::var(WAIT_VARIABLE).ok();
    let wait = wait.and_then(|text| text.parse().ok());
    let thing = Thing(wait.map(Duration::from_millis));
    purlin_sdk::serve(Provider::new("idle", "1.0.0").resource("idle_thing", thing))
}
