//! Barrier objects in shared memory.
//!
//! An object is two words, since Intel's GPUs lack shared atomics of 64 bits. The first, its state, holds the
//! pending count and the parity of the phase. The second holds the expected count. A test is an acquiring load,
//! so a thread that repeats it gives way to others like [any that waits](crate::analysis::may_wait).

use super::{Instruction, Lowering, Result};
use crate::abi::check::Action;
use crate::ir::{Access, Atomic, Builder, Consistency, Ordering, Scope, Space, Type, Value};
use crate::syntax::ast::ScalarType::{B64, U32};
use crate::syntax::ast::{Operand, Spanned, StateSpace, Word};

const PARITY_BIT: u64 = 31;
const PENDING: u64 = (1 << PARITY_BIT) - 1;
const EXPECTED_OFFSET: u64 = 4;

impl Lowering<'_> {
    pub fn mbarrier(&mut self, instruction: &mut Instruction) -> Result {
        use Word::{Arrive, ArriveDrop, Init, Inval, PendingCount, TestWait};
        let operation = instruction.require(&[Init, Inval, Arrive, ArriveDrop, TestWait, PendingCount])?;
        instruction.ty(&[B64])?;
        match operation {
            Init => {
                let [address, count] = instruction.operands()?;
                let (object, count) = (self.barrier_object(instruction, address)?, self.read(count, U32)?);
                object.initialise(self, count);
                Ok(())
            }
            Inval => self.barrier_object(instruction, &instruction.operands::<1>()?[0]).map(drop),
            TestWait => self.test_wait(instruction),
            PendingCount => self.compute_from(instruction, [B64], |this, [token]| {
                let state = this.resize(token, Type::I32, false);
                this.and(state, PENDING)
            }),
            _ => self.arrive(instruction, operation == ArriveDrop),
        }
    }

    fn arrive(&mut self, instruction: &mut Instruction, drops: bool) -> Result {
        take_implied_order(instruction, Word::Release)?;
        let may_complete = !instruction.flag(Word::NoComplete);
        let ([token, address], count) = instruction.operands_and_optional()?;
        let object = self.barrier_object(instruction, address)?;
        let count = match count {
            Some(count) => self.read(count, U32)?,
            None => self.i32(1),
        };
        if drops {
            object.expect_fewer(self, count);
        }
        let state = if may_complete { object.arrive(self, count) } else { object.count_down(self, count) };
        let state = self.resize(state, Type::I64, false);
        self.write(token, state)
    }

    fn test_wait(&mut self, instruction: &mut Instruction) -> Result {
        take_implied_order(instruction, Word::Acquire)?;
        let [destination, address, phase] = instruction.operands()?;
        let object = self.barrier_object(instruction, address)?;
        let awaited = if instruction.flag(Word::Parity) {
            let parity = self.read(phase, U32)?;
            self.shl(parity, PARITY_BIT)
        } else {
            let token = self.read(phase, B64)?;
            self.resize(token, Type::I32, false)
        };
        let state = self.load(ordered(Ordering::Acquire), object.0, Type::I32);
        let changes = self.xor(state, awaited);
        let is_complete = self.less(true, changes, 0);
        self.write(destination, is_complete)
    }

    /// `cp.async.mbarrier.arrive`. The thread's copies are complete already.
    pub fn arrive_after_copies(&mut self, instruction: &mut Instruction) -> Result {
        instruction.require(&[Word::Arrive])?;
        instruction.ty(&[B64])?;
        let object = self.barrier_object(instruction, &instruction.operands::<1>()?[0])?;
        if instruction.flag(Word::Noinc) {
            let one = self.i32(1);
            object.arrive(self, one);
        } else {
            // The arrival takes back its own increment, and only publishes the copies.
            let none = self.i32(0);
            object.count_down(self, none);
        }
        Ok(())
    }

    fn barrier_object(
        &mut self,
        instruction: &mut Instruction,
        operand: &Spanned<Operand>,
    ) -> Result<Object> {
        let address = self.shared_address(instruction, operand)?;
        self.check_access(Action::Update, Space::Shared, address, Type::I64.bytes())?;
        Ok(Object(address))
    }

    /// Takes `.shared`, without which the address is a generic one of shared memory.
    pub fn shared_address(
        &mut self,
        instruction: &mut Instruction,
        operand: &Spanned<Operand>,
    ) -> Result<Value> {
        let (_, address) = self.address(operand, instruction.space_among(&[StateSpace::Shared])?)?;
        // A window starts at a multiple of 2³².
        Ok(self.resize(address, Type::I32, false))
    }
}

/// Takes the only ordering and scope that there are before sm_90.
fn take_implied_order(instruction: &mut Instruction, ordering: Word) -> Result {
    if instruction.flag(ordering) {
        instruction.require(&[Word::Cta])?;
    }
    Ok(())
}

fn ordered(ordering: Ordering) -> Access {
    Access { space: Space::Shared, consistency: Consistency::Atomic(ordering, Scope::Block) }
}

/// The offset of an object in shared memory.
#[derive(Clone, Copy)]
struct Object(Value);

impl Object {
    fn expected(self, builder: &mut Builder) -> Value {
        builder.add(self.0, EXPECTED_OFFSET)
    }

    fn initialise(self, builder: &mut Builder, count: Value) {
        for address in [self.0, self.expected(builder)] {
            builder.store(Access::weak(Space::Shared), address, count);
        }
    }

    fn expect_fewer(self, builder: &mut Builder, count: Value) {
        let (address, change) = (self.expected(builder), builder.negate(count));
        builder.atomic(Atomic::Add, ordered(Ordering::Relaxed), address, change);
    }

    /// Returns the state from before, like [`arrive`](Self::arrive).
    fn count_down(self, builder: &mut Builder, count: Value) -> Value {
        let change = builder.negate(count);
        builder.atomic(Atomic::Add, ordered(Ordering::AcquireRelease), self.0, change)
    }

    /// The last to arrive starts the next phase. No thread may arrive in that before it is seen to have started.
    fn arrive(self, builder: &mut Builder, count: Value) -> Value {
        let state = self.count_down(builder, count);
        let pending = builder.and(state, PENDING);
        let is_last = builder.equal(pending, count);
        builder.when(is_last, |builder| {
            let address = self.expected(builder);
            let expected = builder.load(ordered(Ordering::Relaxed), address, Type::I32);
            let change = builder.or(expected, 1 << PARITY_BIT);
            builder.atomic(Atomic::Add, ordered(Ordering::Release), self.0, change);
        });
        state
    }
}
