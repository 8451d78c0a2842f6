//! The server's certificate and its key.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        self, ServerConfig,
        crypto::{CryptoProvider, ring},
        pki_types::{
            CertificateDer, PrivateKeyDer,
            pem::{self, PemObject},
        },
    },
};

#[derive(Clone)]
pub struct Tls(pub(crate) TlsAcceptor);

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot read {}", .0.display())]
    Unreadable(PathBuf, #[source] std::io::Error),
    /// The parser's own complaint is left out, since it may quote a line of the key.
    #[error("{} holds no {} in PEM form", .0.display(), .1)]
    NotPem(PathBuf, &'static str),
    #[error("the TLS key is not that of the first certificate")]
    Mismatch,
    #[error("cannot use the TLS certificate and key")]
    Unusable(#[source] rustls::Error),
}

impl Tls {
    /// `certificates` has the server's own first, and then any that lead from it to a root.
    pub fn from_pem_files(certificates: &Path, key: &Path) -> Result<Self, TlsError> {
        let chain = read(certificates, "certificate", |text| {
            let chain: Vec<_> = CertificateDer::pem_slice_iter(text).collect::<Result<_, _>>()?;
            if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) }
        })?;
        let key = read(key, "unencrypted private key", PrivateKeyDer::from_pem_slice)?;
        let mut config = ServerConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|cause| match cause {
                rustls::Error::InconsistentKeys(_) => TlsError::Mismatch,
                cause => TlsError::Unusable(cause),
            })?;
        config.alpn_protocols = vec![b"http/1.1".into()];
        Ok(Self(Arc::new(config).into()))
    }
}

/// The ciphers of the server and of the command line alike.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but is small and quick to build")]
pub fn crypto_provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn read<T>(
    path: &Path,
    expected: &'static str,
    parse: impl FnOnce(&[u8]) -> Result<T, pem::Error>,
) -> Result<T, TlsError> {
    let text = std::fs::read(path).map_err(|cause| TlsError::Unreadable(path.into(), cause))?;
    parse(&text).map_err(|_| TlsError::NotPem(path.into(), expected))
}
