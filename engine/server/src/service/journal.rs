//! The runs that belong to a shared engine. Their events go to the store, and every watcher reads
//! them from there at its own pace. So a watcher that is slow, late or gone costs a run nothing.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::stream::{self, BoxStream, StreamExt};
use prost::Message;
use purlin_core::Clock;
use purlin_model::event::{Event, Outcome};
use purlin_model::{Diagnostic, RunId, StageId};
use purlin_proto::v1 as pb;
use purlin_proto::v1::event::Event as Sent;
use purlin_store::{Ending, Journal, RocksStore};
use tokio::sync::watch;

use super::outbox::Outbox;
use crate::system::System;
use crate::{locked, wire};

/// So that a provider which never stops talking cannot fill the disk.
const NOTE_MIB_KEPT: usize = 64;

/// A run is here from before its first write until after its last.
#[derive(Clone, Default)]
pub struct Journals(Arc<Mutex<HashMap<RunId, Live>>>);

#[derive(Clone)]
struct Live {
    stage: StageId,
    progress: watch::Receiver<Progress>,
}

#[derive(Default)]
struct Progress {
    saved: u64,
    /// The pages after those, once the store has failed. They tell watchers why the run stopped.
    unsaved: Vec<pb::Events>,
}

/// Writes one run's journal.
pub struct Scribe {
    journals: Journals,
    store: Arc<RocksStore>,
    journal: Journal,
    progress: watch::Sender<Progress>,
}

pub type Pages = BoxStream<'static, Result<pb::Events, Diagnostic>>;

impl Journals {
    /// Also gives the run's events, for whoever started it.
    pub fn open(&self, store: &Arc<RocksStore>, journal: Journal) -> (Scribe, Pages) {
        let (sender, progress) = watch::channel(Progress::default());
        let pages = follow(store.clone(), journal.run, progress.clone());
        let stage = journal.stage.clone();
        locked(&self.0).insert(journal.run, Live { stage, progress });
        let scribe = Scribe {
            journals: self.clone(),
            store: store.clone(),
            journal,
            progress: sender,
        };
        (scribe, pages)
    }

    pub fn active(&self) -> Vec<RunId> {
        locked(&self.0).keys().copied().collect()
    }

    /// Only for a run that is under way.
    pub fn stage_of(&self, run: RunId) -> Option<StageId> {
        locked(&self.0).get(&run).map(|live| live.stage.clone())
    }

    /// How a run stands now, and its outcome unless it is under way.
    pub async fn standing(
        &self,
        store: &RocksStore,
        journal: Journal,
    ) -> Result<(Journal, Option<Outcome>), Diagnostic> {
        let journal = match journal.ended {
            None if self.stage_of(journal.run).is_some() => return Ok((journal, None)),
            // It may have ended since it was read.
            None => store.journal(journal.run).await?.unwrap_or(journal),
            Some(_) => journal,
        };
        let outcome = match journal.ended {
            Some(end) => end.outcome,
            None => outcome_in_history(store, &journal).await?,
        };
        Ok((journal, Some(outcome)))
    }

    /// All of a run's events. They end with `done` even if its engine died.
    pub async fn replay(&self, store: &Arc<RocksStore>, run: Journal) -> Result<Pages, Diagnostic> {
        let live = locked(&self.0).get(&run.run).cloned();
        if let Some(live) = live {
            return Ok(follow(store.clone(), run.run, live.progress));
        }
        let (journal, outcome) = self.standing(store, run).await?;
        let ending = outcome.filter(|_| journal.ended.is_none()).map(ending);
        let (_, progress) = watch::channel(Progress {
            saved: journal.pages,
            unsaved: ending.into_iter().collect(),
        });
        Ok(follow(store.clone(), journal.run, progress))
    }
}

/// The engine may have died between a run's last write and the last of its events.
async fn outcome_in_history(store: &RocksStore, journal: &Journal) -> Result<Outcome, Diagnostic> {
    let history = purlin_model::store::Store::history(store, &journal.stage).await?;
    let entry = history.iter().find(|entry| entry.run.id == journal.run);
    Ok((entry.and_then(|entry| entry.outcome)).unwrap_or(Outcome::Interrupted))
}

fn ending(outcome: Outcome) -> pb::Events {
    let notice = match outcome {
        Outcome::Interrupted => {
            Diagnostic::error("run_interrupted", "the engine stopped during this run")
                .with_help("Plan and apply again, which resumes whatever it left unfinished.")
        }
        _ => Diagnostic::warning(
            "events_lost",
            "the engine stopped before it saved this run's last events",
        )
        .with_help("`purlin history` shows all that the run changed."),
    };
    let mut done = pb::Done::default();
    done.set_outcome(wire::event::outcome(outcome));
    let events = [told(notice), Sent::Done(done)];
    let events = events.map(|event| pb::Event { event: Some(event) }).into();
    pb::Events { events }
}

fn told(diagnostic: Diagnostic) -> Sent {
    wire::event::encode(Event::Diagnostic(diagnostic))
}

