//! Clients take, renew, release and read leases that keep expiring. Porcupine then looks for one
//! order of their requests that respects real time and agrees with [`Leases`].

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::SeqCst},
    },
    thread,
};

use ebbdb_engine::{Database, Error, Item, Options, TestClock, TimeSource, Value, api::*};
use fastrand::Rng;
use futures::executor::block_on;
use porcupine_rs::{CheckResult, Operation};

use crate::{
    TABLE, for_rounds, integer, key,
    leases::{Event, KEYS, Leases, Reply, Request, Term, Token},
    time::ManualTime,
};

const CLIENTS: u32 = 5;
const TURNS: usize = 1500;

#[test]
fn histories_with_set_clock_are_linearizable() {
    let time_source = Arc::new(ManualTime::default());
    let options = Options { test_clock: Some(TestClock::default()), time_source, ..Options::default() };
    for_rounds(&options, |db, _, rng| check(&record(db, None, rng)));
}

/// Here the clock can pass a deadline while the renewal that beat it is still being synced.
#[test]
fn histories_on_a_running_clock_are_linearizable() {
    let time = Arc::new(ManualTime::default());
    let options = Options { time_source: time.clone(), ..Options::default() };
    for_rounds(&options, |db, _, rng| check(&record(db, Some(&time), rng)));
}

fn record(db: &Database, real_time: Option<&ManualTime>, rng: &mut Rng) -> Vec<Operation<Leases>> {
    let counter = &AtomicI64::new(0);
    thread::scope(|scope| {
        let start = |id| {
            let client = Client { id, db, real_time, counter, rng: rng.fork(), last_seen: [None; KEYS] };
            scope.spawn(|| client.run())
        };
        let clients: Vec<_> = (0..CLIENTS).map(start).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    })
}

fn check(history: &[Operation<Leases>]) {
    let (verdict, attempts) = porcupine_rs::check_operations_info(history);
    if verdict != CheckResult::Ok {
        let (_, page) = tempfile::NamedTempFile::with_suffix(".html").unwrap().keep().unwrap();
        porcupine_rs::visualize_path(&attempts, &page).unwrap();
        panic!("no order explains this history: see {}", page.display());
    }

    let count = |is_counted: fn(Request, Reply) -> bool| {
        let events = history.iter().map(|operation| &operation.op);
        events
            .filter(
                |event| matches!(event, Event::Lease { request, reply, .. } if is_counted(*request, *reply)),
            )
            .count()
    };
    let begun =
        count(|request, reply| matches!(request, Request::Take { expected: None, .. }) && reply.wrote);
    let released =
        count(|request, reply| matches!(request, Request::Release { expected: Some(_) }) && reply.wrote);
    let renewed = count(|request, reply| matches!(request, Request::Renew(_)) && reply.wrote);
    assert!(begun > released + KEYS, "no lease expired");
    assert!(renewed > 0, "no lease was renewed");
}

struct Client<'a> {
    id: u32,
    db: &'a Database,
    /// `None` under the test clock.
    real_time: Option<&'a ManualTime>,
    /// Orders calls and returns, and makes tokens.
    counter: &'a AtomicI64,
    rng: Rng,
    last_seen: [Option<Token>; KEYS],
}

impl Client<'_> {
    fn run(mut self) -> Vec<Operation<Leases>> {
        let turn = |_| {
            let call_time = self.next_number();
            let op = if self.rng.u8(..6) == 0 { self.move_clock()? } else { self.use_lease() };
            let return_time = self.next_number();
            Some(Operation { client_id: Some(self.id), call_time, return_time, op, metadata: None })
        };
        (0..TURNS).filter_map(turn).collect()
    }

    fn next_number(&self) -> i64 {
        self.counter.fetch_add(1, SeqCst)
    }

    fn now(&self) -> Option<i64> {
        self.real_time.map(|time| time.wall().millis() as i64)
    }

    fn move_clock(&mut self) -> Option<Event> {
        let advance_millis = self.rng.i64(1..4);
        if let Some(time) = self.real_time {
            time.pass(advance_millis);
            return None;
        }
        let request = SetClock { advance_millis: Some(advance_millis), ..Default::default() };
        let reading = block_on(self.db.set_clock(request)).unwrap().epoch_millis.millis() as i64;
        Some(Event::SetClock { advance_millis, reading })
    }

    fn use_lease(&mut self) -> Event {
        let (key, millis, began) = (self.rng.usize(..KEYS), self.rng.i64(1..12), self.now());
        let term = began.map_or(Term::For(millis), |now| Term::Until(now + millis));
        let expected = self.last_seen[key];
        let request = match self.rng.u8(..20) {
            0 => Request::Release { expected },
            1..4 => Request::Take { expected, token: self.next_number(), term },
            4..8 => Request::Renew(term),
            _ => Request::Get,
        };
        let reply = block_on(send(self.db, key, request));
        self.last_seen[key] = reply.found;
        Event::Lease {
            key,
            request,
            reply,
            real_time: began.zip(self.now()).map(|(began, ended)| began..=ended),
        }
    }
}

async fn send(db: &Database, id: usize, request: Request) -> Reply {
    let reply = |old: Option<Item>, wrote| Reply { found: old.map(|old| integer(&old, "holder")), wrote };
    macro_rules! write_if {
        ($condition:expr, $operation:ident, $name:ident { $($own:tt)* }) => {{
            let (condition, values): (&str, Option<Values>) = $condition;
            db.$operation($name {
                table_name: TABLE.into(),
                condition_expression: Some(condition.into()),
                expression_attribute_values: values,
                return_values: Some(ReturnValues::AllOld),
                return_values_on_condition_check_failure: Some(ReturnOnFailure::AllOld),
                $($own)*,
                ..Default::default()
            })
            .await
        }};
    }
    let written = match request {
        Request::Get => {
            let get = GetItem { table_name: TABLE.into(), key: Some(key(id)), ..Default::default() };
            return reply(db.get_item(get).await.unwrap().item, false);
        }
        Request::Take { expected, token, term } => {
            let item = key(id).merged(&Item::from([("holder", token.into()), attribute(term)]));
            write_if!(held_by(expected), put_item, PutItem { item: Some(item) })
        }
        Request::Renew(term) => {
            let (name, value) = attribute(term);
            write_if!(
                ("attribute_exists(id)", Some([(":term".into(), value)].into())),
                update_item,
                UpdateItem {
                    key: Some(key(id)),
                    update_expression: Some("SET #term = :term".into()),
                    expression_attribute_names: Some([("#term".into(), name.into())].into())
                }
            )
        }
        Request::Release { expected } => {
            write_if!(held_by(expected), delete_item, DeleteItem { key: Some(key(id)) })
        }
    };
    match written {
        Ok(output) => reply(output.attributes, true),
        Err(Error::ConditionFailed(old)) => reply(old, false),
        Err(error) => panic!("{request:?}: {error}"),
    }
}

fn held_by(expected: Option<Token>) -> (&'static str, Option<Values>) {
    match expected {
        Some(token) => ("holder = :holder", Some([(":holder".into(), token.into())].into())),
        None => ("attribute_not_exists(id)", None),
    }
}

fn attribute(term: Term) -> (&'static str, Value) {
    match term {
        Term::For(millis) => ("ebb:ttl_ms", millis.into()),
        Term::Until(deadline) => ("ebb:expires_at_ms", deadline.into()),
    }
}
