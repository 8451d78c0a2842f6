//! MongoDB's counterpart of a table: a collection with a TTL index.

use std::net::SocketAddr;
use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use mongodb::bson::{DateTime, Document, doc};
use mongodb::options::IndexOptions;
use mongodb::{Client, Collection, IndexModel};

use super::store::Store;
use crate::clock::Deadline;
use crate::table::ITEM_BYTES;

const INSERT_DOCUMENTS: u64 = 1_000;
/// The BSON size of a document whose payload is empty.
const OVERHEAD_BYTES: usize = 59;

pub struct Mongodb(Collection<Document>);

impl Mongodb {
    pub async fn create(address: SocketAddr) -> Result<Self> {
        let client = Client::with_uri_str(format!("mongodb://{address}/?directConnection=true")).await?;
        let collection = client.database("bench").collection("burst");
        let ttl = IndexOptions::builder().expire_after(Duration::ZERO).build();
        collection.create_index(IndexModel::builder().keys(doc! {"expires": 1}).options(ttl).build()).await?;
        Ok(Self(collection))
    }
}

impl Store for Mongodb {
    async fn write(&mut self, items: Range<u64>, deadline: Deadline) -> Result<()> {
        let expires = DateTime::from_millis(deadline.resolve().0.try_into()?);
        let mut rng = fastrand::Rng::with_seed(items.start);
        for first in items.clone().step_by(INSERT_DOCUMENTS as usize) {
            let documents = (first..items.end.min(first + INSERT_DOCUMENTS)).map(|item| {
                let payload: String = (OVERHEAD_BYTES..ITEM_BYTES).map(|_| rng.alphanumeric()).collect();
                doc! {"_id": format!("user#{item:08}"), "expires": expires, "payload": payload}
            });
            self.0.insert_many(documents).await?;
        }
        Ok(())
    }

    async fn stored(&mut self) -> Result<u64> {
        // This reads a counter, which is exact on one server that has not crashed.
        Ok(self.0.estimated_document_count().await?)
    }
}
