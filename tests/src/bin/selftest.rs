//! The cases that `zluda selftest` runs on a user's device.

use zluda_tests::{api, conformance};

fn main() -> std::process::ExitCode {
    zluda_tests::main(conformance::cases().into_iter().map(|case| case.test).chain(api::cases()))
}
