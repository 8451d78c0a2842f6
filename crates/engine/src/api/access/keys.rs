//! CreateAccessKey, ListAccessKeys and RevokeAccessKey.

use std::sync::Arc;

use crate::{
    AccessKey, Database, Error, Grant, Result, Role, Timestamp,
    api::{NoParameters, constraints::Constraints},
};

const MAX_KEYS: usize = 10_000;

requests! {
    pub struct CreateAccessKey {
        pub role: Option<Role>,
        pub table_pattern: Option<String>,
    }

    pub struct RevokeAccessKey {
        pub access_key_id: Option<String>,
    }
}

replies! {
    pub struct KeyDescription {
        pub access_key_id: String,
        #[serde(flatten)]
        pub grant: Grant,
        pub created_at_millis: Timestamp,
        pub revoked: bool,
    }

    pub struct ListAccessKeysOutput {
        /// Oldest first.
        pub access_keys: Vec<KeyDescription>,
    }
}

/// The only reply that holds a secret, and so the only one without `Debug`.
#[derive(Clone, serde::Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct CreateAccessKeyOutput {
    #[serde(flatten)]
    pub description: KeyDescription,
    pub secret_access_key: String,
}

fn describe(key: &AccessKey) -> KeyDescription {
    KeyDescription {
        access_key_id: key.id.clone(),
        grant: key.grant.clone(),
        created_at_millis: key.created_at,
        revoked: key.secret.is_none(),
    }
}

/// An id and a secret of the lengths that AWS gives them, with nothing that a shell would need quoted.
fn random_credentials() -> Result<(String, String)> {
    const SYMBOLS: &[u8; 32] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
    let mut random = [0; 57];
    getrandom::fill(&mut random).map_err(ebbdb_store::Error::failed)?;
    let mut symbols = random.into_iter().map(|byte| char::from(SYMBOLS[usize::from(byte) % SYMBOLS.len()]));
    Ok(("EBB".chars().chain(symbols.by_ref().take(17)).collect(), symbols.collect()))
}

impl Database {
    /// Whether a key has ever been created. From then on every request must be signed.
    pub fn requires_keys(&self) -> bool {
        !self.shared.published.load().catalog.keys.is_empty()
    }

    /// The key with this id, even if it is revoked.
    pub fn access_key(&self, id: &str) -> Option<Arc<AccessKey>> {
        self.shared.published.load().catalog.keys.get(id).map(|(_, key)| key.clone())
    }

    pub async fn create_access_key(&self, request: CreateAccessKey) -> Result<CreateAccessKeyOutput> {
        Constraints::default().required("role", &request.role).finish()?;
        let grant = Grant::new(request.role.unwrap_or(Role::Read), request.table_pattern)?;
        let (id, secret_access_key) = random_credentials()?;
        let key =
            AccessKey { id, secret: Some(secret_access_key.clone()), grant, created_at: self.real_time() };
        let description = describe(&key);
        let created = self.write(async move |txn| {
            if txn.catalog.keys.values().filter(|(_, key)| key.secret.is_some()).count() >= MAX_KEYS {
                return Err(Error::LimitExceeded(format!("There can be at most {MAX_KEYS} access keys")));
            }
            txn.save_key(key.clone());
            Ok(())
        });
        created.await?;
        tracing::info!("the access key {} is created", description.access_key_id);
        Ok(CreateAccessKeyOutput { description, secret_access_key })
    }

    pub async fn list_access_keys(&self, _: NoParameters) -> Result<ListAccessKeysOutput> {
        let catalog = self.catalog().await?;
        let mut keys: Vec<_> = catalog.keys.values().collect();
        keys.sort_by_key(|(place, _)| *place);
        Ok(ListAccessKeysOutput { access_keys: keys.into_iter().map(|(_, key)| describe(key)).collect() })
    }

    pub async fn revoke_access_key(&self, request: RevokeAccessKey) -> Result<KeyDescription> {
        Constraints::default().required("accessKeyId", &request.access_key_id).finish()?;
        let id = request.access_key_id.unwrap_or_default();
        let revoked = self.write(async move |txn| {
            // The id is not echoed, in case it is a secret that was pasted by mistake.
            let missing = || Error::NotFound("There is no access key with that id".into());
            let key =
                AccessKey { secret: None, ..(*txn.catalog.keys.get(&id).ok_or_else(missing)?.1).clone() };
            txn.save_key(key.clone());
            Ok(describe(&key))
        });
        revoked.await.inspect(|key| tracing::info!("the access key {} is revoked", key.access_key_id))
    }
}
