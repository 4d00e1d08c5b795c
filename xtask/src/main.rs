//! Set-up, code generation, samples, benchmarks and packaging.

fn main() {}
