//! Downloads and unpacks what `purlin init` installs.
//!
//! This crate knows nothing of the engine, the state or the terminal.
