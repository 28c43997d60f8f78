//! Purlin's vocabulary: values, addresses, schemas, rows, plans and events.
