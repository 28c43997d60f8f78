//! All of a package's schemas. They are fetched once and kept on disk, and each stays encoded until
//! its type is used, since a provider may have thousands.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use prost::Message;
use prost::bytes::Bytes;
use purlin_proto::v1::TypeKind;

use super::{Block, Signature, TypeSchema, decode};
use crate::failure::{Failure, Remarks, Result};
use crate::host::locked;
use crate::known::Known;
use crate::package::Package;
use crate::process::{Method, Process, Protocol};
use crate::tfplugin as tf;
use crate::value::{Fitted, Mismatch};

const KINDS: [TypeKind; 4] = [
    TypeKind::Resource,
    TypeKind::Data,
    TypeKind::Ephemeral,
    TypeKind::Function,
];

pub struct Catalog {
    package: Arc<Package>,
    protocol: Protocol,
    schemas: tf::Schemas,
    identities: BTreeMap<String, Bytes>,
    /// Of the `provider` block.
    pub config: Block,
    /// Of a module's `provider_meta` block, if the provider takes one.
    pub meta: Option<Block>,
    decoded: Mutex<HashMap<(TypeKind, String), Arc<TypeSchema>>>,
}

impl Catalog {
    /// `None` if the file is missing or damaged.
    pub fn from_disk(package: &Arc<Package>) -> Option<Self> {
        let bytes = std::fs::read(package.schema_file.as_ref()?).ok()?;
        let cached = tf::CachedSchemas::decode(Bytes::from(bytes)).ok()?;
        Self::new(package, cached).ok()
    }

    pub async fn fetch(package: &Arc<Package>, process: &Process) -> Result<Self> {
        let remarks = Remarks::default();
        let mut schemas: tf::Schemas = process.call(Method::Schemas, tf::Empty {}).await?;
        remarks.take(std::mem::take(&mut schemas.diagnostics))?;
        let identities = process.call_if_offered(Method::IdentitySchemas, tf::Empty {});
        let mut identities: tf::IdentitySchemas = identities.await?.unwrap_or_default();
        remarks.take(std::mem::take(&mut identities.diagnostics))?;
        let cached = tf::CachedSchemas {
            protocol: process.protocol as u32,
            schemas: Some(schemas),
            identities: Some(identities),
        };
        if let Some(file) = &package.schema_file {
            // Without the file, the next run is only slower.
            save(file, &cached).ok();
        }
        Self::new(package, cached).map_err(|problem| Failure::unreadable("a schema", problem))
    }

    fn new(package: &Arc<Package>, cached: tf::CachedSchemas) -> Fitted<Self> {
        let protocol = Protocol::numbered(cached.protocol);
        let (Some(protocol), Some(schemas), Some(identities)) =
            (protocol, cached.schemas, cached.identities)
        else {
            return Err(Mismatch::new("it is incomplete"));
        };
        let config = schemas.provider.clone().unwrap_or_default().block;
        let meta = schemas.provider_meta.clone();
        Ok(Self {
            meta: (meta.map(|meta| decode::block(meta.block, protocol))).transpose()?,
            package: package.clone(),
            protocol,
            config: decode::block(config, protocol)?,
            schemas,
            identities: identities.resources,
            decoded: Mutex::default(),
        })
    }

    pub fn abilities(&self) -> tf::ProviderAbilities {
        self.schemas.abilities.unwrap_or_default()
    }

    pub fn names(&self) -> impl Iterator<Item = (TypeKind, &String)> {
        KINDS.into_iter().flat_map(|kind| {
            let names = self.encoded(kind).into_iter().flat_map(BTreeMap::keys);
            names.map(move |name| (kind, name))
        })
    }

    fn encoded(&self, kind: TypeKind) -> Option<&BTreeMap<String, Bytes>> {
        match kind {
            TypeKind::Resource => Some(&self.schemas.resources),
            TypeKind::Data => Some(&self.schemas.data_sources),
            TypeKind::Ephemeral => Some(&self.schemas.ephemerals),
            TypeKind::Function => Some(&self.schemas.functions),
            _ => None,
        }
    }

    pub fn offers(&self, kind: TypeKind, name: &str) -> bool {
        self.encoded(kind).is_some_and(|all| all.contains_key(name))
    }

    pub fn get(&self, kind: TypeKind, name: &str) -> Result<Arc<TypeSchema>> {
        let key = (kind, name.to_owned());
        if let Some(schema) = locked(&self.decoded).get(&key) {
            return Ok(schema.clone());
        }
        let schema = self.read(kind, name, |encoded| {
            let sent = tf::Schema::decode(encoded)?;
            let resource = kind == TypeKind::Resource;
            let identity = self.identities.get(name).filter(|_| resource).cloned();
            let block = decode::block(sent.block, self.protocol)?;
            Ok(Arc::new(TypeSchema {
                name: name.to_owned(),
                version: decode::version(sent.version)?,
                identity: identity.map(decode::identity).transpose()?,
                known: Known::of(&self.package, name, &block),
                block,
            }))
        })?;
        locked(&self.decoded).insert(key, schema.clone());
        Ok(schema)
    }

    pub fn signature(&self, name: &str) -> Result<Signature> {
        self.read(TypeKind::Function, name, decode::signature)
    }

    fn read<T>(
        &self,
        kind: TypeKind,
        name: &str,
        decode: impl FnOnce(Bytes) -> Fitted<T>,
    ) -> Result<T> {
        let Some(encoded) = self.encoded(kind).and_then(|all| all.get(name)) else {
            let summary = format!("provider {} has no type {name:?}", self.package.source);
            return Err(Failure::new("unknown_type", summary));
        };
        decode(encoded.clone()).map_err(|problem| {
            let failure = Failure::unreadable("a schema", problem.within(name));
            match &self.package.schema_file {
                Some(file) => failure.help(format!("Remove {}, and try again.", file.display())),
                None => failure,
            }
        })
    }
}

/// A file with the final name is complete.
fn save(file: &Path, cached: &tf::CachedSchemas) -> io::Result<()> {
    let folder = file.parent().ok_or(io::ErrorKind::NotFound)?;
    std::fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(&cached.encode_to_vec())?;
    draft.as_file().sync_data()?;
    draft.persist(file)?;
    Ok(())
}
