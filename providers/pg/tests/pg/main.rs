//! The provider's real handlers, against real PostgreSQL.

mod connecting;
mod databases;
mod grants;
mod objects;
#[path = "../../../../tests/support/postgres.rs"]
mod postgres;
#[path = "../../../../tests/support/program.rs"]
mod program;
#[path = "../../../../tests/support/wait.rs"]
mod wait;

use std::sync::{Arc, Mutex, Weak};

use purlin_sdk::testing::{Harness, code, owned, unowned};
use purlin_sdk::{Change, Diff, Finding, Result, State, Value};
use serde_json::json;

use crate::postgres::{PASSWORD, Postgres};

/// Tests that run together share a server, so each has names of its own.
fn server() -> Arc<Postgres> {
    static SHARED: Mutex<Weak<Postgres>> = Mutex::new(Weak::new());
    let mut shared = SHARED.lock().unwrap();
    let server = shared
        .upgrade()
        .unwrap_or_else(|| Arc::new(Postgres::start()));
    *shared = Arc::downgrade(&server);
    server
}

fn settings(server: &Postgres) -> Value {
    Value::from(json!({
        "host": "127.0.0.1", "port": server.port, "username": "admin", "password": PASSWORD,
        "database": "postgres", "sslmode": "prefer",
    }))
}

async fn configured(settings: Value, address: &str) -> Harness {
    let harness = Harness::start(purlin_provider_pg::provider(), settings).await;
    harness.unwrap().at(address, address)
}

/// A resource whose instance id is its address.
async fn start(address: &str) -> (Arc<Postgres>, Harness) {
    let server = server();
    let resource = configured(settings(&server), address).await;
    (server, resource)
}

fn named(name: &str) -> Value {
    Value::object([("name", name.into())])
}

/// The observed inputs that differ from the declared ones.
async fn drift(resource: &Harness, inputs: &Value, state: &State) -> String {
    let observed = owned(resource.look(inputs, Some(state)).await)
        .observed_inputs
        .unwrap();
    let fields = observed.as_object().unwrap().iter();
    let differing = fields.filter(|(name, seen)| **seen != inputs[name]);
    Vec::from_iter(differing.map(|(name, seen)| format!("{name}={seen:?}"))).join(" ")
}

async fn diff(resource: &Harness, old: &Value, state: &State, new: &Value) -> Change {
    let call = Diff {
        old_inputs: Some(old.clone()),
        state: Some(state.clone()),
        inputs: new.clone(),
        ..Diff::default()
    };
    resource.diff(call).await.unwrap()
}
