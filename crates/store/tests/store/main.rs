mod contract;
mod crash;
mod damage;
mod directory;
mod erasure;
mod failure;
mod legacy;
#[cfg(feature = "mongodb")]
mod mongo;
mod scale;
mod support;
