//! Purlin's state stores: RocksDB and in memory.
