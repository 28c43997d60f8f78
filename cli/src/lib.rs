//! The purlin command.
