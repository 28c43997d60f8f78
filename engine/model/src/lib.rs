//! Purlin's vocabulary: values, addresses, schemas, rows, plans and events.

pub mod value;
