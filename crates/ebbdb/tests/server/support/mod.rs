//! What the tests are written in: a server process, a table on it, items and raw requests.

mod desk;
mod http;
mod keys;
mod server;
mod table;
mod values;

use std::fmt::Debug;

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
pub use desk::*;
pub use http::*;
pub use keys::*;
pub use server::*;
pub use table::*;
pub use values::*;

pub type Outcome<T = ()> = anyhow::Result<T>;

/// The name of the exception that an SDK call was answered with.
#[track_caller]
pub fn exception<T: Debug, E: ProvideErrorMetadata + Debug>(result: Result<T, SdkError<E>>) -> String {
    let error = result.expect_err("the call should be refused");
    error.code().unwrap_or_else(|| panic!("the server named no exception: {error:?}")).into()
}
