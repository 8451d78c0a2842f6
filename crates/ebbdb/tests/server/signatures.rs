//! Who gets in, once there is a key.

use std::{
    io::{Read, Write},
    time::Duration,
};

use aws_sigv4::http_request::SignableBody;
use serde_json::json;

use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);

fn locked() -> (Server, Key) {
    let server = Server::new();
    let admin = server.lock();
    (server, admin)
}

fn listing(key: &Key) -> Draft<'_> {
    Draft::new(key, "ListTables", "{}")
}

#[track_caller]
fn assert_mismatch(reply: &Reply) {
    reply.assert_refused(400, "InvalidSignatureException", "does not match the signature you provided");
}

#[tokio::test]
async fn sdk_works_with_a_key_and_not_without() -> Outcome {
    let (server, admin) = locked();
    let client = server.client_with(&admin);

    create_table(&client, TABLE).send().await?;
    let large = row(1, item! { "text": "x".repeat(300_000).as_str() });
    client.put_item().table_name(TABLE).set_item(Some(large.clone())).send().await?;
    let found = client.get_item().table_name(TABLE).set_key(Some(key(1))).send().await?;
    let streams = server.streams_with(&admin).list_streams().send().await?;

    assert_eq!((found.item, streams.streams), (Some(large), Some(vec![])));
    assert_eq!(exception(server.client().list_tables().send().await), "UnrecognizedClientException");
    Ok(())
}

#[test]
fn unsigned_request_is_refused_but_the_health_check_stays_open() {
    let (server, _) = locked();

    server.post("ListTables", "{}").assert_refused(400, "MissingAuthenticationTokenException", "missing");
    assert_eq!(server.send("GET /healthz HTTP/1.1\r\nHost: ebbdb.example\r\n", "").body, "healthy\n");
}

#[test]
fn any_region_path_and_further_headers_may_be_signed() {
    let (server, admin) = locked();
    let mut more_headers = listing(&admin);
    more_headers.headers.extend([("x-note", "two   words".into()), ("x-note", "again".into())]);

    for draft in [
        Draft { region: "local", ..listing(&admin) },
        Draft { path: "/a%20prefix/?b=2&a-b=%2F&a", ..listing(&admin) },
        more_headers,
    ] {
        assert_eq!(server.send_sized(&draft.signed(), "{}").ok()["TableNames"], json!([]));
    }
}

#[test]
fn wrong_secret_is_refused_even_after_the_right_one_on_the_same_connection() -> Outcome {
    let (server, admin) = locked();
    let reader = server.create_key(&admin, "READ", None);
    // The reader's secret under the admin's id would pass, were the last signing key simply kept.
    let posing = Key { id: admin.id.clone(), secret: reader.secret.clone() };

    let mut socket = server.connect();
    for (key, ending) in [(&reader, "keep-alive"), (&posing, "keep-alive"), (&admin, "close")] {
        write!(socket, "{}Connection: {ending}\r\nContent-Length: 2\r\n\r\n{{}}", listing(key).signed())?;
    }

    let replies = std::io::read_to_string(socket)?;
    let statuses: Vec<_> = replies.split("HTTP/1.1 ").skip(1).map(|reply| &reply[..3]).collect();
    assert_eq!(statuses, ["200", "400", "200"]);
    assert!(replies.contains("InvalidSignatureException"));
    Ok(())
}

