//! Scripts, commands and local services as Purlin resources.
