//! `ebbdb key`, and the client under it.

use std::{net::TcpListener, process::Stdio};

use serde_json::json;
use tempfile::tempdir;

use crate::support::*;

const NO_ADMIN: &str = "no key in force is an admin";

#[test]
fn keys_are_created_listed_and_revoked_through_a_server() {
    let server = Server::new();
    let (created, note) = printed(&mut server.command("key create --role admin"));
    let value = |name| created.lines().find_map(|line| line.strip_prefix(name)).unwrap().to_owned();
    let admin = Key { id: value("AWS_ACCESS_KEY_ID="), secret: value("AWS_SECRET_ACCESS_KEY=") };
    let run = |arguments: &str| printed(server.command(arguments).envs(admin.environment())).0;
    assert_eq!(note, "");

    let reader = Key::of(&run("key create --role read --tables game-* --json").parse().unwrap());
    server.call_as(&reader, "ListTables", &json!({})).ok();
    run(&format!("key revoke {}", reader.id));

    assert!(server.call_as(&reader, "ListTables", &json!({})).is("UnrecognizedClientException"));
    let listing = run("key list");
    let rows: Vec<Vec<_>> = listing.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| [row[0], row[1], row[2], row[4]])),
        [
            ["ID", "ROLE", "STATE", "TABLES"],
            [&admin.id, "admin", "active", "(all)"],
            [&reader.id, "read", "revoked", "game-*"]
        ]
    );
    assert!(!run("key list --json").contains(&admin.secret));
}

#[test]
fn being_left_without_a_full_admin_is_pointed_out() {
    for first_key in ["key create --role write", "key create --role admin --tables some"] {
        assert!(printed(&mut Server::new().command(first_key)).1.contains(NO_ADMIN));
    }
    let server = Server::new();
    let admin = server.lock();
    let (_, note) = printed(server.command("key revoke").arg(&admin.id).envs(admin.environment()));
    assert!(note.contains(NO_ADMIN));
}

#[test]
fn first_key_or_a_lost_one_is_made_in_the_directory_whatever_its_clock() -> Outcome {
    for clock in [None, Some("--test-clock")] {
        let parent = tempdir()?;
        let directory = parent.path().join("new");
        let lost = create_admin_in(&directory);
        let server = Server::start(serve_from(&directory).args(clock));
        assert!(server.post("ListTables", "{}").is("MissingAuthenticationTokenException"));
        assert!(complaint(ebbdb().args(["key", "list", "--data"]).arg(&directory)).contains("in use"));
        drop(server);

        let admin = create_admin_in(&directory);
        printed(ebbdb().args(["key", "revoke", &lost.id, "--data"]).arg(&directory));

        let server = Server::start(serve_from(&directory).args(clock));
        server.call_as(&admin, "ListAccessKeys", &json!({})).ok();
        assert!(server.call_as(&lost, "ListTables", &json!({})).is("UnrecognizedClientException"));
    }
    Ok(())
}

#[test]
fn command_that_fails_says_why() -> Outcome {
    let (server, empty) = (Server::new(), tempdir()?);
    let admin = server.lock();
    let reader = server.create_key(&admin, "READ", None);
    let hangs_up = TcpListener::bind("127.0.0.1:0")?;
    let elsewhere = format!("http://{}", hangs_up.local_addr()?);
    std::thread::spawn(move || drop(hangs_up.accept()));
    let list = || server.command("key list");

    for (command, reason) in [
        (&mut list(), "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
        (list().env("AWS_ACCESS_KEY_ID", &admin.id), "set both"),
        (list().envs(reader.environment()), "AccessDeniedException"),
        (list().args(["--endpoint-url", "localhost"]), "must be a URL"),
        (list().env("AWS_ENDPOINT_URL_DYNAMODB", &elsewhere), &format!("cannot reach {elsewhere}")),
        (list().arg("--data").arg(empty.path()), "holds no ebbdb data"),
        (server.command("key revoke EBBNONE").envs(admin.environment()), "no access key with that id"),
        (
            server.command("key create --role read --tables a/b").envs(admin.environment()),
            "not a table pattern",
        ),
    ] {
        let said = complaint(command);
        assert!(said.contains(reason), "{said}");
    }
    Ok(())
}

#[test]
fn loopback_is_never_reached_through_a_proxy() -> Outcome {
    let (server, not_a_proxy) = (Server::new(), Server::new());
    let proxy = format!("http://{}", not_a_proxy.address);

    let mut list = server.command("key list");
    let (listing, _) = printed(list.env("ALL_PROXY", proxy).env_remove("NO_PROXY").env_remove("no_proxy"));

    assert!(listing.contains("no keys"), "{listing}");
    Ok(())
}

#[tokio::test]
async fn secrets_and_items_never_reach_the_log() -> Outcome {
    const PRIVATE: &str = "private-contents";
    let directory = tempdir()?;
    let server = Server::start(serve_from(&directory).stderr(Stdio::piped()));
    let admin = server.lock();
    let writer = server.create_key(&admin, "WRITE", None);
    create_table(&server.client_with(&admin), TABLE).send().await?;
    let item = json!({ "pk": { "S": PRIVATE }, "sk": { "N": "1" } });
    let swapped = Key { id: writer.secret.clone(), secret: writer.id.clone() };

    for key in [&writer, &swapped, &Key { secret: admin.secret.clone(), ..writer.clone() }] {
        for request in [
            json!({ "TableName": TABLE, "Item": item }),
            json!({ "TableName": TABLE, "Item": item, "ConditionExpression": "attribute_not_exists(pk)" }),
            json!({ "TableName": TABLE, "Item": { "pk": { "N": PRIVATE } } }),
            json!(PRIVATE),
        ] {
            server.call_as(key, "PutItem", &request);
        }
    }
    server.send(&format!("{PRIVATE} {}\r\n", admin.secret), "");
    for id in [&writer.secret, &writer.id] {
        server.call_as(&admin, "RevokeAccessKey", &json!({ "AccessKeyId": id }));
    }

    let log = server.into_log();
    assert!(log.contains(&format!("{} is revoked", writer.id)), "{log}");
    assert!(![PRIVATE, &admin.secret, &writer.secret].iter().any(|private| log.contains(private)), "{log}");
    Ok(())
}
