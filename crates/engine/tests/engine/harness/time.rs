//! Real time, moved by hand.

use std::{sync::Mutex, time::Duration};

use ebbdb_engine::{TimeSource, Timestamp};

/// Where every clock starts: 1,000,000,000 epoch seconds.
pub const START_MILLIS: i64 = 1_000_000_000_000;

#[derive(Default)]
pub struct ManualTime(Mutex<Hands>);

#[derive(Default)]
struct Hands {
    elapsed_millis: i64,
    stepped_millis: i64,
}

impl ManualTime {
    pub fn pass(&self, millis: i64) {
        self.0.lock().unwrap().elapsed_millis += millis;
    }

    /// Moves the wall clock alone.
    pub fn step(&self, millis: i64) {
        self.0.lock().unwrap().stepped_millis += millis;
    }
}

impl TimeSource for ManualTime {
    fn wall(&self) -> Timestamp {
        let hands = self.0.lock().unwrap();
        Timestamp::from_millis((START_MILLIS + hands.elapsed_millis + hands.stepped_millis) as u64)
    }

    fn monotonic(&self) -> Duration {
        Duration::from_millis(self.0.lock().unwrap().elapsed_millis as u64)
    }
}

/// Reads a span such as `1ms`, `10s`, `-2h` or `30d`.
pub fn millis(span: &str) -> i64 {
    let (count, unit) = span.split_at(span.find(char::is_alphabetic).expect("a span has a unit"));
    let units = [("ms", 1), ("s", 1000), ("m", 60_000), ("h", 3_600_000), ("d", 86_400_000)];
    count.parse::<i64>().unwrap() * units.iter().find(|(name, _)| *name == unit).expect("a known unit").1
}
