//! Configures providers, once for each configuration that a run needs.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use purlin_model::provider::{Configured, Instance, Provider, Reply};
use purlin_model::row::{Generation, Origin, ProviderRecord};
use purlin_model::schema::TypeSchema;
use purlin_model::{
    Address, BlockKind, Diagnostic, Diagnostics, InstanceId, KnownValue, Mode, Path,
    ProviderAddress, ProviderSource, Value,
};

use super::{Endpoint, Session, Shared, name_some, secrets};

pub(super) struct Connection {
    record: Arc<ProviderRecord>,
    pub instance: Arc<dyn Instance>,
    missing_credentials: Option<String>,
    /// The names of those that it was configured with.
    pub secrets: Vec<String>,
    /// It was not configured, for want of a secret. That is a problem of each resource that needs it.
    missing_secret: Option<Diagnostic>,
}

struct Unconfigured;

impl Instance for Unconfigured {}

type Connecting = Shared<Rc<Connection>>;

#[derive(Default)]
pub(super) struct Connections {
    declared: RefCell<BTreeMap<ProviderAddress, Connecting>>,
    remembered: RefCell<Vec<(Arc<ProviderRecord>, Connecting)>>,
}

/// One type of one configured provider, in one mode.
#[derive(Clone)]
pub(crate) struct Target {
    pub origin: Arc<Origin>,
    pub schema: Arc<TypeSchema>,
    pub(super) connection: Rc<Connection>,
}

impl Target {
    fn new(connection: Rc<Connection>, schema: Arc<TypeSchema>, mode: Option<Mode>) -> Self {
        Self {
            origin: Arc::new(Origin::new(connection.record.clone(), &schema, mode)),
            schema,
            connection,
        }
    }

    pub fn require_secrets(&self, address: &Address) -> Result<(), Diagnostic> {
        let missing = self.connection.missing_secret.as_ref();
        missing.map_or(Ok(()), |problem| Err(problem.clone().about(address)))
    }

    /// Another type of the same configured provider, in the same mode.
    pub fn with_schema(&self, schema: Arc<TypeSchema>) -> Self {
        Self::new(self.connection.clone(), schema, self.origin.mode)
    }
}

/// Gathers the resources whose providers lack credentials, to name them all at once.
#[derive(Default)]
pub(crate) struct Credentials {
    addresses: BTreeSet<Address>,
    advice: BTreeSet<String>,
}

impl Credentials {
    pub fn need(&mut self, target: &Target, address: &Address) {
        if let Some(advice) = &target.connection.missing_credentials
            && target.origin.effective_mode() == Mode::Live
        {
            self.addresses.insert(address.clone());
            let provider = &target.origin.provider.address;
            self.advice.insert(format!("{provider}: {advice}"));
        }
    }

    pub fn demand(self) -> Result<(), Diagnostic> {
        if self.addresses.is_empty() {
            return Ok(());
        }
        let summary = format!("credentials are needed for {}", name_some(self.addresses));
        Err(Diagnostic::error("credentials_required", summary)
            .with_help(Vec::from_iter(self.advice).join("\n")))
    }
}

/// With any other settings the object might be sought in the wrong place, and taken for gone.
fn not_remembered(address: &Address, record: &ProviderRecord, declared: bool) -> Diagnostic {
    let (fate, help) = match declared {
        true => (
            "is not known until apply",
            "First apply what that block needs, with -target.",
        ),
        false => (
            "is gone",
            "Put that block back until the object is deleted. To keep the object and stop tracking it, \
             use `purlin state rm`.",
        ),
    };
    let summary = format!(
        "{address} needs the block of provider {}, which {fate}",
        record.address
    );
    Diagnostic::error("provider_not_configured", summary)
        .with_detail("Its row does not remember that block's settings, since they are ephemeral, or it has not been applied since its import.")
        .with_help(help)
        .about(address)
}