#[test]
fn altered_request_is_refused() {
    let (server, admin) = locked();
    let head = listing(&admin).signed();
    server.send_sized(&head, "{}").ok();

    assert_mismatch(&server.send_sized(&head, r#"{"Limit": 1}"#));
    for altered in [
        head.replace("ListTables", "ListAccessKeys"),
        head.replace(
            "x-amz-target: ",
            &format!("x-amz-target: {}\r\nx-amz-target: ", target("ListAccessKeys")),
        ),
        head.replace("ebbdb.example", "other.example"),
        head.replace("us-east-1", "eu-west-1"),
        head.replace("POST / ", "POST /other "),
        head.replace("Signature=", "Signature=00"),
    ] {
        assert_mismatch(&server.send_sized(&altered, "{}"));
    }
}

#[test]
fn signature_that_leaves_out_the_body_is_refused() {
    let (server, admin) = locked();
    let mut draft = Draft { body: SignableBody::UnsignedPayload, ..listing(&admin) };
    draft.headers.push(("x-amz-content-sha256", "UNSIGNED-PAYLOAD".into()));

    assert_mismatch(&server.send_sized(&draft.signed(), "{}"));
}

#[test]
fn signature_holds_for_fifteen_minutes_of_real_time() {
    let (server, admin) = locked();
    let now = listing(&admin).time;
    let signed_at = |time| server.send_sized(&Draft { time, ..listing(&admin) }.signed(), "{}");

    signed_at(now - 10 * MINUTE).ok();
    signed_at(now + 10 * MINUTE).ok();
    signed_at(now + 20 * MINUTE).assert_refused(
        400,
        "InvalidSignatureException",
        "Signature not yet current",
    );
    let expired = signed_at(now - 20 * MINUTE);
    expired.assert_refused(400, "InvalidSignatureException", "Signature expired");
    assert!(expired.headers.contains_key("date"), "SDKs correct their clocks by it");
}

#[test]
fn malformed_authorization_is_refused_with_what_it_lacks() {
    let (server, admin) = locked();
    let head = listing(&admin).signed();

    for (right, wrong, reason) in [
        ("AWS4-HMAC-SHA256", "Basic", "algorithm"),
        ("Credential=", "Other=", "'Credential'"),
        ("Signature=", "Other=", "'Signature'"),
        ("/aws4_request", "", "keyid/date/region/service"),
        ("x-amz-date: ", "date: ", "'X-Amz-Date'"),
        ("x-amz-date: 2", "x-amz-date: x", "basic format"),
        ("=host;", "=", "'host' must be"),
        (";x-amz-date", "", "'x-amz-date' must be"),
        (";x-amz-target", "", "'x-amz-target' must be"),
        ("=host;", "=host;host;", "without repeats"),
    ] {
        let reply = server.send_sized(&head.replace(right, wrong), "{}");
        reply.assert_refused(400, "IncompleteSignatureException", reason);
    }
    for (wrong, reason) in [
        (Draft { service: "s3", ..listing(&admin) }.signed(), "correct service"),
        (head.replace(&format!("{}/2", admin.id), &format!("{}/1", admin.id)), "Date in Credential"),
    ] {
        server.send_sized(&wrong, "{}").assert_refused(400, "InvalidSignatureException", reason);
    }
}

#[test]
fn unknown_key_is_refused_without_waiting_for_its_body() {
    let (server, _) = locked();
    let head = listing(&Key::made_up()).signed() + "Content-Length: 1000000\r\n";

    server.send(&head, "").assert_refused(400, "UnrecognizedClientException", "security token");
}

#[test]
fn revoked_key_is_refused_and_revoking_the_last_one_opens_nothing() {
    let (server, admin) = locked();

    server.call_as(&admin, "RevokeAccessKey", &json!({ "AccessKeyId": admin.id })).ok();

    assert!(server.call_as(&admin, "ListTables", &json!({})).is("UnrecognizedClientException"));
    assert!(server.post("ListTables", "{}").is("MissingAuthenticationTokenException"));
}

/// The reply to a request whose head was accepted before `meanwhile`, and whose body came after it.
fn reply_with_late_body(server: &Server, head: &str, meanwhile: impl FnOnce()) -> Outcome<Reply> {
    let mut socket = server.connect();
    write!(socket, "{head}Expect: 100-continue\r\nConnection: close\r\nContent-Length: 2\r\n\r\n")?;
    socket.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])?;
    meanwhile();
    socket.write_all(b"{}")?;
    Ok(Reply::last_on(socket))
}

#[test]
fn holding_back_a_body_outlasts_neither_the_first_key_nor_a_revocation() -> Outcome {
    let (server, mut admin) = (Server::new(), Key::made_up());

    let unsigned = reply_with_late_body(&server, &head("ListTables"), || admin = server.lock())?;
    let revoked = reply_with_late_body(&server, &listing(&admin).signed(), || {
        server.call_as(&admin, "RevokeAccessKey", &json!({ "AccessKeyId": admin.id })).ok();
    })?;

    assert!(unsigned.is("MissingAuthenticationTokenException"), "{unsigned:?}");
    assert!(revoked.is("UnrecognizedClientException"), "{revoked:?}");
    Ok(())
}
