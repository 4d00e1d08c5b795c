//! End-to-end tests of the built libraries.

pub mod dry_run;
