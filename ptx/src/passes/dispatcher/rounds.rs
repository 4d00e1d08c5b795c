//! The one barrier of a dispatched kernel.

use super::{AT_BARRIER, EXITED, SPINNING, has, lacks, wake};
use crate::abi::module_header;
use crate::ir::*;

/// The block's threads tell each other how they stand through flags in shared memory. With three sets in
/// turn, one can be cleared while no thread reads or sets it, and so a round takes a single barrier.
pub struct Rounds {
    state: Variable,
    first_set: u64,
    current_set: Variable,
    has_spins: bool,
    /// Counts the rounds, in a kernel that may fault.
    count: Option<Variable>,
}

impl Rounds {
    const SETS: u64 = 3;
    const SET_BYTES: u64 = 8;
    /// Some thread has not exited.
    const ALIVE: u64 = 0;
    /// Some thread has neither exited nor reached a barrier.
    const BUSY: u64 = 4;
    const ROUNDS_BETWEEN_FAULT_CHECKS: u64 = 64;

    pub fn new(
        kernel: &mut Function,
        shared: &mut Layout,
        state: Variable,
        has_spins: bool,
        may_fault: bool,
    ) -> Self {
        let count = may_fault.then(|| kernel.variables.push(Type::I32));
        let first_set = shared.reserve(Self::SETS * Self::SET_BYTES, 4);
        let rounds =
            Self { state, first_set, current_set: kernel.variables.push(Type::I32), has_spins, count };
        kernel.prepend(Block::ENTRY, |builder| {
            let first = builder.constant(Type::I32, first_set);
            builder.set(rounds.current_set, first);
            rounds.clear(builder, first);
            builder.emit(Op::Barrier, &[], &[]);
        });
        rounds
    }

    fn write(builder: &mut Builder, set: Value, flag: u64, value: u32) {
        let (address, value) = (builder.add(set, flag), builder.i32(value));
        builder.store(Access::weak(Space::Shared), address, value);
    }

    fn is_clear(builder: &mut Builder, set: Value, flag: u64) -> Value {
        let address = builder.add(set, flag);
        let value = builder.load(Access::weak(Space::Shared), address, Type::I32);
        builder.equal(value, 0)
    }

    fn clear(&self, builder: &mut Builder, set: Value) {
        Self::write(builder, set, Self::ALIVE, 0);
        if self.has_spins {
            Self::write(builder, set, Self::BUSY, 0);
        }
    }

    /// A fault ends the whole launch. Threads that wait for the one which faulted would never end otherwise.
    fn exit_after_fault(&self, builder: &mut Builder, count: Variable) {
        let before = builder.get(count);
        let rounds = builder.add(before, 1);
        builder.set(count, rounds);
        let phase = builder.binary(Binary::URem, rounds, Self::ROUNDS_BETWEEN_FAULT_CHECKS);
        let is_due = builder.equal(phase, 0);
        builder.when(is_due, |builder| {
            let module = builder.input(Input::ModuleData(Type::Pointer(Space::Global)));
            let offset = builder.constant(Type::I64, module_header::FAULT_COPY);
            let address = builder.offset(module, offset);
            let fault = builder.load(Access::relaxed(Space::Global, Scope::Device), address, Type::I32);
            let (is_sound, state) = (builder.equal(fault, 0), builder.get(self.state));
            let next = builder.select(is_sound, state, EXITED);
            builder.set(self.state, next);
        });
    }

    /// Ends a round, and returns whether another is needed.
    pub fn finish(&self, builder: &mut Builder) -> Value {
        self.count.into_iter().for_each(|count| self.exit_after_fault(builder, count));
        let set = builder.get(self.current_set);
        let is_alive = lacks(builder, self.state, EXITED);
        builder.when(is_alive, |builder| Self::write(builder, set, Self::ALIVE, 1));
        if self.has_spins {
            let is_busy = lacks(builder, self.state, EXITED | AT_BARRIER);
            builder.when(is_busy, |builder| Self::write(builder, set, Self::BUSY, 1));
        }
        let is_last = builder.equal(set, self.first_set + (Self::SETS - 1) * Self::SET_BYTES);
        let (first, following) =
            (builder.constant(Type::I32, self.first_set), builder.add(set, Self::SET_BYTES));
        let next = builder.select(is_last, first, following);
        builder.set(self.current_set, next);
        self.clear(builder, next);

        builder.emit(Op::Barrier, &[], &[]);

        let mut wakes = has(builder, self.state, AT_BARRIER);
        if self.has_spins {
            let (all_arrived, spins) =
                (Self::is_clear(builder, set, Self::BUSY), has(builder, self.state, SPINNING));
            wakes = builder.and(wakes, all_arrived);
            wakes = builder.or(wakes, spins);
        }
        wake(builder, self.state, wakes);
        let all_exited = Self::is_clear(builder, set, Self::ALIVE);
        builder.not(all_exited)
    }
}
