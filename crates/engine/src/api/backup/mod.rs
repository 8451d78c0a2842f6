//! DynamoDB's on-demand backups, which are kept in the database's own store.

mod create;
mod describe;
mod restore;

use std::sync::Arc;

pub use create::*;
pub use describe::*;
use ebbdb_model::refuse;
pub use restore::*;
use tokio::sync::oneshot;

use super::constraints::{Constraints, table_arn, table_in_arn};
use crate::{Database, Error, Result, background::detach, backup::Backup, catalog::Catalog, write::Txn};

/// A call returns when the work is done if it has less than this to copy, and otherwise at once.
const AWAITED_BYTES: u64 = 16 << 20;
/// Backups and restores that are under way together.
const MAX_TRANSFERS: usize = 8;

fn backup_arn(region: &str, backup: &Backup) -> String {
    format!("{}/backup/{}", table_arn(region, &backup.source.table.name), label(backup))
}

fn label(backup: &Backup) -> String {
    format!("{:014}-{:08x}", backup.taken_at.millis(), backup.id.0)
}

/// The name of the table that a backup's ARN is of, and the backup's label.
pub(super) fn table_and_backup(arn: &str) -> Result<(&str, &str)> {
    let Some(parts) = table_in_arn(arn).and_then(|rest| rest.split_once("/backup/")) else {
        refuse!("Invalid Backup ARN: {arn}");
    };
    Ok(parts)
}

fn backup_named<'a>(catalog: &'a Catalog, arn: &Option<String>) -> Result<&'a Arc<Backup>> {
    Constraints::default().required_text("backupArn", arn, 37..=1024).finish()?;
    let arn = arn.as_deref().unwrap_or_default();
    let (table, wanted) = table_and_backup(arn)?;
    let found =
        catalog.backups.values().find(|backup| backup.source.table.name == table && label(backup) == wanted);
    found.ok_or_else(|| Error::BackupNotFound(arn.into()))
}

/// As [`backup_named`], for an operation that needs all of it.
fn finished_backup<'a>(catalog: &'a Catalog, arn: &Option<String>) -> Result<&'a Arc<Backup>> {
    let backup = backup_named(catalog, arn)?;
    backup.size_bytes.map(|_| backup).ok_or_else(|| Error::BackupInUse(arn.clone().unwrap_or_default()))
}

fn check_room_for_transfer(catalog: &Catalog) -> Result<()> {
    if catalog.transfers().len() >= MAX_TRANSFERS {
        return Err(Error::LimitExceeded(format!(
            "At most {MAX_TRANSFERS} backups and restores can be under way"
        )));
    }
    Ok(())
}

impl Database {
    /// Commits `begin`, and then runs `transfer` to its end even if the caller goes away. Returns
    /// the outcomes of both.
    fn begin_transfer<T, U, B, F>(
        &self,
        begin: B,
        transfer: F,
    ) -> (impl Future<Output = Result<T>> + use<T, U, B, F>, impl Future<Output = Result<U>> + use<T, U, B, F>)
    where
        T: Clone + Send + 'static,
        U: Send + 'static,
        B: AsyncFn(&mut Txn) -> Result<T> + Send + 'static,
        F: AsyncFnOnce(T) -> Result<U> + Send + 'static,
    {
        let (database, (report, begun)) = (self.clone(), oneshot::channel());
        let ended = detach(async move || {
            let outcome = database.write(begin).await;
            drop((database, report.send(outcome.clone())));
            transfer(outcome?).await
        });
        (async { begun.await.unwrap_or(Err(Error::Closed)) }, ended)
    }
}
