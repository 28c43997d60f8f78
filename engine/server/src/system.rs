//! The real clock, randomness and user.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use purlin_core::{Clock, Random};
use purlin_model::Timestamp;
use uuid::Uuid;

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
        Uuid::new_v4()
    }
}

/// Twelve random hexadecimal digits.
pub fn random_suffix() -> String {
    hex::encode(&Uuid::new_v4().as_bytes()[..6])
}

pub fn user_name() -> String {
    let id = rustix::process::getuid().as_raw().to_string();
    let from_environment = |name| std::env::var(name).ok().filter(|user| !user.is_empty());
    let from_accounts = || {
        let accounts = std::fs::read_to_string("/etc/passwd").ok()?;
        let account = accounts
            .lines()
            .find(|line| line.split(':').nth(2) == Some(&id))?;
        account.split(':').next().map(str::to_owned)
    };
    let name = ["USER", "LOGNAME"].into_iter().find_map(from_environment);
    name.or_else(from_accounts).unwrap_or(format!("user {id}"))
}
