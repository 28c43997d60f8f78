//! A run's events, on their way to one client.

use std::collections::VecDeque;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use prost::Message;
use purlin_model::event::{Event, Events};
use purlin_model::{Diagnostic, Diagnostics};
use purlin_proto::v1 as pb;
use purlin_proto::v1::event::Event as Sent;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::BATCH_BYTES;
use crate::{locked, wire};

/// Past this, notes are dropped. A run has a bounded number of every other kind of event.
const BACKLOG_BYTES: usize = 32 << 20;
/// Lets a burst of events gather into one message.
const GATHERING: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Outbox {
    queue: Mutex<Queue>,
    filled: Notify,
    drained: Notify,
    /// No event will follow, so there is nothing to gather.
    ended: CancellationToken,
    first_error: OnceLock<String>,
    /// For `done`.
    refused_with: OnceLock<String>,
}

#[derive(Default)]
struct Queue {
    events: VecDeque<(pb::Event, usize)>,
    bytes: usize,
    dropped_notes: u64,
    /// `done` is queued, or the client has gone.
    closed: bool,
}

impl Outbox {
    pub fn push(&self, event: Sent) {
        let (is_note, is_last) = (
            matches!(event, Sent::Note(_)),
            matches!(event, Sent::Done(_)),
        );
        let event = pb::Event { event: Some(event) };
        let bytes = event.encoded_len() + size_of::<pb::Event>();
        let mut queue = locked(&self.queue);
        if is_note && queue.bytes > BACKLOG_BYTES {
            queue.dropped_notes += 1;
        } else if !queue.closed {
            queue.closed = is_last;
            queue.bytes += bytes;
            queue.events.push_back((event, bytes));
            self.filled.notify_one();
            if is_last {
                self.ended.cancel();
            }
        }
    }

    /// Goes at the client's pace, so that a large plan is not held in memory twice.
    pub async fn push_all(&self, events: impl Iterator<Item = Sent>) {
        for event in events {
            while locked(&self.queue).bytes > BACKLOG_BYTES {
                self.drained.notified().await;
            }
            self.push(event);
        }
    }

    pub fn report(&self, diagnostics: Diagnostics) {
        (diagnostics.into_iter()).for_each(|found| self.emit(Event::Diagnostic(found)));
    }

    /// Its code.
    pub fn first_error(&self) -> Option<&str> {
        self.first_error.get().map(String::as_str)
    }

    pub fn mark_refused(&self, code: &str) {
        self.refused_with.get_or_init(|| code.to_owned());
    }

    pub fn finish(&self, outcome: pb::Outcome) {
        let dropped = locked(&self.queue).dropped_notes;
        if dropped > 0 {
            let summary =
                format!("{dropped} notes were left out: they came faster than they were read");
            self.report(Diagnostic::warning("notes_dropped", summary).into());
        }
        self.push(Sent::Done(pb::Done {
            outcome: outcome.into(),
            refused_with: self.refused_with.get().cloned().unwrap_or_default(),
        }));
    }

    /// Drops every event, now and later.
    pub fn discard(&self) {
        *locked(&self.queue) = Queue {
            closed: true,
            ..Queue::default()
        };
        self.drained.notify_one();
    }

    /// `None` after `done`.
    pub async fn next_batch(&self) -> Option<pb::Events> {
        loop {
            let (empty, closed, full) = {
                let queue = locked(&self.queue);
                (
                    queue.events.is_empty(),
                    queue.closed,
                    queue.bytes >= BATCH_BYTES,
                )
            };
            match (empty, closed) {
                (true, true) => return None,
                (true, false) => self.filled.notified().await,
                (false, _) if closed || full => return Some(self.take_batch()),
                (false, _) => {
                    let gathering = tokio::time::sleep(GATHERING);
                    self.ended.run_until_cancelled(gathering).await;
                    return Some(self.take_batch());
                }
            }
        }
    }

    fn take_batch(&self) -> pb::Events {
        let mut queue = locked(&self.queue);
        let (mut events, mut total) = (Vec::with_capacity(queue.events.len().min(1024)), 0);
        while let Some((event, bytes)) =
            (queue.events).pop_front_if(|(_, bytes)| total == 0 || total + *bytes <= BATCH_BYTES)
        {
            events.push(event);
            total += bytes;
        }
        queue.bytes -= total;
        self.drained.notify_one();
        pb::Events { events }
    }
}

impl Events for Outbox {
    fn emit(&self, event: Event) {
        if let Event::Diagnostic(found) = &event
            && found.is_error()
        {
            self.first_error.get_or_init(|| found.code.clone());
        }
        self.push(wire::event::encode(event));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn note() -> Sent {
        Sent::Note(pb::Note {
            address: String::new(),
            text: "x".repeat(100_000),
        })
    }

    async fn read_all(outbox: &Outbox) -> Vec<Sent> {
        let mut events = Vec::new();
        while let Some(batch) = outbox.next_batch().await {
            assert!(batch.encoded_len() <= BATCH_BYTES);
            events.extend(batch.events.into_iter().flat_map(|event| event.event));
        }
        events
    }

    #[tokio::test]
    async fn a_client_that_does_not_read_loses_only_notes_and_is_told() {
        let outbox = Outbox::default();
        (0..1000).for_each(|_| outbox.push(note()));
        outbox.push(Sent::Status(pb::StepStatus::default()));
        outbox.finish(pb::Outcome::Succeeded);
        outbox.finish(pb::Outcome::Failed);
        let events = read_all(&outbox).await;
        let [
            notes @ ..,
            Sent::Status(_),
            Sent::Diagnostic(told),
            Sent::Done(done),
        ] = &events[..]
        else {
            panic!("the stream ended in another way");
        };
        assert!(
            told.summary
                .starts_with(&format!("{} notes", 1000 - notes.len()))
        );
        assert_eq!(done.outcome(), pb::Outcome::Succeeded);
    }

    #[tokio::test]
    async fn paced_events_all_arrive() {
        let outbox = Outbox::default();
        let write = async {
            outbox.push_all((0..1000).map(|_| note())).await;
            outbox.finish(pb::Outcome::Succeeded);
        };
        let ((), events) = tokio::join!(write, read_all(&outbox));
        assert_eq!(events.len(), 1001);
    }
}
