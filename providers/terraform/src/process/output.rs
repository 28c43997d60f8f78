//! Drains a provider's pipes, which would block it when full.
//!
//! Providers log credentials, whatever their log level. So all is discarded, except what one says
//! when it fails to start, and the beginning of a crash report.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::sync::oneshot;

use crate::host::locked;
use crate::redaction::redact;

const MAX_LINE_BYTES: u64 = 4096;
const MAX_TAIL_BYTES: usize = 2500;
const CRASH_OPENINGS: [&str; 4] = ["panic: ", "fatal error: ", "Traceback ", "thread '"];
const LOG_LEVELS: [&str; 5] = ["[TRACE]", "[DEBUG]", "[INFO]", "[WARN]", "[ERROR]"];

#[derive(Default)]
pub struct Tail {
    text: String,
    discarding: bool,
}

impl Tail {
    pub fn begin_serving(&mut self) {
        self.text.clear();
        self.discarding = true;
    }

    fn push(&mut self, line: &str) {
        if CRASH_OPENINGS
            .iter()
            .any(|opening| line.starts_with(opening))
        {
            if self.discarding {
                self.text.clear();
            }
            self.discarding = false;
        } else if line.starts_with("{\"") || LOG_LEVELS.iter().any(|level| line.contains(level)) {
            // The lines that follow may be the rest of this entry.
            self.discarding |= !line.starts_with('{');
            return;
        }
        self.discarding |= self.text.len() > MAX_TAIL_BYTES;
        if !self.discarding {
            self.text.push_str(line);
        }
    }

    pub fn text(&self) -> String {
        redact(self.text.trim())
    }
}

/// Sends the first line, if there is one.
pub async fn read_greeting(pipe: impl AsyncRead + Unpin, greet: oneshot::Sender<String>) {
    let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
    if let Ok(1..) = (&mut pipe)
        .take(MAX_LINE_BYTES)
        .read_until(b'\n', &mut line)
        .await
    {
        greet.send(String::from_utf8_lossy(&line).into_owned()).ok();
        tokio::io::copy_buf(&mut pipe, &mut tokio::io::sink())
            .await
            .ok();
    }
}

/// An overlong line is dropped whole, since a secret that was cut short could not be masked.
pub async fn read_errors(pipe: impl AsyncRead + Unpin, tail: Arc<Mutex<Tail>>) {
    let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
    let mut continued = false;
    while let Ok(1..) = (&mut pipe)
        .take(MAX_LINE_BYTES)
        .read_until(b'\n', &mut line)
        .await
    {
        let cut = line.len() as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n");
        if !cut && !continued {
            locked(&tail).push(&String::from_utf8_lossy(&line));
        }
        continued = cut;
        line.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn kept(serving: bool, output: &str) -> String {
        let tail = Arc::new(Mutex::new(Tail::default()));
        if serving {
            locked(&tail).begin_serving();
        }
        read_errors(output.as_bytes(), tail.clone()).await;
        locked(&tail).text()
    }

    #[tokio::test]
    async fn logs_are_dropped_and_the_start_of_a_crash_is_kept() {
        let logs = "{\"@message\":\"hunter2\"}\n12:00 [DEBUG] request:\nhunter2\n";
        let long = format!("{}hunter2\n", "x".repeat(MAX_LINE_BYTES as usize));
        let frames = "main.go:1\n".repeat(10_000);
        let text = kept(
            true,
            &format!("hunter2\n{logs}panic: nil map\n{long}{frames}"),
        )
        .await;
        assert!(text.starts_with("panic: nil map\nmain.go:1\n"), "{text}");
        assert!(!text.contains("hunter2") && text.len() < 2 * MAX_TAIL_BYTES);
        assert_eq!(kept(true, logs).await, "");
        assert_eq!(
            kept(false, &format!("no such library\n{logs}")).await,
            "no such library"
        );
    }
}
