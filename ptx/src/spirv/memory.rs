//! Writes the operations that involve memory or other threads.

use rspirv::dr::Operand;
use rspirv::spirv::{self, Capability, GroupOperation, MemoryAccess, MemorySemantics, Op as Core, Word};

use super::function::{FunctionWriter, references};
use crate::ir::*;

const ALL_MEMORY: MemorySemantics =
    MemorySemantics::WORKGROUP_MEMORY.union(MemorySemantics::CROSS_WORKGROUP_MEMORY);

impl FunctionWriter<'_> {
    /// Returns the result, or the vector of results.
    pub fn effect(&mut self, inst: &InstData) -> Option<Word> {
        let args = &inst.args[..];
        match inst.op {
            Op::Load(access) => return Some(self.load(access, args[0], &inst.results)),
            Op::Atomic(op, access) => return Some(self.atomic(op, access, args[0], &args[1..])),
            Op::Subgroup(Collective::Shuffle) => return Some(self.shuffle(args)),
            Op::Subgroup(Collective::Ballot) => return Some(self.ballot(args[0])),
            Op::Subgroup(Collective::Reduce(op)) => {
                return Some(self.combine(GroupOperation::Reduce, op, args[0]));
            }
            Op::Subgroup(Collective::Scan(op)) => {
                return Some(self.combine(GroupOperation::InclusiveScan, op, args[0]));
            }
            Op::Clock => return Some(self.clock()),
            Op::Store(access) => self.store(access, args[0], inst.data()),
            Op::Fence(ordering, scope) => self.fence(ordering, scope),
            Op::Barrier => self.barrier(spirv::Scope::Workgroup, ALL_MEMORY),
            Op::SharedBarrier => self.barrier(spirv::Scope::Workgroup, MemorySemantics::WORKGROUP_MEMORY),
            Op::Subgroup(Collective::Sync) => self.barrier(spirv::Scope::Subgroup, ALL_MEMORY),
            op => unreachable!("the passes leave no `{op}`"),
        }
        None
    }

    fn load(&mut self, access: Access, address: Value, data: &[Value]) -> Word {
        let (pointer, ty) = self.typed_pointer(access.space, address, data);
        if let Some((ordering, scope)) = self.as_atomic(access, data) {
            let operands = [pointer, self.scope(scope), self.semantics(ordering)];
            return self.compute(Core::AtomicLoad, ty, references(&operands));
        }
        self.pass_the_cache(access, Ordering::Acquire);
        let operands = [Operand::IdRef(pointer)].into_iter().chain(self.memory_operands(access, data));
        let loaded = self.compute(Core::Load, ty, operands);
        if let Consistency::Atomic(ordering, scope) = access.consistency {
            self.fence(ordering, scope);
        }
        loaded
    }

    fn store(&mut self, access: Access, address: Value, data: &[Value]) {
        let (pointer, ty) = self.typed_pointer(access.space, address, data);
        let value = self.gather(ty, data);
        if let Some((ordering, scope)) = self.as_atomic(access, data) {
            let operands = [pointer, self.scope(scope), self.semantics(ordering), value];
            return self.perform(Core::AtomicStore, references(&operands));
        }
        if let Consistency::Atomic(ordering, scope) = access.consistency {
            self.fence(ordering, scope);
        }
        let memory_operands = self.memory_operands(access, data);
        self.perform(Core::Store, references(&[pointer, value]).chain(memory_operands));
        self.pass_the_cache(access, Ordering::Release);
    }

    /// On a GPU, a fence before a volatile load drops the stale copy that it could hit, and one after a store
    /// sends that on to other blocks. A thread that polls in a loop could otherwise wait for ever.
    fn pass_the_cache(&mut self, access: Access, ordering: Ordering) {
        if let (
            Consistency::Atomic(_, scope @ (Scope::Device | Scope::System)),
            Space::Global | Space::Generic,
        ) = (access.consistency, access.space)
        {
            self.fence(ordering, scope);
        }
    }

    /// Returns a pointer to the data, and the data's type.
    fn typed_pointer(&mut self, space: Space, address: Value, data: &[Value]) -> (Word, Word) {
        let ty = self.writer.vector(self.function.ty(data[0]), data.len());
        let (bytes, pointer_type) = (self.value(address), self.writer.pointer(space, ty));
        let is_byte = ty == self.writer.ty(Type::I8);
        (if is_byte { bytes } else { self.compute(Core::Bitcast, pointer_type, references(&[bytes])) }, ty)
    }

    /// SPIR-V has atomic loads and stores for single words only. Other strong accesses are volatile, beside
    /// a fence. Volatile alone would not get a global access past a GPU's first-level cache.
    fn as_atomic(&mut self, access: Access, data: &[Value]) -> Option<(Ordering, Scope)> {
        let ty = self.function.ty(data[0]);
        let order = match (access.consistency, access.space) {
            _ if data.len() > 1 || !matches!(ty, Type::I32 | Type::I64) => return None,
            (_, Space::Local) => return None,
            (Consistency::Atomic(ordering, scope), _) => (ordering, scope),
            (Consistency::Volatile, Space::Global) => (Ordering::Relaxed, Scope::System),
            _ => return None,
        };
        self.require_atomics(ty);
        Some(order)
    }

    fn require_atomics(&mut self, ty: Type) {
        const FLOAT_ADD: &str = "SPV_EXT_shader_atomic_float_add";
        match ty {
            Type::I64 => self.writer.require(Capability::Int64Atomics),
            Type::F32 => self.writer.require_extension(FLOAT_ADD, Capability::AtomicFloat32AddEXT),
            Type::F64 => self.writer.require_extension(FLOAT_ADD, Capability::AtomicFloat64AddEXT),
            _ => {}
        }
    }

    fn memory_operands(&self, access: Access, data: &[Value]) -> [Operand; 2] {
        let mut flags = MemoryAccess::ALIGNED;
        flags.set(MemoryAccess::VOLATILE, !access.is_weak());
        let bytes = self.function.ty(data[0]).bytes() * data.len() as u32;
        [Operand::MemoryAccess(flags), Operand::LiteralBit32(bytes.min(16))]
    }

    fn atomic(&mut self, op: Atomic, access: Access, address: Value, operands: &[Value]) -> Word {
        let (ordering, scope) = match access.consistency {
            Consistency::Atomic(ordering, scope) => (ordering, scope),
            Consistency::Weak | Consistency::ReadOnly | Consistency::Volatile => {
                (Ordering::Relaxed, Scope::Device)
            }
        };
        self.require_atomics(self.function.ty(operands[0]));
        let (pointer, ty) = self.typed_pointer(access.space, address, &operands[..1]);
        let scope = if access.space == Space::Shared { Scope::Block } else { scope };
        let mut ids = vec![pointer, self.scope(scope), self.semantics(ordering)];
        if op == Atomic::CompareExchange {
            // A failed exchange writes nothing, and so releases nothing.
            let acquires = !matches!(ordering, Ordering::Relaxed | Ordering::Release);
            ids.push(self.semantics(if acquires { Ordering::Acquire } else { Ordering::Relaxed }));
        }
        ids.extend(self.ids(operands).into_iter().rev());
        let op = match op {
            Atomic::Add => Core::AtomicIAdd,
            Atomic::And => Core::AtomicAnd,
            Atomic::Or => Core::AtomicOr,
            Atomic::Xor => Core::AtomicXor,
            Atomic::UMin => Core::AtomicUMin,
            Atomic::SMin => Core::AtomicSMin,
            Atomic::UMax => Core::AtomicUMax,
            Atomic::SMax => Core::AtomicSMax,
            Atomic::FAdd => Core::AtomicFAddEXT,
            Atomic::Exchange => Core::AtomicExchange,
            Atomic::CompareExchange => Core::AtomicCompareExchange,
        };
        self.compute(op, ty, references(&ids))
    }

    fn fence(&mut self, ordering: Ordering, scope: Scope) {
        if ordering != Ordering::Relaxed {
            let operands = [self.scope(scope), self.semantics(ordering)];
            self.perform(Core::MemoryBarrier, references(&operands));
        }
    }

    fn barrier(&mut self, scope: spirv::Scope, memory: MemorySemantics) {
        let scope = self.writer.u32(scope as u32);
        let operands = [scope, scope, self.writer.u32((MemorySemantics::ACQUIRE_RELEASE | memory).bits())];
        self.perform(Core::ControlBarrier, references(&operands));
    }

    fn scope(&mut self, scope: Scope) -> Word {
        self.writer.u32(match scope {
            Scope::Block => spirv::Scope::Workgroup,
            Scope::Device => spirv::Scope::Device,
            Scope::System => spirv::Scope::CrossDevice,
        } as u32)
    }

    /// PTX orders all of memory, whatever space the synchronising access is in.
    fn semantics(&mut self, ordering: Ordering) -> Word {
        let order = match ordering {
            Ordering::Relaxed => return self.writer.u32(0),
            Ordering::Acquire => MemorySemantics::ACQUIRE,
            Ordering::Release => MemorySemantics::RELEASE,
            Ordering::AcquireRelease => MemorySemantics::ACQUIRE_RELEASE,
            Ordering::SequentiallyConsistent => MemorySemantics::SEQUENTIALLY_CONSISTENT,
        };
        self.writer.u32((order | ALL_MEMORY).bits())
    }

    fn shuffle(&mut self, args: &[Value]) -> Word {
        self.writer.require(Capability::GroupNonUniformShuffle);
        let operands =
            [self.writer.u32(spirv::Scope::Subgroup as u32), self.value(args[0]), self.value(args[1])];
        self.apply(Core::GroupNonUniformShuffle, Type::I32, &operands)
    }

    fn ballot(&mut self, predicate: Value) -> Word {
        self.writer.require(Capability::GroupNonUniformBallot);
        let operands = [self.writer.u32(spirv::Scope::Subgroup as u32), self.value(predicate)];
        let ty = self.writer.vector(Type::I32, 4);
        let words = self.compute(Core::GroupNonUniformBallot, ty, references(&operands));
        self.extract(words, 0, Type::I32)
    }

    fn combine(&mut self, lanes: GroupOperation, op: Binary, value: Value) -> Word {
        self.writer.require(Capability::GroupNonUniformArithmetic);
        let op = match op {
            Binary::Add => Core::GroupNonUniformIAdd,
            Binary::UMin => Core::GroupNonUniformUMin,
            Binary::SMin => Core::GroupNonUniformSMin,
            Binary::UMax => Core::GroupNonUniformUMax,
            Binary::SMax => Core::GroupNonUniformSMax,
            Binary::And => Core::GroupNonUniformBitwiseAnd,
            Binary::Or => Core::GroupNonUniformBitwiseOr,
            Binary::Xor => Core::GroupNonUniformBitwiseXor,
            op => unreachable!("no instruction reduces by {op:?}"),
        };
        let operands = [
            Operand::IdScope(self.writer.u32(spirv::Scope::Subgroup as u32)),
            Operand::GroupOperation(lanes),
            Operand::IdRef(self.value(value)),
        ];
        let ty = self.writer.ty(Type::I32);
        self.compute(op, ty, operands)
    }

    fn clock(&mut self) -> Word {
        self.writer.require_extension("SPV_KHR_shader_clock", Capability::ShaderClockKHR);
        let scope = self.scope(Scope::Device);
        self.apply(Core::ReadClockKHR, Type::I64, &[scope])
    }
}
