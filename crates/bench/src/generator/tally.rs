//! What came of a run. A wrong reply is counted apart, never as work.

use std::time::Duration;

use anyhow::Result;
use hdrhistogram::Histogram;

use crate::client::{Refusal, THROTTLING};

/// A distribution of durations, to a microsecond and three digits.
pub struct Durations(Histogram<u64>);

impl Default for Durations {
    fn default() -> Self {
        let hour_micros = 3_600_000_000;
        Self(Histogram::new_with_max(hour_micros, 3).expect("the bounds are valid"))
    }
}

impl Durations {
    pub fn record(&mut self, duration: Duration) {
        self.0.saturating_record(duration.as_micros() as u64);
    }

    pub fn p50(&self) -> Duration {
        Duration::from_micros(self.0.value_at_quantile(0.5))
    }

    pub fn p99(&self) -> Duration {
        Duration::from_micros(self.0.value_at_quantile(0.99))
    }

    pub fn max(&self) -> Duration {
        Duration::from_micros(self.0.max())
    }
}

#[derive(Default)]
pub struct Tally {
    /// The latencies of the right replies.
    pub latency: Durations,
    pub elapsed: Duration,
    pub wrong_replies: u64,
    /// How many of the wrong replies were throttling.
    pub throttled: u64,
    /// The first wrong reply, preferring one that is not throttling.
    pub first_error: Option<anyhow::Error>,
}

impl Tally {
    pub fn record_error(&mut self, error: anyhow::Error) {
        if Refusal::is(&error, THROTTLING) {
            self.throttled += 1;
        } else if self.wrong_replies == self.throttled {
            self.first_error = None;
        }
        self.wrong_replies += 1;
        self.first_error.get_or_insert(error);
    }

    pub fn per_second(&self) -> f64 {
        self.latency.0.len() as f64 / self.elapsed.as_secs_f64()
    }

    pub fn flawless_but_for_throttling(self) -> Result<Self> {
        if self.wrong_replies == self.throttled { Ok(self) } else { self.flawless() }
    }

    /// Fails if any reply was wrong.
    pub fn flawless(self) -> Result<Self> {
        match self.first_error {
            Some(error) => {
                Err(error.context(format!("{} wrong replies, of which the first", self.wrong_replies)))
            }
            None => Ok(self),
        }
    }
}
