//! Special registers.

use super::{Lowering, Result};
use crate::Error;
use crate::abi::Service;
use crate::ir::{Binary, Conversion, Input, MAX_THREADS, Op, Type, Value};
use crate::support::Gap;

/// The shared memory that sm_80 and later keep for the system. Cooperative groups use its second part.
const RESERVED_SHARED_BYTES: u64 = 1024;
const RESERVED_SHARED_SECOND_PART: u64 = 64;
/// As on sm_86.
const WARPS_PER_MULTIPROCESSOR: u32 = 48;
const SHARED_ALLOCATION_UNIT: u64 = 128;
const DYNAMIC_SHARED_ALIGN: u64 = 16;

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
            _ if is_of_clusters(name) => return Err(unsupported(name)),
            _ => return Ok(None),
        };
        Ok(Some(self.input(input)))
    }

    fn scalar_register(&mut self, name: &str) -> Result<Option<Value>> {
        let is_numbered = |prefix, count: u32, suffix| {
            let number = name.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
            number.and_then(|number| number.parse::<u32>().ok()).is_some_and(|number| number < count)
        };
        Ok(Some(match name {
            "%laneid" => self.lane(),
            "%warpid" => self.warp_index(),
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
            "%clock" | "%clock_hi" | "%clock64" | "%globaltimer_lo" | "%globaltimer_hi" | "%globaltimer" => {
                let ticks = self.emit(Op::Clock, &[], &[Type::I64])[0];
                let time = if name.starts_with("%clock") { ticks } else { self.nanoseconds(ticks) };
                match name {
                    "%clock" | "%globaltimer_lo" => self.convert(Conversion::Truncate, time, Type::I32),
                    "%clock_hi" | "%globaltimer_hi" => self.convert(Conversion::High, time, Type::I32),
                    _ => time,
                }
            }
            "%gridid" => self.input(Input::GridId),
            "%dynamic_smem_size" => self.input(Input::DynamicSharedBytes),
            "%total_smem_size" => {
                let fixed = self.unit.static_shared_bytes.next_multiple_of(DYNAMIC_SHARED_ALIGN);
                let dynamic = self.input(Input::DynamicSharedBytes);
                let padded = self.add(dynamic, fixed + SHARED_ALLOCATION_UNIT - 1);
                self.and(padded, SHARED_ALLOCATION_UNIT.wrapping_neg())
            }
            "%reserved_smem_offset_begin" | "%reserved_smem_offset_0" => self.reserved_shared(0),
            "%reserved_smem_offset_1" => self.reserved_shared(RESERVED_SHARED_SECOND_PART),
            "%reserved_smem_offset_end" => self.reserved_shared(RESERVED_SHARED_BYTES),
            "%reserved_smem_offset_cap" => self.constant(Type::I32, RESERVED_SHARED_BYTES),
            "%envreg1" | "%envreg2" => {
                let workspace = self.input(Input::Service(Service::GridWorkspace));
                let half = if name == "%envreg1" { Conversion::High } else { Conversion::Truncate };
                self.convert(half, workspace, Type::I32)
            }
            // The driver has nothing to say in the others.
            _ if is_numbered("%envreg", 32, "") => self.i32(0),
            // No profiler has set these counters to count anything.
            _ if is_numbered("%pm", 8, "") => self.i32(0),
            _ if is_numbered("%pm", 8, "_64") => self.constant(Type::I64, 0),
            // No kernel is part of a graph that the device can launch.
            "%current_graph_exec" => self.constant(Type::I64, 0),
            _ if name == "%aggr_smem_size" || is_of_clusters(name) => return Err(unsupported(name)),
            _ => return Ok(None),
        }))
    }

    fn nanoseconds(&mut self, ticks: Value) -> Value {
        let period = self.input(Input::ClockPeriod);
        let (low, high) = (self.mul(ticks, period), self.binary(Binary::UMulHigh, ticks, period));
        let (low, high) = (self.ushr(low, 32), self.shl(high, 32));
        self.or(low, high)
    }

    fn lanes_shifted(&mut self, pattern: u32) -> Value {
        let (pattern, lane) = (self.i32(pattern), self.lane());
        self.shl(pattern, lane)
    }

    fn reserved_shared(&mut self, offset: u64) -> Value {
        let start =
            self.unit.reserved_shared.unwrap_or_else(|| self.unit.place_shared(RESERVED_SHARED_BYTES, 16));
        self.unit.reserved_shared = Some(start);
        self.constant(Type::I32, start + offset)
    }
}

fn is_of_clusters(name: &str) -> bool {
    ["%cluster", "%ncluster", "%is_explicit_cluster"].iter().any(|prefix| name.starts_with(prefix))
}

fn unsupported(name: &str) -> Error {
    Error::unsupported(format!("the special register `{name}` is not supported: {}", Gap::Architecture(90)))
}
