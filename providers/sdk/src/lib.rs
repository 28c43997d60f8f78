//! Write a Purlin provider in Rust.
