//! The one judge of a store's integrity.

use std::collections::{BTreeMap, HashMap, HashSet};

use purlin_model::access::Token;
use purlin_model::drift_check::DriftCheck;
use purlin_model::hosting::Variable;
use purlin_model::policy::{ApprovalRequest, PolicySet, StackRules};
use purlin_model::secret::Secret;
use purlin_model::store::{Holder, RowChange, StoreResult};
use purlin_model::{Address, KnownValue, PlanId, RunId, StageId};

use crate::backend::{View, decode};
use crate::hash::{Hasher, LinkHash};
use crate::hosting::{BundleRecord, SigningKey};
use crate::journal::Journal;
use crate::keys::AddressText;
use crate::records::{PlanRecord, RowRecord, RunRecord, StageRecord};
use crate::transfer::Departure;
use crate::{audit, error, keys, plans};

pub fn verify(view: &dyn View, hasher: &Hasher) -> StoreResult<()> {
    let mut rows = Rows {
        hasher,
        last_version: view.record(&[keys::LAST_VERSION])?.unwrap_or(0),
        keys: HashSet::new(),
        holders: BTreeMap::new(),
    };
    for StageRecord { stage, runs } in view.all(&[keys::STAGE])? {
        rows.check_stage(view, &stage)?;
        let history = view.all::<RunRecord>(&keys::within(keys::HISTORY, &stage))?;
        if !history.iter().map(|run| run.version).eq(1..=runs) {
            return Err(error::damaged(format!("the history of {stage} has a gap")));
        }
    }

    audit::verify(view, hasher, drop)?;

    let (mut plan_ids, mut pages_owed) = (Vec::new(), HashSet::new());
    view.scan(&[], &mut |key, bytes| {
        let sound = match key.split_first() {
            Some((&keys::ROW, _)) => rows.keys.contains(key),
            Some((&keys::HOLDER, _)) => rows.holders.remove(key) == Some(decode(key, bytes)?),
            Some((&keys::CHUNK, _)) => key == keys::chunk(plans::chunk_hash(hasher, bytes)),
            Some((&keys::PLAN, id)) => {
                decode::<PlanRecord>(key, bytes)?;
                let id = uuid::Uuid::from_slice(id).map(PlanId);
                id.map(|id| plan_ids.push(id)).is_ok()
            }
            Some((&keys::APPLIED, _)) => return decode::<RunId>(key, bytes).map(drop),
            Some((&keys::CHANGE, _)) => return decode::<RowChange>(key, bytes).map(drop),
            Some((&keys::ENDED_LINK, _)) => key.ends_with(&hasher.link(decode(key, bytes)?).0),
            Some((&keys::OUTPUT, _)) => return decode::<KnownValue>(key, bytes).map(drop),
            Some((&keys::SETTING, _)) => return decode::<String>(key, bytes).map(drop),
            Some((&keys::SECRET, _)) => return decode::<Secret>(key, bytes).map(drop),
            Some((&keys::HISTORY, _)) => return decode::<RunRecord>(key, bytes).map(drop),
            Some((&keys::DRIFT_CHECK, _)) => {
                key == keys::within(keys::DRIFT_CHECK, &decode::<DriftCheck>(key, bytes)?.stage)
            }
            Some((&keys::TOKEN, _)) => key == keys::token(&decode::<Token>(key, bytes)?.id),
            Some((&keys::DISABLED_USER, _)) => return decode::<String>(key, bytes).map(drop),
            Some((&keys::POLICY, _)) => return decode::<PolicySet>(key, bytes).map(drop),
            Some((&keys::STACK_RULES, _)) => return decode::<StackRules>(key, bytes).map(drop),
            Some((&keys::REQUEST, _)) => {
                let request: ApprovalRequest = decode(key, bytes)?;
                let plan = view.record::<PlanRecord>(&keys::plan(request.plan))?;
                key == keys::request(request.plan)
                    && plan.is_some_and(|plan| hex::encode(plan.digest.0) == request.digest)
            }
            Some((&keys::JOURNAL, _)) => {
                let Journal { run, pages, .. } = decode(key, bytes)?;
                let pages = (0..pages).map(|number| keys::page(run, number));
                pages_owed.extend(pages);
                key == keys::journal(run)
            }
            // Journals sort before their pages.
            Some((&keys::PAGE, _)) => pages_owed.remove(key),
            Some((&keys::DEPARTED, _)) => return decode::<Departure>(key, bytes).map(drop),
            Some((&keys::ARRIVED, _)) => {
                return decode::<uuid::Uuid>(key, bytes).map(drop);
            }
            Some((&keys::BUNDLE, _)) => return decode::<BundleRecord>(key, bytes).map(drop),
            Some((&keys::VARIABLE, _)) => return decode::<Variable>(key, bytes).map(drop),
            Some((&keys::SIGNING_KEY, _)) => return decode::<SigningKey>(key, bytes).map(drop),
            // Any bytes at all.
            Some((&keys::PART, _)) => true,
            // Decoded above.
            Some((&keys::STAGE | &keys::LAST_VERSION, _)) => true,
            Some((&keys::AUDIT | &keys::AUDIT_HEAD, _)) => true,
            _ => false,
        };
        let stray = || error::damaged(format!("{} does not belong", keys::describe(key)));
        sound.then_some(()).ok_or_else(stray)
    })?;
    if let Some(Holder { stage, address }) = rows.holders.values().next() {
        let detail = format!("the identity index lacks {address} in {stage}");
        return Err(error::damaged(detail));
    }
    if !pages_owed.is_empty() {
        return Err(error::damaged("some of a run's events are missing"));
    }
    plan_ids
        .into_iter()
        .try_for_each(|id| plans::load(view, id).map(drop))
}

