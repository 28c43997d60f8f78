//! Loads and evaluates Purlin's configuration language.
