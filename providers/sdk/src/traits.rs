//! What a provider's author implements.

use async_trait::async_trait;

use crate::{
    Change, Context, Delete, Deletion, Diff, Error, Finding, Lifecycle, Move, Precreate, Read,
    Reconcile, Result, Schema, State, Stored, Value,
};

/// A resource type. `C` is the provider's [`Config`].
#[async_trait]
pub trait Resource<C: Config = ()>: Send + Sync + 'static {
    fn schema(&self) -> Schema;

    /// Raise it when stored attributes change shape, and implement `upgrade`.
    fn schema_version(&self) -> u64 {
        0
    }

    /// The engine calls `read`, `diff` and `precreate` only if they are declared here.
    fn lifecycle(&self) -> Lifecycle {
        Lifecycle::default()
    }

    /// Checks inputs, which may hold unknowns, beyond what the schema says. It also runs before
    /// every `diff`, `precreate` and `reconcile`.
    fn validate(&self, _inputs: &Value) -> Result<()> {
        Ok(())
    }

    /// Looks at the real object. Changes nothing.
    async fn read(&self, _cx: &Context<C>, _call: Read) -> Result<Finding> {
        Ok(Finding::CannotTell)
    }

    /// Says what new inputs would take. Changes nothing.
    async fn diff(&self, _cx: &Context<C>, _call: Diff) -> Result<Change> {
        Ok(Change::default())
    }

    /// Makes a placeholder for `reconcile` to complete, so that resources can form a cycle.
    async fn precreate(&self, _cx: &Context<C>, _call: Precreate) -> Result<State> {
        Err(Error::unimplemented("Precreate"))
    }

    /// Brings the object to the inputs, whether it is missing, half made or already right.
    async fn reconcile(&self, cx: &Context<C>, call: Reconcile) -> Result<State>;

    /// Removes the object. An absent one is a success.
    async fn delete(&self, cx: &Context<C>, call: Delete) -> Result<Deletion>;

    /// Converts what an older version of the schema stored.
    async fn upgrade(&self, _cx: &Context<C>, _version: u64, _stored: Stored) -> Result<Stored> {
        Err(Error::unimplemented("Upgrade"))
    }

    /// Converts what another type stored.
    async fn move_from(&self, _cx: &Context<C>, _call: Move) -> Result<Stored> {
        Err(Error::unimplemented("Move"))
    }
}

/// A task or data source: inputs go in, and attributes come out.
#[async_trait]
pub trait Operation<C: Config = ()>: Send + Sync + 'static {
    fn schema(&self) -> Schema;

    /// Checks inputs, which may hold unknowns. It also runs before every `invoke`.
    fn validate(&self, _inputs: &Value) -> Result<()> {
        Ok(())
    }

    async fn invoke(&self, cx: &Context<C>, inputs: Value) -> Result<Value>;
}

/// A provider instance, such as an API client, made from a `provider` block. `()` has no settings.
#[async_trait]
pub trait Config: Sized + Send + Sync + 'static {
    fn schema() -> Schema;

    /// Checks the block, which may hold unknowns. It also runs before `configure`.
    fn validate(_config: &Value) -> Result<()> {
        Ok(())
    }

    async fn configure(config: Value) -> Result<Self>;

    /// How to supply credentials, if the instance has none.
    fn missing_credentials(&self) -> Option<String> {
        None
    }
}

#[async_trait]
impl Config for () {
    fn schema() -> Schema {
        Schema::default()
    }

    async fn configure(_config: Value) -> Result<Self> {
        Ok(())
    }
}
