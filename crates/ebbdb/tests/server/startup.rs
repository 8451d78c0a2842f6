//! Flags, their environment twins, and the reasons that a server gives for not starting.

use std::{fs, net::TcpListener, process::Command};

use tempfile::tempdir;

use crate::support::*;

#[track_caller]
fn assert_one_line_refusal(command: &mut Command, reason: &str) {
    let said = complaint(command);
    assert!(said.starts_with("ebbdb: ") && said.lines().count() == 1 && said.contains(reason), "{said}");
}

#[test]
fn port_in_use_is_refused_before_any_data_is_made() -> Outcome {
    let (holder, directory) = (TcpListener::bind("127.0.0.1:0")?, tempdir()?);
    let address = holder.local_addr()?.to_string();

    assert_one_line_refusal(bare_serve().args(["--listen", &address]).current_dir(&directory), &address);

    assert_eq!(directory.path().read_dir()?.count(), 0);
    Ok(())
}

#[test]
fn address_beyond_loopback_is_refused_before_binding() -> Outcome {
    // We hold the port, so a server that tried to bind it would give another reason.
    let holder = TcpListener::bind("127.0.0.1:0")?;
    let everywhere = format!("0.0.0.0:{}", holder.local_addr()?.port());

    assert_one_line_refusal(bare_serve().args(["--in-memory", "--listen", &everywhere]), "only loopback");
    Ok(())
}

#[tokio::test]
async fn directory_held_by_another_server_is_refused_and_its_holder_carries_on() -> Outcome {
    let directory = tempdir()?;
    let table = Table::create_on(Server::start(&mut serve_from(&directory))).await?;

    assert_one_line_refusal(&mut serve_from(&directory), "in use");

    table.put(key(1)).send().await?;
    assert_eq!(table.items().await?, [key(1)]);
    Ok(())
}

#[test]
fn directory_of_an_unknown_format_or_of_another_program_is_refused_untouched() -> Outcome {
    for (file, content, reason) in [
        ("FORMAT", "999\n", "999"),
        ("FORMAT", "not\na version\n", "format"),
        ("notes.txt", "mine", "not empty"),
    ] {
        let directory = tempdir()?;
        fs::write(directory.path().join(file), content)?;

        assert_one_line_refusal(&mut serve_from(&directory), reason);

        assert_eq!(directory.path().read_dir()?.count(), 1);
        assert_eq!(fs::read_to_string(directory.path().join(file))?, content);
    }
    Ok(())
}

#[test]
fn file_in_place_of_the_directory_is_refused() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    assert_one_line_refusal(&mut serve_from(&file), &file.path().display().to_string());
    Ok(())
}

#[test]
fn directory_keeps_to_the_kind_of_clock_that_it_was_made_on() -> Outcome {
    let (real, test) = (tempdir()?, tempdir()?);
    drop(Server::start(&mut serve_from(&real)));
    drop(Server::start(serve_from(&test).arg("--test-clock")));

    assert_one_line_refusal(serve_from(&real).arg("--test-clock"), "made on the real clock");
    assert_one_line_refusal(&mut serve_from(&test), "made on the test clock");
    Ok(())
}

#[test]
fn in_memory_cannot_go_with_a_data_directory() -> Outcome {
    let directory = tempdir()?;
    assert_one_line_refusal(serve_from(&directory).arg("--in-memory"), "--data");
    Ok(())
}

#[test]
fn bad_flag_value_is_refused_with_its_reason() {
    for (flag, reason) in [
        ("--test-clock=1461925380000", "milliseconds"),
        ("--test-clock=18446744073709551615", "year 9999"),
        (r#"--default-expiry-policy={"MaxAge": 5}"#, "MaxAge"),
        (r#"--default-expiry-policy={"ExpiredReads": "SHOW", "Removal": "ON_ACCESS"}"#, "ON_ACCESS"),
        ("--memory=1MiB", "32MiB"),
    ] {
        let said = complaint(serve().args(["--in-memory", flag]));
        // The reason follows the flag, which is quoted and would match by itself.
        assert!(said.rsplit("': ").next().unwrap().contains(reason), "{said}");
    }
}

#[tokio::test]
async fn default_expiry_policy_governs_new_tables() -> Outcome {
    let flag = r#"--default-expiry-policy={"MaxAgeSeconds": 60}"#;
    let table = Table::create_on(Server::start(serve_on_test_clock().arg(flag))).await?;
    table.put(key(1)).send().await?;

    table.server.advance_millis(60_000);
    assert_eq!(table.items().await?, [key(1)]);

    table.server.advance_millis(1);
    assert_eq!(table.items().await?, []);
    Ok(())
}

#[tokio::test]
async fn environment_variables_stand_in_for_flags() -> Outcome {
    let directory = tempdir()?;
    let mut command = bare_serve();
    command.env("EBBDB_DATA", directory.path()).envs([
        ("EBBDB_LISTEN", "127.0.0.1:0"),
        ("EBBDB_IN_MEMORY", "false"),
        ("EBBDB_TEST_CLOCK", "1000"),
        ("EBBDB_REGION", "eu-west-1"),
        ("EBBDB_DEFAULT_EXPIRY_POLICY", r#"{"MaxAgeSeconds": 60}"#),
    ]);

    let table = Table::create_on(Server::start(&mut command)).await?;

    assert_ne!(table.server.address.port(), 8000);
    assert!(directory.path().join("FORMAT").exists());
    assert_eq!(table.server.advance_millis(0), 1_000_000);
    assert!(table.describe().await?.table_arn.unwrap().contains(":eu-west-1:"));
    assert_eq!(table.describe_expiry()["ExpiryPolicy"]["MaxAgeSeconds"], 60);
    Ok(())
}

#[test]
fn flag_overrides_its_environment_twin() {
    let server = Server::start(serve_on_test_clock().env("EBBDB_TEST_CLOCK", "1000"));
    assert_eq!(server.advance_millis(0), START * 1000);
}

#[test]
fn every_flag_has_an_environment_twin() -> Outcome {
    let help = String::from_utf8(bare_serve().arg("--help").output()?.stdout)?;
    let lines = help.lines().filter_map(|line| line.trim_start().strip_prefix("--"));
    let flags: Vec<_> = lines.filter_map(|line| line.split([' ', '[']).next()).collect();

    assert!(flags.contains(&"listen"), "{help}");
    for flag in flags {
        let twin = format!("[env: EBBDB_{}", flag.to_uppercase().replace('-', "_"));
        assert!(["=", "]"].iter().any(|end| help.contains(&format!("{twin}{end}"))), "--{flag} has no twin");
    }
    Ok(())
}

#[test]
fn store_that_cannot_be_used_is_explained_without_its_password() {
    let refusal = |url: &str| complaint(serve().args(["--store", url]));
    assert!(refusal("./data").contains("use --data"));

    let said = refusal("mongodb://ann:hunter2@127.0.0.1:1");
    let cause = if cfg!(feature = "mongodb") { "must name a database" } else { "--features mongodb" };
    assert!(said.contains(cause) && !said.contains("hunter2"), "{said}");
}
