//! Files, directories and symbolic links as Purlin resources.
