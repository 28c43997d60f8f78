//! The rules about store writes: what a row may take on, and when it may let go.

use purlin_model::row::{Generation, ResourceRow, Row};
use purlin_model::store::Transaction;
use purlin_model::{Address, Diagnostic};

use super::{Audit, Rule, Verdict, id_of, row_at, rows};
use crate::coverage::Seen;
use crate::support::kind::Kind;
use crate::support::script::Truth;

impl Audit {
    pub fn warned(&mut self, warning: &Diagnostic) {
        if warning.code == "manual_cleanup" {
            self.warnings.extend(warning.address.clone());
        }
    }

    pub fn commit(&mut self, transaction: &Transaction, truth: &Truth) {
        let verdict = self.check_commit(transaction, truth);
        self.record(verdict);
    }

    fn check_commit(&mut self, transaction: &Transaction, truth: &Truth) -> Verdict {
        let written = transaction.rows.iter();
        let written =
            written.filter_map(|w| Some((&w.address, w.row.as_ref().and_then(Row::as_resource)?)));
        let untouched =
            rows(truth).filter(|(at, _)| transaction.rows.iter().all(|w| w.address != **at));
        let remaining = written
            .clone()
            .chain(untouched)
            .flat_map(|(_, row)| row.generations());
        let remaining: Vec<_> = remaining.collect();

        for (address, row) in written {
            for id in row.generations().filter_map(id_of) {
                self.take_if_foreign(address, id)?;
                self.released.remove(id);
                self.recorded.insert(id.to_owned());
            }
            self.doubt_stays_on_record(address, row, truth)?;
            if row.chain.len() > 1 {
                self.coverage.saw(Seen::NestedChain);
            }
        }
        for write in &transaction.rows {
            let Some(before) = row_at(truth, &write.address) else {
                continue;
            };
            for generation in before.generations() {
                let mut ids = truth.cloud.objects.keys();
                let Some(id) = ids.find(|id| self.covers(generation, id)) else {
                    continue;
                };
                match remaining.iter().find(|other| self.covers(other, id)) {
                    None => self.release(&write.address, before, generation, id)?,
                    Some(_)
                        if remaining
                            .iter()
                            .all(|g| g.instance_id != generation.instance_id) =>
                    {
                        self.coverage.saw(Seen::SameObject);
                        if write.row.is_none() && self.scene.retains(&write.address, before) {
                            self.retained_elsewhere.insert(id.clone());
                        }
                    }
                    Some(_) => {}
                }
            }
        }
        Ok(())
    }

    /// If a call made an object and its reply was lost, only finding the object ends the doubt.
    fn doubt_stays_on_record(
        &self,
        address: &Address,
        row: &ResourceRow,
        truth: &Truth,
    ) -> Verdict {
        let settled = |g: &&Generation| {
            g.creation()
                .is_some_and(|c| c.partial.is_none() && !c.is_in_doubt())
        };
        row.generations()
            .filter(settled)
            .try_for_each(|generation| {
                let Some(id) = self.made_by(generation.instance_id, truth) else {
                    return Ok(());
                };
                let known = self.has_written(generation.instance_id, &id) == Some(true)
                    || self.recorded.contains(&id);
                Rule::NoObjectIsLost.demands(known, || {
                    format!("{address} no longer doubts whether it made {id}")
                })
            })
    }

    /// The last record of an existing object is going. Only two causes allow that.
    fn release(
        &mut self,
        address: &Address,
        row: &ResourceRow,
        generation: &Generation,
        id: &str,
    ) -> Verdict {
        self.released.insert(id.to_owned());
        if self.scene.retains(address, row) || self.retained_elsewhere.contains(id) {
            self.coverage.saw(Seen::Retained);
            return Ok(());
        }
        let incomplete = generation.creation().is_some_and(|c| c.is_incomplete());
        let has_read = Kind::of(&generation.origin.type_name).read;
        let beyond_reach =
            generation.object().is_none() && (!has_read || row.no_probe || incomplete);
        let outcome_is_known = self.has_written(generation.instance_id, id) == Some(true);
        let warning = self.warnings.iter().position(|warned| warned == address);
        let warned = warning.map(|index| self.warnings.remove(index)).is_some();
        self.coverage.saw(Seen::WarnedLeak);
        Rule::NoObjectIsLost.demands(beyond_reach && outcome_is_known && warned, || {
            format!("{address} drops {id}, which exists and is not retained")
        })
    }

    pub fn begin(&mut self, scene: super::Scene) {
        self.scene = scene;
        self.warnings.clear();
        self.retained_elsewhere.clear();
    }
}
