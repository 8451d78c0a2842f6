//! Three nodes on one sharded MongoDB. They run under `cluster/local`.

use std::{
    io,
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};

use serde_json::{Value, json};

use crate::support::*;

struct Cluster {
    url: String,
    /// The first node, with the table.
    desk: Desk,
    others: [Server; 2],
}

fn store_url() -> String {
    new_mongodb().expect("this test runs under cluster/local")
}

fn node(url: &str, flags: &[&str]) -> Server {
    Server::start(serve().args(["--store", url]).args(flags))
}

fn key(sk: usize) -> Value {
    json!({ "pk": { "S": format!("p{sk}") }, "sk": { "N": sk.to_string() } })
}

fn with(mut item: Value, name: &str, value: Value) -> Value {
    item[name] = value;
    item
}

fn number(value: impl std::fmt::Display) -> Value {
    json!({ "N": format!("{value}") })
}

fn add(sk: usize, amount: i64) -> Value {
    json!({
        "TableName": TABLE, "Key": key(sk), "UpdateExpression": "ADD balance :amount",
        "ExpressionAttributeValues": { ":amount": number(amount) },
    })
}

impl Cluster {
    fn start(flags: &[&str]) -> Self {
        let url = store_url();
        // Together, so that they also race to set the database up.
        let [first, second, third] = thread::scope(|scope| {
            [(); 3].map(|()| scope.spawn(|| node(&url, flags))).map(|it| it.join().unwrap())
        });
        Self { desk: Desk::on(first), others: [second, third], url }
    }

    fn on_test_clock() -> Self {
        Self::start(&[&format!("--test-clock={START}")])
    }

    fn node(&self, nth: usize) -> &Server {
        [&self.desk.server, &self.others[0], &self.others[1]][nth % 3]
    }

    fn call(&self, nth: usize, operation: &str, request: Value) -> Reply {
        self.node(nth).call(operation, &with(request, "TableName", TABLE.into()))
    }

    fn get(&self, nth: usize, sk: usize) -> Value {
        self.call(nth, "GetItem", json!({ "Key": key(sk) })).ok()["Item"].take()
    }

