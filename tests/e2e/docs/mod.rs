//! The manual's examples and links. docs/testing.md says how a page marks what is run.

mod links;
mod page;
mod reader;
mod shown;
mod syntax;
mod walkthroughs;
