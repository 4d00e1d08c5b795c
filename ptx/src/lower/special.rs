//! Special registers.

use super::{Lowering, Result};
use crate::Error;
use crate::abi::WARP_SIZE;
use crate::ir::{Conversion, Input, MAX_THREADS, Op, Type, Value};

/// The shared memory that sm_80 and later keep for the system. Cooperative groups use its second part.
const RESERVED_SHARED_BYTES: u64 = 1024;
const RESERVED_SHARED_SECOND_PART: u64 = 64;
/// As on sm_86.
const WARPS_PER_MULTIPROCESSOR: u32 = 48;

pub fn is_vector(name: &str) -> bool {
    matches!(name, "%tid" | "%ntid" | "%ctaid" | "%nctaid")
}

impl Lowering<'_> {
    /// The register's value, if there is one of this name.
    pub fn special_register(&mut self, name: &str, component: Option<u8>) -> Result<Option<Value>> {
        let input = match (name, component) {
            (_, None) => return self.scalar_register(name),
            (_, Some(3)) if is_vector(name) => return Ok(Some(self.i32(0))),
            ("%tid", Some(axis)) => Input::ThreadIndex { axis, limit: MAX_THREADS },
            ("%ntid", Some(axis)) => Input::BlockSize(axis),
            ("%ctaid", Some(axis)) => Input::BlockIndex(axis),
            ("%nctaid", Some(axis)) => Input::GridSize(axis),
            _ if name.contains("cluster") => return Err(unsupported(name)),
            _ => return Ok(None),
        };
        Ok(Some(self.input(input)))
    }

    fn scalar_register(&mut self, name: &str) -> Result<Option<Value>> {
        let is_numbered = |prefix, count: u32| {
            name.strip_prefix(prefix)
                .and_then(|number| number.parse::<u32>().ok())
                .is_some_and(|number| number < count)
        };
        Ok(Some(match name {
            "%laneid" => self.lane(),
            "%warpid" => {
                let index = self.flat_thread_index();
                self.ushr(index, u64::from(WARP_SIZE.ilog2()))
            }
            "%nwarpid" => self.i32(WARPS_PER_MULTIPROCESSOR),
            // A thread cannot tell where it runs, so all seem to share one multiprocessor.
            "%smid" => self.i32(0),
            "%nsmid" => self.i32(1),
            "%lanemask_eq" => self.lanes_shifted(1),
            "%lanemask_ge" => self.lanes_shifted(!0),
            "%lanemask_gt" => self.lanes_shifted(!1),
            "%lanemask_lt" | "%lanemask_le" => {
                let others = self.lanes_shifted(if name == "%lanemask_lt" { !0 } else { !1 });
                self.not(others)
            }
            "%clock" | "%clock_hi" | "%clock64" => {
                let ticks = self.emit(Op::Clock, &[], &[Type::I64])[0];
                match name {
                    "%clock" => self.convert(Conversion::Truncate, ticks, Type::I32),
                    "%clock_hi" => self.convert(Conversion::High, ticks, Type::I32),
                    _ => ticks,
                }
            }
            "%dynamic_smem_size" => self.input(Input::DynamicSharedBytes),
            "%total_smem_size" => {
                let (start, bytes) =
                    (self.input(Input::DynamicShared), self.input(Input::DynamicSharedBytes));
                self.add(start, bytes)
            }
            "%reserved_smem_offset_begin" | "%reserved_smem_offset_0" => self.reserved_shared(0),
            "%reserved_smem_offset_1" => self.reserved_shared(RESERVED_SHARED_SECOND_PART),
            "%reserved_smem_offset_end" => self.reserved_shared(RESERVED_SHARED_BYTES),
            "%reserved_smem_offset_cap" => self.constant(Type::I32, RESERVED_SHARED_BYTES),
            // Only a cooperative launch has anything in these.
            _ if is_numbered("%envreg", 32) => self.i32(0),
            "%gridid" | "%aggr_smem_size" | "%current_graph_exec" => return Err(unsupported(name)),
            _ if name.starts_with("%globaltimer") || name.contains("cluster") || is_numbered("%pm", 8) => {
                return Err(unsupported(name));
            }
            _ => return Ok(None),
        }))
    }

    fn lanes_shifted(&mut self, pattern: u32) -> Value {
        let (pattern, lane) = (self.i32(pattern), self.lane());
        self.shl(pattern, lane)
    }

    fn reserved_shared(&mut self, offset: u64) -> Value {
        let unit = &mut *self.unit;
        let start = *unit
            .reserved_shared
            .get_or_insert_with(|| unit.module.shared.reserve(RESERVED_SHARED_BYTES, 16));
        self.constant(Type::I32, start + offset)
    }
}

fn unsupported(name: &str) -> Error {
    Error::unsupported(format!("the special register `{name}` is not supported"))
}
