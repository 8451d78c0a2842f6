//! TLS, and serving beyond loopback.

use std::{fs, io::Write, net::TcpListener, process::Command};

use tempfile::{TempDir, tempdir};

use crate::support::*;

/// Two self-signed certificates for 127.0.0.1: `ours.crt` with `ours.key`, and `other` likewise.
fn certificates() -> Outcome<TempDir> {
    let directory = tempdir()?;
    for name in ["ours", "other"] {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        fs::write(directory.path().join(format!("{name}.crt")), made.cert.pem())?;
        fs::write(directory.path().join(format!("{name}.key")), made.signing_key.serialize_pem())?;
    }
    Ok(directory)
}

fn serve_tls(files: &TempDir, certificate: &str, key: &str) -> Command {
    let mut command = serve_on_test_clock();
    command.current_dir(files).args(["--tls-cert", certificate, "--tls-key", key]);
    command
}

#[test]
fn tls_serves_signed_requests_to_a_client_that_trusts_its_certificate() -> Outcome {
    let files = certificates()?;
    let server = Server::start(&mut serve_tls(&files, "ours.crt", "ours.key"));
    let trusting = |bundle: &str, arguments| {
        let mut command = server.command(arguments);
        command.arg(format!("--endpoint-url=https://{}", server.address));
        command.env("AWS_CA_BUNDLE", files.path().join(bundle));
        command
    };

    let admin = Key::of(&printed(&mut trusting("ours.crt", "key create --role admin --json")).0.parse()?);

    assert!(printed(trusting("ours.crt", "key list").envs(admin.environment())).0.contains(&admin.id));
    assert!(complaint(&mut trusting("other.crt", "key list")).contains("invalid peer certificate"));
    assert!(complaint(&mut trusting("ours.key", "key list")).contains("holds no certificate"));
    assert!(complaint(&mut server.command("key list")).contains("cannot reach"));
    Ok(())
}

#[test]
fn unfinished_handshake_is_cut_off() -> Outcome {
    let files = certificates()?;
    let server = Server::start(serve_tls(&files, "ours.crt", "ours.key").arg("--request-timeout=100ms"));
    let mut socket = server.connect();

    socket.write_all(&[22, 3])?;

    assert!(is_closed_by_the_server(socket));
    Ok(())
}

#[test]
fn bad_tls_files_are_refused_by_name() -> Outcome {
    let files = certificates()?;
    for (certificate, key, reason) in [
        ("missing.crt", "ours.key", "cannot read missing.crt"),
        ("ours.key", "ours.key", "ours.key holds no certificate"),
        ("ours.crt", "ours.crt", "ours.crt holds no unencrypted private key"),
        ("ours.crt", "other.key", "not that of the first certificate"),
    ] {
        let said = complaint(&mut serve_tls(&files, certificate, key));
        assert!(said.contains(reason), "{said}");
    }
    assert!(complaint(serve_on_test_clock().args(["--tls-cert", "ours.crt"])).contains("--tls-key"));
    Ok(())
}

/// Elsewhere, a port held on loopback can still be bound on every address.
#[cfg(target_os = "linux")]
#[test]
fn address_beyond_loopback_takes_a_key_or_the_flag_and_warns_of_what_is_at_risk() -> Outcome {
    // We hold the port, so a server that passes the check gets as far as binding and no further.
    let (holder, files, keyed) = (TcpListener::bind("127.0.0.1:0")?, certificates()?, tempdir()?);
    let everywhere = format!("--listen=0.0.0.0:{}", holder.local_addr()?.port());
    create_admin_in(&keyed);
    let data = format!("--data={}", keyed.path().display());
    let said_with = |flags: &[&str]| {
        let said = complaint(bare_serve().current_dir(&files).arg(&everywhere).args(flags));
        assert!(said.contains("Address already in use"), "{said}");
        said
    };

    assert!(said_with(&["--in-memory", "--allow-unauthenticated-network"]).contains("there are no keys"));
    assert!(said_with(&[&data]).contains("without TLS"));
    assert!(!said_with(&[&data, "--tls-cert=ours.crt", "--tls-key=ours.key"]).contains("without TLS"));
    Ok(())
}

#[test]
fn unauthenticated_network_answers_to_any_name_but_to_no_web_page() {
    let server = Server::start(serve_on_test_clock().arg("--allow-unauthenticated-network"));
    let with =
        |headers| server.send_sized(&(head("ListTables") + "Host: db.example:8000\r\n" + headers), "{}");

    with("").ok();
    for origin in
        ["Origin: http://db.example:8000\r\n", "Origin: https://other.example\r\n", "Origin: null\r\n"]
    {
        with(origin).assert_refused(403, "AccessDeniedException", "Origin");
    }
}
