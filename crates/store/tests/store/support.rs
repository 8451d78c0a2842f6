use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use ebbdb_store::{Batch, DiskStore, Error, Result, Snapshot, Space, Store};
use futures::{TryStreamExt, executor::block_on};
use tempfile::TempDir;

pub const FORMAT: u32 = 7;
/// So little that buffers are flushed, runs folded in pieces and cached values evicted all the time.
pub const TINY_MEMORY: u64 = 1 << 20;
/// After this long, something that should happen never will.
pub const NEVER: Duration = Duration::from_secs(120);

pub type Model = BTreeMap<(Space, Vec<u8>), Vec<u8>>;

pub fn open(directory: impl AsRef<Path>) -> Result<DiskStore> {
    DiskStore::open(directory.as_ref(), FORMAT, TINY_MEMORY)
}

pub fn on_disk(directory: &TempDir) -> DiskStore {
    open(directory).unwrap()
}

pub fn commit(store: &mut dyn Store, batch: Batch) -> Arc<dyn Snapshot> {
    block_on(store.commit(batch)).unwrap();
    block_on(store.snapshot()).unwrap()
}

pub fn get(snapshot: &dyn Snapshot, space: Space, key: &[u8]) -> Option<Vec<u8>> {
    block_on(snapshot.get(space, key)).unwrap().map(|value| value.to_vec())
}

pub fn contents(store: &mut dyn Store) -> Result<Model> {
    let (snapshot, mut model) = (block_on(store.snapshot())?, Model::new());
    for space in Space::ALL {
        let entries: Vec<_> = block_on(snapshot.scan(space, &[], &[0xff; 5], true).try_collect())?;
        model.extend(entries.iter().map(|(key, value)| ((space, key.to_vec()), value.to_vec())));
    }
    Ok(model)
}

/// Puts and deletions over a few thousand keys, which are also made to `model`. Each value is new,
/// and every key and value holds something for [`markers`] to find.
pub fn churn(random: &mut fastrand::Rng, model: &mut Model) -> Batch {
    let mut batch = Batch::default();
    for _ in 0..random.usize(1..60) {
        let space = random.choice([Space::Meta, Space::Data, Space::Data, Space::Queue, Space::Log]).unwrap();
        // A table stores only the end of a key whose start is like the one before.
        let number = random.u64(..1500);
        let key = format!("{number:04}{}", marker(number * 4 + space as u64)).into_bytes();
        if random.u8(..3) == 0 {
            batch.delete(space, &key[..]);
            model.remove(&(space, key));
        } else {
            let value = (marker(random.u64(..)) + &".".repeat(random.usize(..600))).into_bytes();
            batch.put(space, &key[..], &value[..]);
            model.insert((space, key), value);
        }
    }
    batch
}

pub fn churn_in(store: &mut dyn Store, commits: usize, random: &mut fastrand::Rng, model: &mut Model) {
    (0..commits).for_each(|_| drop(commit(store, churn(random, model))));
}

fn marker(number: u64) -> String {
    format!("<{number:016x}>")
}

pub fn markers(bytes: &[u8]) -> impl Iterator<Item = String> {
    let text = String::from_utf8_lossy(bytes);
    let found = text
        .split('<')
        .filter_map(|rest| rest.get(..17)?.strip_suffix('>'))
        .filter(|it| u64::from_str_radix(it, 16).is_ok())
        .map(String::from);
    found.collect::<Vec<_>>().into_iter()
}

pub fn start_erasing(store: &dyn Store, spaces: &[Space]) -> mpsc::Receiver<Result<()>> {
    let (done, outcome) = mpsc::channel();
    store.files().unwrap().erase(spaces, Box::new(move |result| drop(done.send(result))));
    outcome
}

pub fn erase(store: &dyn Store) -> Result<()> {
    start_erasing(store, &Space::ALL).recv_timeout(NEVER).unwrap()
}

/// Every file below `path`, in order.
pub fn files_in(path: impl AsRef<Path>) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(&path) else { return vec![path.as_ref().into()] };
    let mut files: Vec<_> = entries.flat_map(|entry| files_in(entry.unwrap().path())).collect();
    files.sort();
    files
}

pub fn files_of_kind(directory: &TempDir, extension: &str) -> Vec<PathBuf> {
    files_in(directory)
        .into_iter()
        .filter(|file| file.extension().is_some_and(|it| it == extension))
        .collect()
}

/// Every file with its contents. One that the store deletes meanwhile is left out.
pub fn read_all(directory: &TempDir) -> BTreeMap<PathBuf, Vec<u8>> {
    files_in(directory).into_iter().filter_map(|file| Some((file.clone(), fs::read(file).ok()?))).collect()
}

pub fn copy_of(directory: &TempDir) -> TempDir {
    let copy = TempDir::new().unwrap();
    for (file, contents) in read_all(directory) {
        let file = copy.path().join(file.strip_prefix(directory).unwrap());
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        // The zeros at the end of a journal stay a hole.
        fs::write(&file, &contents[..written(&contents)]).unwrap();
        fs::File::options().write(true).open(file).unwrap().set_len(contents.len() as u64).unwrap();
    }
    copy
}

/// Where the zeros at the end begin.
pub fn written(mut bytes: &[u8]) -> usize {
    while let Some(rest) = bytes.strip_suffix(&[0; 4096]) {
        bytes = rest;
    }
    bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)
}

pub fn edit(file: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut contents = fs::read(file).unwrap();
    change(&mut contents);
    fs::write(file, contents).unwrap();
}

#[track_caller]
pub fn assert_refused_untouched(directory: &TempDir, culprit: &Path, context: &str) {
    let before = read_all(directory);
    let Err(refusal) = open(directory) else { panic!("{context}: it opened") };
    assert!(matches!(refusal, Error::Damaged { .. }), "{context}: {refusal}");
    assert!(refusal.to_string().contains(culprit.to_str().unwrap()), "{context}: {refusal}");
    assert!(before == read_all(directory), "{context}: files were changed");
}

/// For the store's own threads, which run on real time.
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let came_true = (0..NEVER.as_millis() / 10).any(|_| {
        thread::sleep(Duration::from_millis(10));
        condition()
    });
    assert!(came_true, "it never happened");
}
