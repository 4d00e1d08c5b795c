//! What is measured. `method.md` tells readers how.

mod blas;
mod compile;
mod gpu;
pub mod kernels;
mod runtime;
pub mod scale;
pub mod start;

use anyhow::Result;

use crate::Setup;
use crate::report::Report;

type Section = (&'static str, fn(&Setup, &mut Report) -> Result<()>);

pub const ALL: &[Section] = &[
    ("kernels", kernels::without_specialisation),
    ("specialised", kernels::with_default_settings),
    ("blas", blas::measure),
    ("gpu", gpu::measure),
    ("launch", runtime::launches),
    ("copy", runtime::copies),
    ("start", start::measure),
    ("compile", compile::measure),
    ("scale", scale::measure),
];
