//! What the end-to-end suites share.
//!
//! A suite is a test target with `harness = false`, whose `main` passes its cases to [`main`]:
//!
//! ```no_run
//! use zluda_tests::{Setup, case, fails};
//!
//! fn bad_flags() {
//!     fails!(INVALID_VALUE, cuInit(1));
//! }
//!
//! let case = case!(bad_flags).reports(&["cuInit: …no flag"]);
//! zluda_tests::main([case.under(Setup::EmulatedGpu), case]);
//! ```

pub mod api;
pub mod arrays;
pub mod conformance;
pub mod cuda;
pub mod dry_run;
pub mod environment;
mod harness;
pub mod process;
pub mod product;
pub mod random;

pub use environment::Skip;
pub use harness::{Case, Runner, Setup, main, or_skip};