    /// Runs `client` that many times at once, each with its number.
    fn at_once<T: Send>(&self, clients: usize, client: impl Fn(usize) -> T + Sync) -> Vec<T> {
        thread::scope(|scope| {
            let client = &client;
            let threads: Vec<_> = (0..clients).map(|nth| scope.spawn(move || client(nth))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        })
    }

    #[track_caller]
    fn assert_sound(&self) {
        self.desk.run("check").says("All agree.");
    }
}

#[test]
fn increments_through_all_nodes_add_up_and_are_seen_at_once_by_the_next() {
    let cluster = Cluster::start(&[]);
    let balance = |item: &Value| item["balance"]["N"].as_str().unwrap().parse::<u64>().unwrap();

    cluster.at_once(9, |nth| {
        for _ in 0..20 {
            let written =
                cluster.call(nth, "UpdateItem", with(add(1, 1), "ReturnValues", "ALL_NEW".into())).ok();
            assert!(balance(&cluster.get(nth + 1, 1)) >= balance(&written["Attributes"]));
        }
    });

    assert_eq!(balance(&cluster.get(2, 1)), 180);
}

#[test]
fn transfers_keep_their_sum() {
    const ACCOUNTS: usize = 8;
    let cluster = Cluster::start(&[]);
    (0..ACCOUNTS).for_each(|account| drop(cluster.call(account, "UpdateItem", add(account, 100)).ok()));
    let gets: Vec<_> =
        (0..ACCOUNTS).map(|account| json!({ "Get": { "TableName": TABLE, "Key": key(account) } })).collect();

    cluster.at_once(9, |nth| {
        let mut random = fastrand::Rng::with_seed(nth as u64);
        for _ in 0..15 {
            let (from, amount) = (random.usize(..ACCOUNTS), random.i64(1..50));
            let to = (from + random.usize(1..ACCOUNTS)) % ACCOUNTS;
            let moves = [add(from, -amount), add(to, amount)].map(|update| json!({ "Update": update }));
            cluster.node(nth).call("TransactWriteItems", &json!({ "TransactItems": moves })).ok();

            let read = cluster.node(nth + 1).call("TransactGetItems", &json!({ "TransactItems": gets })).ok();
            let balance = |got: &Value| got["Item"]["balance"]["N"].as_str().unwrap().parse::<i64>().unwrap();
            assert_eq!(read["Responses"].as_array().unwrap().iter().map(balance).sum::<i64>(), 800);
        }
    });
    cluster.assert_sound();
}

#[test]
fn lapsed_lock_has_one_winner() {
    let cluster = Cluster::on_test_clock();
    // So that each round's contenders meet the lapsed lock itself, and not its absence.
    cluster.call(0, "UpdateExpiryPolicy", json!({ "ExpiryPolicy": { "RemovalDelaySeconds": 3600 } })).ok();
    let take = json!({ "Item": with(key(1), "ebb:ttl_ms", number(1000)), "ConditionExpression": "attribute_not_exists(pk)" });

    for round in 0..8 {
        let replies = cluster.at_once(9, |nth| cluster.call(nth, "PutItem", take.clone()));

        let losers = replies.iter().filter(|reply| reply.is("ConditionalCheckFailedException")).count();
        assert_eq!((replies.iter().filter(|reply| reply.status == 200).count(), losers), (1, 8));
        cluster.node(round).advance_millis(1001);
    }
}

#[test]
fn ttl_disabled_through_one_node_stops_removal_on_all() {
    const ITEMS: usize = 200;
    let cluster = Cluster::start(&[]);
    let describe = |nth| cluster.call(nth, "DescribeExpiry", json!({})).ok();
    let now = |nth| describe(nth)["NowMillis"].as_u64().unwrap() as usize;
    let began = now(0);
    let deadline = |sk: usize| began + 40 * sk;
    let rows = (0..ITEMS)
        .map(|sk| format!("{}\n", with(key(sk), "expires", number(format!("{}e-3", deadline(sk))))));
    cluster.desk.pipe(rows.collect::<String>(), "import -").ok();
    eventually(|| describe(1)["RemovedItems"].as_u64() > Some(0));

    let ttl = json!({ "TimeToLiveSpecification": { "Enabled": false, "AttributeName": "expires" } });
    cluster.call(1, "UpdateTimeToLive", ttl).ok();

    let (returned, live) = (now(1), cluster.desk.values("sk"));
    let spared = (0..ITEMS).filter(|sk| deadline(*sk) >= returned).count();
    assert!(live.as_array().unwrap().len() >= spared);
    eventually(|| now(2) > deadline(ITEMS) + 1000);
    assert_eq!(cluster.desk.values("sk"), live);
    (0..3).for_each(|nth| assert_eq!(describe(nth)["StoredItems"], live.as_array().unwrap().len()));
}

#[test]
fn an_index_is_filled_while_all_nodes_write() {
    let cluster = Cluster::start(&[]);
    let rows = (0..2000).map(|sk| format!("{}\n", with(key(sk), "balance", number(sk))));
    cluster.desk.pipe(rows.collect::<String>(), "import -").ok();
    let index = json!({
        "AttributeDefinitions": [{ "AttributeName": "balance", "AttributeType": "N" }],
        "GlobalSecondaryIndexUpdates": [{ "Create": {
            "IndexName": "by-balance", "KeySchema": [{ "AttributeName": "balance", "KeyType": "HASH" }],
            "Projection": { "ProjectionType": "ALL" },
        }}],
    });
    cluster.call(0, "UpdateTable", index).ok();

    cluster.at_once(6, |nth| {
        for round in 0..15 {
            cluster.call(nth, "UpdateItem", add(nth * 300 + round * 17, 1)).ok();
            cluster.call(nth, "UpdateItem", add(2000 + nth * 15 + round, 1)).ok();
        }
    });

    let scan = json!({ "IndexName": "by-balance", "Select": "COUNT" });
    eventually(|| cluster.call(1, "Scan", scan.clone()).json()["Count"] == 2090);
    cluster.assert_sound();
}

#[test]
fn a_cap_holds_while_all_nodes_append() {
    let cluster = Cluster::start(&[]);
    cluster.desk.run("expiry set @ --max-items 5").ok();

    cluster.at_once(6, |nth| {
        for round in 0..15 {
            let appended = with(key(round * 6 + nth), "pk", json!({ "S": "list" }));
            cluster.call(nth, "PutItem", json!({ "Item": appended })).ok();
            assert!(cluster.call(nth + 1, "Scan", json!({})).ok()["Count"].as_u64() <= Some(5));
        }
    });

    let counts = cluster.call(2, "DescribeExpiry", json!({})).ok();
    assert_eq!((&counts["StoredItems"], &counts["EvictedItems"]), (&json!(5), &json!(85)));
    cluster.assert_sound();
}

#[test]
fn a_key_holds_on_every_node_from_its_creation_to_its_revocation() {
    let cluster = Cluster::on_test_clock();
    let (created, _) =
        printed(ebbdb().args(["key", "create", "--role=admin", "--json", "--store", &cluster.url]));
    let admin = Key::of(&serde_json::from_str(&created).unwrap());

    assert!(cluster.node(1).post("ListTables", "{}").is("MissingAuthenticationTokenException"));
    cluster.node(2).call_as(&admin, "RevokeAccessKey", &json!({ "AccessKeyId": admin.id })).ok();
    assert!(cluster.node(0).call_as(&admin, "ListTables", &json!({})).is("UnrecognizedClientException"));
}

#[test]
fn backup_moves_a_database_to_a_cluster_and_back_with_its_deadlines() {
    let (data, clock) = (tempfile::TempDir::new().unwrap(), format!("--test-clock={START}"));
    let mut desk = Desk::on(Server::start(serve_from(&data).arg(&clock)));
    desk.run("expiry set @ --max-age 1h").ok();
    desk.put(1, json!({ "ebb:ttl_ms": number(60_000), "team": { "S": "red" } }));
    desk.put(2, json!({ "ebb:ttl_ms": { "S": "never" } }));
    desk.put(3, json!({ "expires": number(START + 600) }));
    desk.put(4, json!({}));
    desk.server.advance_millis(1000);
    let all = |desk: &Desk| desk.call("Scan", json!({ "ReturnExpiry": "ALL" }))["Items"].take();
    let (before, url) = (all(&desk), store_url());

    desk.run("backup embedded").ok();
    desk.run(&format!("restore embedded --store {url}")).says("1 table with 4 items");
    desk.run(&format!("restore embedded --store {url}")).failed("has been used");
    desk.server = node(&url, &[&clock]);
    desk.run("expiry resume").ok();
    assert_eq!(all(&desk), before);
    desk.run("check").says("All agree.");

    desk.run("backup cluster").ok();
    desk.run("restore cluster --data back").ok();
    desk.server = Server::start(serve_from(desk.path("back")).arg(&clock));
    desk.run("expiry resume").ok();
    assert_eq!(all(&desk), before);
}

/// The way from one node to `mongos`, which a test can cut.
#[derive(Default)]
struct Wire {
    is_cut: AtomicBool,
    sockets: Mutex<Vec<TcpStream>>,
}

impl Wire {
    /// Returns `url` as it is reached through the wire.
    fn lay(self: &Arc<Self>, url: &str) -> String {
        let (listener, wire) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.clone());
        let mongos = url.split('/').nth(2).unwrap().to_owned();
        let rerouted = url.replace(&mongos, &listener.local_addr().unwrap().to_string());
        thread::spawn(move || {
            for near in listener.incoming().flatten().filter(|_| !wire.is_cut.load(Relaxed)) {
                let far = TcpStream::connect(&mongos).unwrap();
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    thread::spawn(move || io::copy(&mut from, &mut to));
                }
                wire.sockets.lock().unwrap().push(near);
            }
        });
        rerouted
    }

    fn cut(&self) {
        self.is_cut.store(true, Relaxed);
        self.sockets.lock().unwrap().drain(..).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
    }
}

#[test]
fn node_that_is_cut_off_gives_no_stale_answer_and_comes_back() {
    let (url, wire) = (store_url(), Arc::new(Wire::default()));
    let (desk, remote) = (Desk::on(node(&url, &[])), node(&wire.lay(&url), &[]));
    let get = || remote.call("GetItem", &json!({ "TableName": TABLE, "Key": key(1) }));
    desk.call("UpdateItem", add(1, 1));
    assert_eq!(get().ok()["Item"]["balance"], number(1));

    wire.cut();
    desk.call("UpdateItem", add(1, 1));

    get().assert_refused(503, "ServiceUnavailable", "nothing was changed");
    remote.call("UpdateItem", &add(1, 100)).assert_refused(503, "ServiceUnavailable", "nothing was changed");
    eventually(|| remote.get("/healthz").status == 503);
    assert!(remote.get("/metrics").body.contains("ebbdb_healthy 0"));

    wire.is_cut.store(false, Relaxed);
    eventually(|| remote.get("/healthz").status == 200);
    assert_eq!(get().ok()["Item"]["balance"], number(2));
}
