//! The calls that store nothing: data sources, functions and ephemeral resources.

use purlin_proto::v1 as pb;

use crate::call::Call;
use crate::failure::{Failure, Result};
use crate::host::{ABILITIES, Host};
use crate::process::Method;
use crate::redaction::redact;
use crate::tfplugin as tf;
use crate::value::{Step, Value, engine};

impl Call<'_> {
    pub async fn read_data(&self, inputs: Option<pb::Value>) -> Result<pb::Value> {
        let config = self.inputs(inputs.as_ref())?;
        self.validate(&config).await?;
        let request = tf::DataRequest {
            r#type: self.name(),
            config: self.encode(&config),
            provider_meta: self.provider_meta.clone(),
            abilities: ABILITIES,
        };
        let reply: tf::DataReply = self.send(Method::ReadData, request).await?;
        self.accept(reply.diagnostics, reply.deferred)?;
        self.result(reply.state)
    }

    pub async fn open(&self, inputs: Option<pb::Value>) -> Result<(pb::Value, pb::Lease)> {
        let config = self.inputs(inputs.as_ref())?;
        self.validate(&config).await?;
        let request = tf::OpenRequest {
            r#type: self.name(),
            config: self.encode(&config),
            abilities: ABILITIES,
        };
        let reply: tf::OpenReply = self.send(Method::Open, request).await?;
        self.accept(reply.diagnostics, reply.deferred)?;
        Ok((
            self.result(reply.result)?,
            lease(reply.private.into(), reply.renew_at),
        ))
    }

    pub async fn renew(&self, private: Vec<u8>) -> Result<pb::Lease> {
        let request = self.lease_request(private.clone());
        let reply: tf::RenewReply = self.send(Method::Renew, request).await?;
        self.remarks.take(reply.diagnostics)?;
        Ok(lease(
            reply.private.map_or(private, Into::into),
            reply.renew_at,
        ))
    }

    pub async fn close(&self, private: Vec<u8>) -> Result<()> {
        let reply: tf::Diagnostics = self
            .send(Method::Close, self.lease_request(private))
            .await?;
        self.remarks.take(reply.diagnostics)
    }

    fn lease_request(&self, private: Vec<u8>) -> tf::LeaseRequest {
        tf::LeaseRequest {
            r#type: self.name(),
            private: private.into(),
        }
    }

    fn result(&self, sent: Option<tf::Encoded>) -> Result<pb::Value> {
        match self.decode_known(sent)? {
            Value::Null(_) => {
                let summary = format!("the provider gave no result for {}", self.name());
                Err(Failure::bug("provider_invalid_reply", summary))
            }
            value => Ok(engine::encode(&value)),
        }
    }
}

fn lease(private: Vec<u8>, renew_at: Option<tf::Timestamp>) -> pb::Lease {
    let milliseconds = |at: tf::Timestamp| {
        (at.seconds.saturating_mul(1000)).saturating_add(i64::from(at.nanos) / 1_000_000)
    };
    pb::Lease {
        private,
        renew_at_unix_ms: renew_at.map_or(0, milliseconds).max(0),
    }
}

/// An error's path is the position of the argument at fault.
pub async fn call_function(
    host: &Host,
    name: &str,
    inputs: Option<pb::Value>,
) -> Result<pb::Value> {
    let signature = host.catalog().await?.signature(name)?;
    let invalid = |problem: &str| {
        Failure::new(
            "invalid_argument",
            format!("cannot call the function {name}: {problem}"),
        )
    };
    let Some(pb::value::Kind::Tuple(arguments)) = inputs.and_then(|inputs| inputs.kind) else {
        return Err(invalid("its arguments are not a tuple"));
    };
    if arguments.elements.len() < signature.parameters.len() {
        return Err(invalid("it has too few arguments"));
    }
    let encode = |(index, argument): (usize, &pb::Value)| {
        let parameter = signature
            .parameters
            .get(index)
            .or(signature.variadic.as_ref());
        let parameter = parameter.ok_or_else(|| invalid("it has too many arguments"))?;
        let refuse = |problem: &str| {
            invalid(&format!("{}: {problem}", parameter.name)).at(&[Step::Index(index)])
        };
        match engine::decode(argument, &parameter.ty) {
            Ok(Value::Null(_)) if !parameter.allow_null => Err(refuse("it cannot be null")),
            Ok(value) => Ok(value.encode(&parameter.ty)),
            Err(problem) => Err(refuse(&problem.to_string())),
        }
    };
    let request = tf::FunctionRequest {
        name: name.to_owned(),
        arguments: arguments
            .elements
            .iter()
            .enumerate()
            .map(encode)
            .collect::<Result<_>>()?,
    };
    let process = host.any_process().await?;
    let reply: tf::FunctionReply = process.call(Method::Function, request).await?;
    if let Some(error) = reply.error {
        let position = error.argument.and_then(|index| index.try_into().ok());
        return Err(Failure::new("function_failed", redact(&error.text))
            .at(position.map(Step::Index).as_slice()));
    }
    let result = Value::decode(reply.result.as_ref(), &signature.result);
    let result = result.map_err(|problem| Failure::unreadable("a result", problem.within(name)))?;
    Ok(engine::encode(&result))
}
