//! `show -json`.

use std::path::Path;

use purlin_proto::v1::{DescribePlanRequest, DescribeStateRequest};

use super::context::Context;
use crate::exit::Exit;
use crate::failure::Result;
use crate::json::terraform::Description;

pub async fn show(context: &Context, file: Option<&Path>) -> Result<Exit> {
    let (session, file) = match file {
        Some(argument) => {
            let (session, name) = super::plan::find(context, argument).await?;
            (session, Some(name))
        }
        None => (context.join().await?, None),
    };
    let pages = match &file {
        Some(file) => {
            let request = DescribePlanRequest {
                plan_id: file.id.clone(),
                digest: session.digest_of(file).await?,
                caller: context.scope.caller.clone(),
            };
            session.client().describe_plan(request).await?
        }
        None => {
            let scope = Some(context.scope.clone());
            let request = DescribeStateRequest { scope };
            session.client().describe_state(request).await?
        }
    };
    let (mut pages, mut description) = (pages.into_inner(), Description::default());
    while let Some(page) = pages.message().await? {
        let facts = page.facts.into_iter().filter_map(|fact| fact.fact);
        facts.for_each(|fact| description.add(fact));
    }
    context.console.data(&match file {
        Some(_) => description.plan_json(),
        None => description.state_json(),
    });
    Ok(Exit::Success)
}
