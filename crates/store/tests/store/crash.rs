//! A process that commits and erases is killed at random moments.

use std::{
    env,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use ebbdb_store::{Space, Store};
use futures::executor::block_on;
use tempfile::TempDir;

use crate::{
    erasure::assert_erases_down_to,
    support::{Model, churn, contents, on_disk, open, start_erasing},
};

const ACKNOWLEDGED: &str = "acknowledged";

#[test]
#[ignore = "it is the process that the test below kills"]
fn victim() {
    let (Ok(directory), Ok(seed)) = (env::var("VICTIM_DIRECTORY"), env::var("VICTIM_SEED")) else { return };
    let (mut store, mut random) = (open(directory).unwrap(), fastrand::Rng::with_seed(seed.parse().unwrap()));
    for round in 0..2000 {
        if round % 25 == 0 {
            start_erasing(&store, &Space::ALL);
        }
        block_on(store.commit(churn(&mut random, &mut Model::new()))).unwrap();
        println!("{ACKNOWLEDGED}");
    }
}

/// Returns how many commits the victim acknowledged.
fn kill_after(commits: usize, directory: &TempDir, seed: u64) -> usize {
    let mut victim = Command::new(env::current_exe().unwrap())
        .args(["--ignored", "--exact", "--nocapture", "crash::victim"])
        .env("VICTIM_DIRECTORY", directory.path())
        .env("VICTIM_SEED", seed.to_string())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(victim.stdout.take().unwrap()).lines();
    let mut acknowledged = lines.filter(|line| line.as_ref().unwrap().ends_with(ACKNOWLEDGED));
    assert_eq!(acknowledged.by_ref().take(commits).count(), commits, "seed {seed}: the victim failed");
    victim.kill().unwrap();
    victim.wait().unwrap();
    commits + acknowledged.count()
}

#[test]
fn a_kill_loses_and_revives_nothing_and_the_next_erasure_is_complete() {
    let rounds = env::var("KILL_ROUNDS").map_or(12, |rounds| rounds.parse().unwrap());
    let (directory, mut model) = (TempDir::new().unwrap(), Model::new());
    for seed in 0..rounds {
        let acknowledged = kill_after(fastrand::Rng::with_seed(seed).usize(1..120), &directory, seed);
        let mut random = fastrand::Rng::with_seed(seed);
        (0..acknowledged).for_each(|_| drop(churn(&mut random, &mut model)));

        let mut store = on_disk(&directory);
        let found = contents(&mut store).unwrap();
        if found != model {
            // The commit that was under way.
            churn(&mut random, &mut model);
        }
        assert!(found == model, "seed {seed}");
        if seed % 2 == 1 {
            assert_erases_down_to(&model, &mut store, &directory, &format!("seed {seed}"));
        }
    }
}
