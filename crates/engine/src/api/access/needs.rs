//! What each operation needs of an access key.
