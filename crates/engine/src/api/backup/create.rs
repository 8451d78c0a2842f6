//! CreateBackup and DeleteBackup.

use super::{
    AWAITED_BYTES, AboutBackup, BackupDetails, BackupOutput, check_room_for_transfer, describe::details,
    finished_backup,
};
use crate::{
    Database, Error, Result,
    api::{TableName, constraints::Constraints},
    backup::{Backup, Definition, Dump},
    layout::Id,
};

requests! {
    pub struct CreateBackup {
        pub table_name: TableName,
        pub backup_name: Option<String>,
    }
}

replies! {
    pub struct CreateBackupOutput {
        pub backup_details: BackupDetails,
    }
}

impl Database {
    pub async fn create_backup(&self, request: CreateBackup) -> Result<CreateBackupOutput> {
        Constraints::default()
            .table_name("tableName", &request.table_name)
            .required("backupName", &request.backup_name)
            .name("backupName", request.backup_name.as_deref())
            .finish()?;
        let (view, name) = (self.settled_view().await?, request.table_name.as_str());
        let table = view.catalog().managed_table(name).map_err(|error| match error {
            Error::InUse(reason) => Error::TableInUse(reason),
            _ => Error::TableNotFound(name.into()),
        })?;
        let dump = Dump::new(&view, &[table], Vec::new()).await?;
        let draft = Backup {
            id: Id::SYSTEM,
            name: request.backup_name.unwrap_or_default(),
            taken_at: dump.taken_at,
            source: Definition::of(table, view.catalog()),
            stored: view.tally(table).await?.stored,
            size_bytes: None,
        };
        drop(view);

        let database = self.clone();
        let (begun, copied) = self.begin_transfer(
            async move |txn| {
                check_room_for_transfer(&txn.catalog)?;
                let backup = Backup { id: txn.new_id(), ..draft.clone() };
                txn.save_backup(backup.clone());
                Ok(backup)
            },
            async move |backup| database.store_frames(backup, dump).await,
        );
        let backup = begun.await?;
        let backup = if backup.stored.bytes < AWAITED_BYTES { copied.await? } else { backup };
        Ok(CreateBackupOutput { backup_details: details(&self.shared.options.region, &backup) })
    }

    async fn store_frames(&self, backup: Backup, mut dump: Dump) -> Result<Backup> {
        let id = backup.id;
        let copy = async {
            let (mut position, mut bytes) = (0, 0);
            while let Some(frame) = dump.next().await? {
                bytes += frame.len() as u64;
                let put = self.committer.submit(async move |txn| {
                    txn.check_transfer(id).map(|()| txn.put_frame(id, position, &frame))
                });
                put.await?;
                position += 1;
            }
            Ok(Backup { size_bytes: Some(bytes), ..backup })
        };
        let copied: Result<Backup> =
            copy.await.inspect_err(|cause| tracing::error!("a backup failed: {cause}"));
        let ended = self.committer.submit(async move |txn| {
            txn.check_transfer(id)?;
            match &copied {
                Ok(backup) => txn.save_backup(backup.clone()),
                Err(_) => txn.drop_backup(id),
            }
            copied.clone()
        });
        ended.await
    }

    pub async fn delete_backup(&self, request: AboutBackup) -> Result<BackupOutput> {
        let deleted = self.write(async move |txn| {
            let backup = finished_backup(&txn.catalog, &request.backup_arn)?.clone();
            txn.drop_backup(backup.id);
            Ok(backup)
        });
        let mut output = self.describe(&*deleted.await?);
        output.backup_description.backup_details.backup_status = "DELETED";
        Ok(output)
    }
}
