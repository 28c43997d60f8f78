//! Finds the objects that the interrupted creates of undeclared rows left behind. A declared resource
//! may describe one of them, and must neither take it for foreign nor have it deleted underneath.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};
use purlin_model::provider::Finding;
use purlin_model::row::{Calls, Generation, ResourceRow};
use purlin_model::{Address, Diagnostics};

use super::Rows;
use super::outline::Outline;
use crate::blocks::Blocks;
use crate::search;
use crate::session::{Fallible, Session};

/// Gives those rows the attributes that were found, and returns their addresses.
pub(super) async fn identify(
    session: &Session<'_>,
    blocks: &Blocks<'_>,
    outline: &Outline<'_>,
    rows: &mut Rows,
) -> Result<BTreeSet<Address>, Diagnostics> {
    let readable = blocks.iter().filter(|block| block.schema.traits.read);
    let types: BTreeSet<&str> = readable.map(|block| block.schema.name.as_str()).collect();
    let may_be_described = |generation: &Generation| {
        let creation = generation.creation();
        types.contains(&*generation.origin.type_name)
            && creation.is_some_and(|c| c.partial.is_none() && c.calls != Calls::None)
    };
    let suspects = rows.iter().filter_map(|(address, row)| {
        let row = row.as_resource()?;
        let suspect = row.generations().any(may_be_described);
        (suspect && outline.declares(address) == Some(false)).then_some((address, row))
    });
    let look = async |(address, stored): (&Address, &ResourceRow)| -> Fallible<_> {
        let mut row = super::observe::upgrade(session, address, stored).await?;
        for generation in row.generations_mut().filter(|g| may_be_described(g)) {
            let endpoint = session.stored_endpoint(address, generation).await?;
            let finding = search::locate(&endpoint, stored, generation).await?;
            if let Finding::Found {
                object,
                owned: true,
                ..
            } = finding
            {
                generation.set_object(object);
            }
        }
        Ok((row != *stored).then(|| (address.clone(), row)))
    };
    let results = stream::iter(suspects).map(look).buffered(session.width());
    let mut identified = BTreeSet::new();
    for result in results.collect::<Vec<_>>().await {
        if let Some((address, row)) = result? {
            rows.insert(address.clone(), row.into());
            identified.insert(address);
        }
    }
    Ok(identified)
}