fn follow(store: Arc<RocksStore>, run: RunId, progress: watch::Receiver<Progress>) -> Pages {
    let next = move |(mut progress, number): (watch::Receiver<Progress>, u64)| {
        let store = store.clone();
        async move {
            let has_page = |now: &Progress| number < now.saved + now.unsaved.len() as u64;
            let unsaved = match progress.wait_for(has_page).await {
                Ok(now) => (number.checked_sub(now.saved)).map(|n| now.unsaved[n as usize].clone()),
                Err(_) => return Ok(None),
            };
            let page = match unsaved {
                Some(page) => page,
                None => (store.page(run, number).await?)
                    .and_then(|bytes| pb::Events::decode(&bytes[..]).ok())
                    .ok_or_else(|| not_found(run))?,
            };
            Ok(Some((page, (progress, number + 1))))
        }
    };
    stream::try_unfold((progress, 0), next).boxed()
}

/// What a run's `done` has as `refused_with`.
pub async fn refusal(store: &RocksStore, journal: &Journal) -> Result<String, Diagnostic> {
    if (journal.ended).is_none_or(|end| end.outcome != Outcome::Failed) {
        return Ok(String::new());
    }
    let page = (store.page(journal.run, journal.pages.saturating_sub(1))).await?;
    let page = page.and_then(|bytes| pb::Events::decode(&bytes[..]).ok());
    Ok(match page.and_then(|mut page| page.events.pop()?.event) {
        Some(Sent::Done(done)) => done.refused_with,
        _ => String::new(),
    })
}

pub fn not_found(run: RunId) -> Diagnostic {
    Diagnostic::error("run_not_found", format!("the engine has no run {run}"))
        .with_help("`purlin runs` lists those that it has. Old ones are pruned.")
}

impl Scribe {
    /// Saves events until `done`. Those that come during one write share the next.
    pub async fn write_down(mut self, outbox: &Outbox) {
        let mut note_bytes = 0;
        while let Some(mut page) = outbox.next_batch().await {
            (page.events).retain_mut(|event| limit_notes(event, &mut note_bytes));
            if let Some(Sent::Done(done)) = page.events.last().and_then(|e| e.event.as_ref()) {
                let (outcome, at) = (wire::event::outcome_of(done), System.now());
                self.journal.ended = Some(Ending { outcome, at });
            }
            if !page.events.is_empty() {
                self.save(page).await;
            }
        }
    }

    async fn save(&mut self, page: pb::Events) {
        self.journal.pages += 1;
        let is_sound = self.progress.borrow().unsaved.is_empty();
        let bytes = Some(page.encode_to_vec());
        let saved = is_sound && self.store.put_journal(&self.journal, bytes).await.is_ok();
        self.progress.send_modify(|progress| match saved {
            true => progress.saved += 1,
            false => progress.unsaved.push(page),
        });
    }
}

impl Drop for Scribe {
    fn drop(&mut self) {
        locked(&self.journals.0).remove(&self.journal.run);
    }
}

/// Whether to keep an event. The first note past the limit becomes a warning.
fn limit_notes(event: &mut pb::Event, total: &mut usize) -> bool {
    let Some(Sent::Note(note)) = &event.event else {
        return true;
    };
    let had_room = *total <= NOTE_MIB_KEPT << 20;
    *total += note.encoded_len();
    if had_room && *total > NOTE_MIB_KEPT << 20 {
        let summary = format!("notes are left out from here on: a run keeps {NOTE_MIB_KEPT} MiB");
        event.event = Some(told(Diagnostic::warning("notes_dropped", summary)));
    }
    had_room
}

#[cfg(test)]
mod tests {
    use futures_util::TryStreamExt;
    use purlin_store::KeySource;

    use super::*;

    #[tokio::test]
    async fn a_run_ends_though_its_watcher_reads_nothing_and_the_watcher_loses_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let key = KeySource::file(dir.path().join("key"));
        let store = Arc::new(
            RocksStore::open(&dir.path().join("state"), &key)
                .unwrap()
                .store,
        );
        let journal = Journal {
            run: uuid::Uuid::new_v4().into(),
            stage: StageId::new("shop", "prod"),
            plan: uuid::Uuid::new_v4().into(),
            goal: Default::default(),
            actor: "ana".into(),
            started_at: System.now(),
            ended: None,
            pages: 0,
        };
        let (journals, outbox) = (Journals::default(), Outbox::default());
        let (scribe, unread) = journals.open(&store, journal.clone());
        (0..20_000).for_each(|_| outbox.push(Sent::Note(Default::default())));
        outbox.finish(pb::Outcome::Failed);
        scribe.write_down(&outbox).await;

        let (_, outcome) = journals.standing(&store, journal.clone()).await.unwrap();
        assert_eq!(outcome, Some(Outcome::Failed));
        let pages: Vec<_> = unread.try_collect().await.unwrap();
        assert!(pages.len() > 1);
        assert_eq!(
            pages.iter().map(|page| page.events.len()).sum::<usize>(),
            20_001
        );
        let replay = journals.replay(&store, journal).await.unwrap();
        assert!(replay.try_collect::<Vec<_>>().await.unwrap() == pages);
    }

    #[test]
    fn notes_past_the_limit_give_way_to_one_warning() {
        let mut total = (NOTE_MIB_KEPT << 20) - 4;
        let mut fate = |event| {
            let mut event = pb::Event { event: Some(event) };
            limit_notes(&mut event, &mut total)
                .then_some(event.event)
                .flatten()
        };
        let note = || {
            Sent::Note(pb::Note {
                text: "x".into(),
                ..Default::default()
            })
        };
        assert!(matches!(fate(note()), Some(Sent::Note(_))));
        assert!(matches!(fate(note()), Some(Sent::Diagnostic(_))));
        assert!(fate(note()).is_none());
        assert!(fate(Sent::Done(Default::default())).is_some());
    }
}
