//! `ebbdb serve --demo`: tables whose items expire as you watch.

use std::time::Duration;

use anyhow::Result;
use ebbdb_engine::{Database, Item, Value, api::PutItem};
use fastrand::Rng;
use futures::future::try_join_all;
use serde_json::{from_value, json};

const PLAYERS: u32 = 40;
const FIRST_SESSIONS: usize = 1600;
const FIRST_BATTLES: usize = 200;
const PAUSE: Duration = Duration::from_millis(400);
/// So that a demo which is left running does not fill the memory.
const DURATION: Duration = Duration::from_secs(4 * 3600);

/// Fills the tables, and leaves a task that goes on writing to them.
pub async fn start(database: &Database) -> Result<()> {
    create_tables(database).await?;
    let mut game = Game { database: database.clone(), rng: Rng::with_seed(1), battles: 0 };
    game.write_history().await?;
    tokio::spawn(tokio::time::timeout(DURATION, async move {
        if let Err(cause) = game.play().await {
            tracing::warn!("the demo has stopped writing: {cause}");
        }
    }));
    Ok(())
}

async fn create_tables(database: &Database) -> Result<()> {
    let attribute = |name, kind| json!({ "AttributeName": name, "AttributeType": kind });
    let key = |name, role| json!({ "AttributeName": name, "KeyType": role });
    let stream = json!({ "StreamEnabled": true, "StreamViewType": "KEYS_ONLY" });
    let sessions = json!({
        "TableName": "sessions", "BillingMode": "PAY_PER_REQUEST", "StreamSpecification": stream,
        "AttributeDefinitions": [attribute("SessionId", "S"), attribute("Player", "S")],
        "KeySchema": [key("SessionId", "HASH")],
        "GlobalSecondaryIndexes": [{
            "IndexName": "by-player", "KeySchema": [key("Player", "HASH")],
            "Projection": { "ProjectionType": "ALL" },
        }],
    });
    let battles = json!({
        "TableName": "battles", "BillingMode": "PAY_PER_REQUEST", "StreamSpecification": stream,
        "AttributeDefinitions": [attribute("Player", "S"), attribute("Battle", "N")],
        "KeySchema": [key("Player", "HASH"), key("Battle", "RANGE")],
    });
    let ttl = json!({
        "TableName": "sessions",
        "TimeToLiveSpecification": { "Enabled": true, "AttributeName": "ExpirationTime" },
    });
    let policy = json!({
        "TableName": "battles", "ExpiryPolicy": { "MaxAgeSeconds": 180, "MaxItemsPerPartition": 10 },
    });
    database.create_table(from_value(sessions)?).await?;
    database.create_table(from_value(battles)?).await?;
    database.update_time_to_live(from_value(ttl)?).await?;
    database.update_expiry_policy(from_value(policy)?).await?;
    Ok(())
}

struct Game {
    database: Database,
    rng: Rng,
    battles: i64,
}

impl Game {
    async fn write_history(&mut self) -> Result<()> {
        let now = self.now_seconds();
        let mut sessions: Vec<_> = (0..FIRST_SESSIONS).map(|_| self.usual_session()).collect();
        let in_milliseconds = [60, 3600, 86_400].map(|seconds| Value::from((now + seconds) * 1000));
        let ignored = [Value::from("tomorrow"), Value::from(3600)];
        sessions.extend(in_milliseconds.into_iter().chain(ignored).map(|mistake| self.session(mistake)));

        // Their own TTLs stand in for having been written over the last three minutes.
        let mut ttls: Vec<_> = (0..FIRST_BATTLES).map(|_| Value::from(self.rng.i64(1000..180_000))).collect();
        ttls.extend(["never"; 3].map(Value::from));
        let battles: Vec<_> =
            ttls.into_iter().map(|ttl| self.battle().merged(&Item::from([("ebb:ttl_ms", ttl)]))).collect();

        try_join_all(sessions.into_iter().map(|session| self.put("sessions", session))).await?;
        try_join_all(battles.into_iter().map(|battle| self.put("battles", battle))).await?;
        Ok(())
    }

    async fn play(&mut self) -> Result<()> {
        loop {
            tokio::time::sleep(PAUSE).await;
            let deadline = self.now_seconds() + self.rng.i64(2..60);
            let (session, battle) = (self.session(deadline.into()), self.battle());
            self.put("sessions", session).await?;
            self.put("battles", battle).await?;
        }
    }

    /// Some last for seconds, and the rest from minutes to weeks.
    fn usual_session(&mut self) -> Item {
        let seconds = match self.rng.u8(..12) {
            0 => self.rng.i64(1..60),
            _ => 2f64.powf(8.0 + 6.5 * (self.rng.f64() + self.rng.f64())) as i64,
        };
        self.session((self.now_seconds() + seconds).into())
    }

    fn session(&mut self, expiration_time: Value) -> Item {
        Item::from([
            ("SessionId", format!("{:012x}", self.rng.i64(0..1 << 48)).as_str().into()),
            ("Player", self.player()),
            ("Device", self.one_of(["phone", "tablet", "desktop"])),
            ("ExpirationTime", expiration_time),
        ])
    }

    fn battle(&mut self) -> Item {
        self.battles += 1;
        Item::from([
            ("Player", self.player()),
            ("Battle", self.battles.into()),
            ("Result", self.one_of(["won", "lost", "drawn"])),
            ("Score", self.rng.i64(0..5000).into()),
        ])
    }

    fn player(&mut self) -> Value {
        format!("player-{:02}", self.rng.u32(..PLAYERS)).as_str().into()
    }

    fn one_of(&mut self, words: [&str; 3]) -> Value {
        words[self.rng.usize(..words.len())].into()
    }

    fn now_seconds(&self) -> i64 {
        self.database.describe_server(None).now_millis.millis() as i64 / 1000
    }

    async fn put(&self, table: &str, item: Item) -> Result<()> {
        let request = PutItem { table_name: table.into(), item: Some(item), ..PutItem::default() };
        Ok(self.database.put_item(request).await.map(drop)?)
    }
}