/// What the rows say the rest of the store must hold.
struct Rows<'a> {
    hasher: &'a Hasher,
    last_version: u64,
    keys: HashSet<Vec<u8>>,
    holders: BTreeMap<Vec<u8>, Holder>,
}

impl Rows<'_> {
    fn check_stage(&mut self, view: &dyn View, stage: &StageId) -> StoreResult<()> {
        let prefix = keys::within(keys::ROW, stage);
        let mut instances = HashMap::new();
        view.each(&prefix, |key, record: RowRecord| {
            let address: Address = keys::tail(key, &prefix)?;
            let fault = |fault: &str| Err(error::damaged(format!("{address} in {stage} {fault}")));
            if record.version.0 > self.last_version {
                return fault("has a version that was never issued");
            }
            let resource = record.row.as_resource();
            for generation in resource.iter().flat_map(|row| row.generations()) {
                if let Some(other) = instances.insert(generation.instance_id, address.clone()) {
                    return fault(&format!("shares an instance id with {other}"));
                }
            }
            if record.held != record.row.held_identity().map(|i| self.hasher.identity(&i)) {
                return fault("is indexed under the wrong identity");
            }
            if record.link != LinkHash::of_row(&address, &record.row) {
                return fault("is recorded with the wrong link");
            }
            if let Some((identity, text)) = record.held.zip(AddressText::new(&address)) {
                let key = keys::holder(identity, stage, &text);
                let stage = stage.clone();
                self.holders.insert(key, Holder { stage, address });
            }
            self.keys.insert(key.to_vec());
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use purlin_model::Diagnostic;
    use purlin_model::row::{ResourceRow, Row};

    use super::*;
    use crate::backend::Writes;
    use crate::format::specimens::Maker;

    #[test]
    fn a_link_hash_that_is_not_the_links_own_is_damage() {
        let (hasher, stage) = (Hasher::new(&[]), StageId::new("shop", "prod"));
        let [address, other] = ["a.b", "a.c"].map(|text| text.parse::<Address>().unwrap());
        let generations = Maker::default().specimens("row").into_iter();
        let mut rows = generations.map(|one| Row::from(ResourceRow::new(one)));
        let row = rows.find(|row| LinkHash::of_row(&address, row).is_some());
        let row = row.unwrap();
        let [right, wrong] = [&address, &other].map(|at| LinkHash::of_row(at, &row).unwrap());

        let verdict = |link: Option<LinkHash>, ended: LinkHash| {
            let (mut all, text) = (Writes::default(), AddressText::new(&address).unwrap());
            let held = row.held_identity().map(|held| hasher.identity(&held));
            let (version, row) = (purlin_model::Version(0), &row);
            let record = RowRecord {
                version,
                held,
                link,
                row,
            };
            all.put(keys::row(&stage, &text), &record)?;
            all.put(keys::ended_link(&stage, hasher.link(right)), &ended)?;
            let (stage, address) = (stage.clone(), address.clone());
            let record = StageRecord {
                stage: stage.clone(),
                runs: 0,
            };
            all.put(keys::within(keys::STAGE, &stage), &record)?;
            if let Some(held) = held {
                all.put(
                    keys::holder(held, &stage, &text),
                    &Holder { stage, address },
                )?;
            }
            verify(&all, &hasher)
        };
        let damage = |link, ended| Diagnostic::from(verdict(link, ended).unwrap_err());
        verdict(Some(right), right).unwrap();
        for link in [Some(wrong), None] {
            assert!(damage(link, right).detail.ends_with("with the wrong link"));
        }
        assert!(
            damage(Some(right), wrong)
                .detail
                .ends_with("does not belong")
        );
    }
}
