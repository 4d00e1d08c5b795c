//! Kernels of our own, for what only a kernel can find out about a device.

use std::sync::Arc;

use super::code::Code;
use super::context::Context;
use super::device::Device;
use super::function::Function;
use super::handle::Handle;
use super::module::Module;
use super::{image, marker};
use crate::error::Result;

/// The handle of a probe's context. Its kernels use memory that is no allocation of the program's.
pub(super) const CONTEXT: Handle = Handle(0);

impl Device {
    /// Lends `ask` the kernel `probe` of this PTX, in a context that the program cannot see.
    pub(super) fn probe<T>(
        &'static self,
        ptx: &str,
        ask: impl FnOnce(Arc<Function>) -> Result<T>,
    ) -> Result<T> {
        marker::check_may_wait()?;
        let context = Arc::new(Context::new(self, CONTEXT, 0)?);
        let code = Code::new(image::from_bytes("<probe>", ptx.as_bytes())?)?;
        let kernel = code.find_kernel(c"probe")?;
        let answer =
            Module::load(context.clone(), code, false).and_then(|module| ask(module.function(kernel)?));
        context.tear_down();
        answer
    }
}
