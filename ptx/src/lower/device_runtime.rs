//! What the routines of the heap and of the device runtime need from the compiler.

use super::{Lowering, Result};
use crate::Error;
use crate::abi::Service;
use crate::ir::{Access, Block, Function, Input, Space, Type, Value, Values};

/// Other names under which a function of the device runtime may be defined. All streams of a grid run in one
/// order, so its default stream may as well be per thread, and the two versions of the runtime differ little.
pub fn synonyms(name: &str) -> impl Iterator<Item = String> {
    let plain = name.strip_suffix("_ptsz").unwrap_or(name);
    let first_version = plain.strip_prefix("__cudaCDP2").map(|rest| format!("cuda{rest}"));
    [plain.to_owned()].into_iter().chain(first_version)
}

/// Explains the functions that we leave out on purpose.
pub fn check(name: &str) -> Result {
    if matches!(name, "cudaDeviceSynchronize" | "__cudaDeviceSynchronizeDeprecationAvoidance") {
        return Err(Error::unsupported(
            "a kernel cannot wait for its children, which start when it has ended (cudaStreamTailLaunch \
             replaces cudaDeviceSynchronize)",
        ));
    }
    Ok(())
}

/// The word of local memory that holds a thread's last error.
#[derive(Clone, Copy)]
pub struct LastError(u64);

impl LastError {
    pub fn start_clear(self, kernel: &mut Function) {
        kernel.prepend(Block::ENTRY, |builder| {
            let (address, success) = (builder.constant(Type::I32, self.0), builder.i32(0));
            builder.store(Access::weak(Space::Local), address, success);
        });
    }
}

impl Lowering<'_> {
    pub fn device_runtime_intrinsic(&mut self, name: &str, arguments: &[Value]) -> Option<Values> {
        let value = match name {
            "__zluda_heap" => self.input(Input::Service(Service::Heap)),
            "__zluda_facts" => self.input(Input::Service(Service::Facts)),
            "__zluda_mailbox" => self.input(Input::Service(Service::Mailbox)),
            "__zluda_last_error" => {
                let address = self.last_error();
                self.load(Access::weak(Space::Local), address, Type::I32)
            }
            "__zluda_set_last_error" => {
                let address = self.last_error();
                self.store(Access::weak(Space::Local), address, *arguments.first()?);
                return Some(Values::new());
            }
            _ => return None,
        };
        Some(Values::from_slice(&[value]))
    }

    fn last_error(&mut self) -> Value {
        let unit = &mut *self.unit;
        let LastError(offset) =
            *unit.last_error.get_or_insert_with(|| LastError(unit.module.local.reserve(4, 4)));
        self.constant(Type::I32, offset)
    }
}