impl Session<'_> {
    /// Reaches a type through a `provider` block. `None` while the block holds unknowns.
    pub async fn declared_target(
        &self,
        provider: &ProviderAddress,
        schema: &Arc<TypeSchema>,
        mode: Option<Mode>,
    ) -> Result<Option<Target>, Diagnostics> {
        let connection = self.connect_declared(provider).await?;
        Ok(connection.map(|connection| Target::new(connection, schema.clone(), mode)))
    }

    /// Reaches a stored object: through its `provider` block if that is still there and known, and
    /// otherwise through the configuration that the row remembers.
    pub async fn stored_target(
        &self,
        address: &Address,
        origin: &Origin,
    ) -> Result<Target, Diagnostics> {
        let schema = self.stored_schema(address, origin).await?;
        let record = &origin.provider;
        let still_declared = self.config.provider_source(&record.address) == record.source
            && self.evaluation.declares_provider(&record.address);
        let declared = match still_declared {
            true => self.connect_declared(&record.address).await?,
            false => None,
        };
        let connection = match declared {
            Some(connection) => connection,
            None if record.config.is_null() => {
                return Err(not_remembered(address, record, still_declared).into());
            }
            None => {
                self.require_settings_fit(address, record).await?;
                self.connect_remembered(record).await?
            }
        };
        Ok(Target::new(connection, schema, origin.mode))
    }

    /// Configures a `provider` block, or a provider that has none. `None` while it holds unknowns.
    pub async fn declared_record(
        &self,
        provider: &ProviderAddress,
    ) -> Result<Option<Arc<ProviderRecord>>, Diagnostics> {
        let connection = self.connect_declared(provider).await?;
        Ok(connection.map(|connection| connection.record.clone()))
    }

    /// Configures a provider that takes no settings.
    pub async fn bare_record(
        &self,
        source: &ProviderSource,
        address: &ProviderAddress,
    ) -> Result<Arc<ProviderRecord>, Diagnostics> {
        let record = ProviderRecord {
            source: source.clone(),
            version: self.provider(source).await?.description().version.clone(),
            address: address.clone(),
            config: KnownValue::omitting_unknowns(&Value::empty_object()),
        };
        Ok(self
            .connect_remembered(&record.into())
            .await?
            .record
            .clone())
    }

    /// Reaches an address's own type, through what one of those two configured.
    pub async fn recorded_target(
        &self,
        address: &Address,
        record: &Arc<ProviderRecord>,
    ) -> Result<Target, Diagnostics> {
        let origin = Origin::of_type(record.clone(), address.resource.type_name.clone());
        let schema = self.stored_schema(address, &origin).await?;
        let declared = self
            .connections
            .declared
            .borrow()
            .get(&record.address)
            .cloned();
        let connection = match declared.as_ref().and_then(|cell| cell.get()) {
            Some(Ok(connection)) if connection.record == *record => connection.clone(),
            _ => self.connect_remembered(record).await?,
        };
        Ok(Target::new(connection, schema, None))
    }

    /// Reaches a task type of a native provider that takes no configuration.
    pub async fn native_task(&self, provider: &str, name: &str) -> Result<Target, Diagnostics> {
        let source = ProviderSource::parse(provider);
        let schema = (self.provider(&source).await?)
            .schema(BlockKind::Task, name)
            .await?;
        let summary = || format!("provider {source} has no task type {name:?}");
        let schema = schema.ok_or_else(|| Diagnostic::error("unknown_type", summary()))?;
        let record = ProviderRecord {
            source,
            version: String::new(),
            address: ProviderAddress::new(provider, None),
            config: KnownValue::omitting_unknowns(&Value::empty_object()),
        };
        let connection = self.connect_remembered(&record.into()).await?;
        Ok(Target::new(connection, schema, None))
    }

    /// The present schema of a stored object's type.
    pub async fn stored_schema(
        &self,
        address: &Address,
        origin: &Origin,
    ) -> Result<Arc<TypeSchema>, Diagnostics> {
        let source = &origin.provider.source;
        let missing = |cause: String| {
            let summary = format!(
                "{address} needs the type {} of provider {source}",
                origin.type_name
            );
            Diagnostic::error("missing_provider", summary)
                .with_detail(cause)
                .with_help(
                    "Restore the provider. If the type was renamed, the provider must declare \
                     the old name as an alias. To stop tracking the object, use `purlin state rm`.",
                )
                .about(address)
        };
        let provider = self.provider(source).await.map_err(|causes| {
            match causes.iter().find(|cause| cause.code == "missing_provider") {
                Some(cause) => {
                    let error = missing(format!("{}\n{}", cause.summary, cause.detail));
                    match source.parts() {
                        Some(_) => error.with_help(&cause.help).into(),
                        None => error.into(),
                    }
                }
                None => causes,
            }
        })?;
        let kind = address.resource.kind;
        match provider.schema(kind, &origin.type_name).await? {
            None => Err(missing("The provider has no such type.".into()).into()),
            Some(schema) if origin.mode == Some(Mode::Local) && !schema.traits.has_local_mode => {
                Err(missing("The type no longer has a local variant.".into()).into())
            }
            Some(schema) => Ok(schema),
        }
    }

    pub fn endpoint<'e>(
        &'e self,
        target: Target,
        address: &'e Address,
        instance_id: Option<InstanceId>,
    ) -> Result<Endpoint<'e>, Diagnostic> {
        let mut credentials = Credentials::default();
        credentials.need(&target, address);
        credentials.demand()?;
        target.require_secrets(address)?;
        Ok(Endpoint::new(self, target, address, instance_id))
    }

    pub async fn stored_endpoint<'e>(
        &'e self,
        address: &'e Address,
        generation: &Generation,
    ) -> Result<Endpoint<'e>, Diagnostics> {
        debug_assert_eq!(address.resource.kind, BlockKind::Resource);
        let target = self.stored_target(address, &generation.origin).await?;
        Ok(self.endpoint(target, address, Some(generation.instance_id))?)
    }

    /// Reaches a stored object through the configuration that its row remembers, block or no block.
    pub async fn remembered_endpoint<'e>(
        &'e self,
        address: &'e Address,
        Generation {
            origin,
            instance_id,
            ..
        }: &Generation,
    ) -> Result<Endpoint<'e>, Diagnostics> {
        let schema = self.stored_schema(address, origin).await?;
        let connection = self.connect_remembered(&origin.provider).await?;
        let target = Target::new(connection, schema, origin.mode);
        Ok(self.endpoint(target, address, Some(*instance_id))?)
    }

    /// Tells every configured provider that the run is over.
    pub async fn disconnect(&self) {
        let declared = self.connections.declared.take().into_values();
        let remembered = self.connections.remembered.take().into_iter();
        for cell in declared.chain(remembered.map(|(_, cell)| cell)) {
            if let Some(Ok(connection)) = cell.get() {
                connection.instance.stop().await;
            }
        }
    }

    async fn connect_declared(
        &self,
        address: &ProviderAddress,
    ) -> Result<Option<Rc<Connection>>, Diagnostics> {
        let declared = &self.connections.declared;
        let cell = Rc::clone(declared.borrow_mut().entry(address.clone()).or_default());
        if let Some(connection) = cell.get() {
            return connection.clone().map(Some);
        }
        let source = self.config.provider_source(address);
        let provider = self.provider(&source).await?;
        let schema = &provider.description().config;
        let config = self.evaluation.provider_config(address, schema)?;
        if !config.is_wholly_known() {
            return Ok(None);
        }
        let connect = || self.connect(&*provider, &source, address, &config);
        cell.get_or_init(connect).await.clone().map(Some)
    }

    async fn connect_remembered(
        &self,
        record: &Arc<ProviderRecord>,
    ) -> Result<Rc<Connection>, Diagnostics> {
        let cell = {
            let mut remembered = self.connections.remembered.borrow_mut();
            match remembered.iter().find(|(known, _)| known == record) {
                Some((_, cell)) => Rc::clone(cell),
                None => Rc::clone(&remembered.push_mut((record.clone(), Shared::default())).1),
            }
        };
        let connect = async || {
            let provider = self.provider(&record.source).await?;
            let config = super::conform::refit(&provider.description().config, &record.config);
            let config = config.map_secrets(&mut |name| Value::secret_reference(name, 0));
            self.connect(&*provider, &record.source, &record.address, &config)
                .await
        };
        cell.get_or_init(connect).await.clone()
    }

    async fn connect(
        &self,
        provider: &dyn Provider,
        source: &ProviderSource,
        address: &ProviderAddress,
        config: &Value,
    ) -> Result<Rc<Connection>, Diagnostics> {
        let missing_secret = self.stamp(config).err().map(|mut error| {
            let path = error.path.take().unwrap_or_else(Path::root);
            error.at(self.config.locate_provider(address, &path))
        });
        let reply = match &missing_secret {
            None => provider.configure(&self.secrets().reveal(config)).await,
            Some(error) if error.is_problem => Reply::ok(Configured {
                instance: Arc::new(Unconfigured),
                missing_credentials: None,
            }),
            Some(error) => Reply::error(error.clone()),
        };
        let masked = reply
            .diagnostics
            .into_iter()
            .map(|d| self.secrets().mask_diagnostic(d));
        let diagnostics = self.blame_provider(address, masked.collect());
        let Some(configured) = reply.value.filter(|_| !diagnostics.has_errors()) else {
            return Err(diagnostics);
        };
        self.report(diagnostics);
        let description = provider.description();
        // With nulls for its ephemeral parts, a provider could fall back on another account.
        let uses = config.secret_uses();
        let storable = match secrets::lasting(config, false) {
            None => Value::null(purlin_model::Type::Dynamic),
            Some(lasting) => {
                let references = uses
                    .iter()
                    .filter_map(|used| Some((&used.path, lasting.at(&used.path)?.clone())));
                secrets::restored(&description.config.without_write_only(&lasting), references)
            }
        };
        Ok(Rc::new(Connection {
            record: Arc::new(ProviderRecord {
                source: source.clone(),
                version: description.version.clone(),
                address: address.clone(),
                config: KnownValue::omitting_unknowns(&storable),
            }),
            instance: configured.instance,
            missing_credentials: configured.missing_credentials,
            missing_secret,
            secrets: uses.into_iter().map(|used| used.name).collect(),
        }))
    }

    pub fn blame_provider(&self, address: &ProviderAddress, found: Diagnostics) -> Diagnostics {
        let locate = |diagnostic: Diagnostic| {
            let path = diagnostic.path.clone().unwrap_or_else(Path::root);
            diagnostic.at(self.config.locate_provider(address, &path))
        };
        found.into_iter().map(locate).collect()
    }
}
