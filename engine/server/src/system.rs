//! The real clock and randomness.

use std::cell::RefCell;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use purlin_core::{Clock, Random};
use purlin_model::Timestamp;
use uuid::{Builder, Uuid};

pub struct System;

#[async_trait]
impl Clock for System {
    fn now(&self) -> Timestamp {
        let elapsed = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        Timestamp(elapsed.as_millis().try_into().unwrap_or(i64::MAX))
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

impl Random for System {
    fn uuid(&self) -> Uuid {
        thread_local! {
            /// Each resource takes a few, and each request for random bytes is a system call.
            static UNUSED: RefCell<Vec<[u8; 16]>> = const { RefCell::new(Vec::new()) };
        }
        let bytes = UNUSED.with_borrow_mut(|unused| {
            if unused.is_empty() {
                let mut fresh = [[0; 16]; 64];
                getrandom::fill(fresh.as_flattened_mut()).ok()?;
                unused.extend(fresh);
            }
            unused.pop()
        });
        bytes.map_or_else(Uuid::new_v4, |bytes| {
            Builder::from_random_bytes(bytes).into_uuid()
        })
    }
}

/// Twelve random hexadecimal digits.
pub fn random_suffix() -> String {
    hex::encode(&Uuid::new_v4().as_bytes()[..6])
}
