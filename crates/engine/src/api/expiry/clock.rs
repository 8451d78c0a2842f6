//! SetClock, which moves the test clock, and AcceptClock, which vouches for the real one.

use std::time::Duration;

use ebbdb_model::refuse;

use crate::{Database, Result, Timestamp, api::NoParameters};

requests! {
    /// Exactly one of the two.
    pub struct SetClock {
        pub epoch_millis: Option<i64>,
        pub advance_millis: Option<i64>,
    }
}

replies! {
    pub struct ClockReading {
        pub epoch_millis: Timestamp,
    }

    pub struct AcceptedClock {
        pub epoch_millis: Timestamp,
        pub had_leapt: bool,
    }
}

impl Database {
    /// Makes a leap of the system clock permanent, so that what it has expired is removed.
    pub async fn accept_clock(&self, _: NoParameters) -> Result<AcceptedClock> {
        let had_leapt = self.shared.clock.accept_leap();
        self.store_time().await?;
        Ok(AcceptedClock { epoch_millis: self.published_view().now.at, had_leapt })
    }

    /// Moves the test clock forward, and returns when all that is then due has been removed.
    pub async fn set_clock(&self, request: SetClock) -> Result<ClockReading> {
        if !self.shared.clock.is_test() {
            refuse!("SetClock needs a test clock: start the server with --test-clock");
        }
        let moved = self.write(async move |txn| {
            let now = txn.now.at;
            let target = match (request.epoch_millis, request.advance_millis) {
                (Some(millis), None) => u64::try_from(millis).ok().map(Timestamp::from_millis),
                (None, Some(millis)) => {
                    u64::try_from(millis).ok().map(|millis| now + Duration::from_millis(millis))
                }
                _ => refuse!("SetClock takes exactly one of EpochMillis and AdvanceMillis"),
            };
            let Some(target) = target.filter(|target| *target >= now) else {
                refuse!(
                    "The test clock only moves forward, and it is at {} epoch milliseconds",
                    now.millis()
                );
            };
            if target > Timestamp::LAST_DATE {
                refuse!("The test clock cannot move past the year 9999");
            }
            txn.now = target.into();
            txn.store_time();
            Ok(target)
        });
        let epoch_millis = moved.await?;
        self.settle_after_change().await.map(|()| ClockReading { epoch_millis })
    }
}
