//! The operations about expiry: DynamoDB's two for Time To Live, and those that it lacks.

mod clock;
mod erase;
mod explain;
mod forecast;
mod loss;
mod policy;
mod ttl;

pub use clock::*;
pub use erase::*;
pub use explain::*;
pub use forecast::*;
pub use policy::*;
pub use ttl::*;
