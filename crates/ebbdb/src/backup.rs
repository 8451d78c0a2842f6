//! `ebbdb backup` and `ebbdb restore`.

use std::{
    fs::File,
    io::{self, BufReader, IsTerminal, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use ebbdb_engine::{BackupContents, Database};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::{
    client::Endpoint,
    output::{Output, count, counted, list, text, titled},
    store,
};

#[derive(clap::Args)]
pub struct Backup {
    /// Where to write it, or - for standard output
    file: PathBuf,

    /// Replace the file if it exists
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    endpoint: Endpoint,

    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
pub struct Restore {
    /// What `ebbdb backup` wrote, or - for standard input
    file: PathBuf,

    /// The directory to make. It must be empty or not exist
    #[arg(long, value_name = "DIR", required_unless_present = "store")]
    data: Option<PathBuf>,

    /// Or the MongoDB database of a new cluster, which no node may have been started on
    #[arg(long, value_name = "URL", conflicts_with = "data")]
    store: Option<String>,

    #[command(flatten)]
    output: Output,
}

/// Writes what is read through it, so that a backup is verified as it is saved.
struct Saving<R, W>(R, W);

impl<R: Read, W: Write> Read for Saving<R, W> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(buffer)?;
        let saved = self.1.write_all(&buffer[..read]);
        saved.map(|()| read).map_err(|cause| io::Error::other(format!("it cannot be saved: {cause}")))
    }
}

fn summary(contents: &BackupContents) -> String {
    let items = counted(contents.tables.iter().map(|table| table.items).sum(), "item");
    format!(
        "{} with {items}, as of {}",
        counted(contents.tables.len() as u64, "table"),
        contents.taken_at_millis
    )
}

impl Backup {
    pub fn run(&self) -> Result<()> {
        let (file, client) = (&self.file, self.endpoint.client()?);
        let download = |to: &mut dyn Write| {
            let received = Saving(client.stream("DownloadBackup", &json!({}))?, to);
            anyhow::Ok(BackupContents::verify(BufReader::with_capacity(1 << 18, received))?)
        };
        if file == Path::new("-") {
            ensure!(!io::stdout().is_terminal(), "a backup is not text: name a file, or redirect the output");
            let contents = download(&mut io::stdout().lock())?;
            io::stdout().flush()?;
            eprintln!("Backed up {}.", summary(&contents));
            return Ok(());
        }
        ensure!(
            self.force || !file.exists(),
            "{} exists: choose another name, or pass --force",
            file.display()
        );
        let folder = file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let cannot_write = || format!("cannot write {}", file.display());
        // Private to its owner, and deleted unless it is completed.
        let mut draft = NamedTempFile::new_in(folder).with_context(cannot_write)?;
        let contents = download(&mut draft)?;
        draft.as_file().sync_all().with_context(cannot_write)?;
        let named = if self.force { draft.persist(file) } else { draft.persist_noclobber(file) };
        named.with_context(cannot_write)?;
        if cfg!(unix) {
            File::open(folder)?.sync_all()?;
        }
        self.output
            .print(&json!(contents), || format!("Backed up {}, to {}.", summary(&contents), file.display()))
    }
}

impl Restore {
    pub fn run(&self) -> Result<()> {
        let input: Box<dyn Read + Send> = if self.file == Path::new("-") {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(&self.file).with_context(|| format!("cannot read {}", self.file.display()))?)
        };
        let input = BufReader::new(input);
        let (contents, place) = match (&self.data, &self.store) {
            (Some(data), _) => (Database::restore(data, input)?, format!("--data {}", data.display())),
            (None, url) => {
                let store = store::connect(url.as_deref().unwrap_or_default())?;
                (Database::restore_on(store, input)?, "--store URL".into())
            }
        };
        let reply = json!(contents);
        self.output.print(&reply, || {
            let rows = list(&reply["Tables"]).iter().map(|table| [text(&table["TableName"]), count(&table["Items"]), count(&table["ItemsOverdue"])]);
            let keys = match contents.access_keys {
                0 => String::new(),
                keys => format!("It has {}, including any that was revoked after the backup.\n", counted(keys as u64, "access key")),
            };
            format!(
                "Restored {}.\n\n{}\n{keys}Expiry is held: nothing is hidden or removed until you resume it.\n  \
                 ebbdb serve {place}{}\n  ebbdb expiry resume",
                summary(&contents),
                titled(["TABLE", "ITEMS", "WOULD EXPIRE"], rows),
                if contents.test_clock { " --test-clock" } else { "" },
            )
        })
    }
}
