//! Appends instructions to a function.

use rustc_hash::FxHashMap;

use super::*;
use crate::Span;
use crate::abi::{WARP_SIZE, module_header};

/// A position at the end of a block. Pure operations are [folded](super::fold) as they are built, so a
/// caller can write the general case and leave constants to take care of themselves.
pub struct Builder<'f> {
    pub function: &'f mut Function,
    pub block: Block,
    /// The source of what is being built.
    pub span: Span,
    /// The last value that this builder gave each variable, and in which block.
    latest: FxHashMap<Variable, (Block, Value)>,
}

/// A value, or a number that takes the type of the operand beside it.
pub trait Operand: Copy {
    fn typed(self, builder: &mut Builder, ty: Type) -> Value;
}

impl Operand for Value {
    fn typed(self, _: &mut Builder, _: Type) -> Value {
        self
    }
}

impl Operand for u64 {
    fn typed(self, builder: &mut Builder, ty: Type) -> Value {
        builder.constant(ty, self)
    }
}

macro_rules! binary_shorthands {
    ($($name:ident = $op:ident,)*) => {$(
        pub fn $name(&mut self, a: Value, b: impl Operand) -> Value {
            self.binary(Binary::$op, a, b)
        }
    )*};
}

impl<'f> Builder<'f> {
    pub fn new(function: &'f mut Function, block: Block) -> Self {
        Self { function, block, span: Span::default(), latest: FxHashMap::default() }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    pub fn append(&mut self, inst: Inst) {
        if let Op::Set(variable) = self.function.insts[inst].op {
            self.latest.remove(&variable);
        }
        self.function.blocks[self.block].insts.push(inst);
    }

    /// Appends an instruction as it is.
    pub fn emit(&mut self, op: Op, args: &[Value], types: &[Type]) -> Values {
        let inst = self.function.add_inst(op, args, types, self.span);
        self.append(inst);
        self.function.insts[inst].results.clone()
    }

    /// Computes one value, in the simplest way that we know.
    pub fn compute(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        self.fold(op, args, ty).unwrap_or_else(|| self.emit(op, args, &[ty])[0])
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.constant(ty, bits)
    }

    pub fn i32(&mut self, value: u32) -> Value {
        self.constant(Type::I32, value.into())
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.constant(Type::Bool, value.into())
    }

    pub fn input(&mut self, input: Input) -> Value {
        self.function.input(input)
    }

    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.compute(Op::Unary(op), &[a], self.ty(a))
    }

    pub fn not(&mut self, a: Value) -> Value {
        self.unary(Unary::Not, a)
    }

    pub fn negate(&mut self, a: Value) -> Value {
        let zero = self.constant(self.ty(a), 0);
        self.sub(zero, a)
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: impl Operand) -> Value {
        let b = b.typed(self, self.ty(a));
        self.compute(Op::Binary(op), &[a, b], self.ty(a))
    }

    binary_shorthands! {
        add = Add, sub = Sub, mul = Mul, and = And, or = Or, xor = Xor, shl = Shl, ushr = UShr, sshr = SShr,
        umin = UMin,
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: impl Operand) -> Value {
        let b = b.typed(self, self.ty(a));
        self.compute(Op::Compare(op), &[a, b], Type::Bool)
    }

    pub fn equal(&mut self, a: Value, b: impl Operand) -> Value {
        self.compare(Compare::Equal, a, b)
    }

    pub fn not_equal(&mut self, a: Value, b: impl Operand) -> Value {
        let equal = self.equal(a, b);
        self.not(equal)
    }

    pub fn less(&mut self, signed: bool, a: Value, b: impl Operand) -> Value {
        self.compare(if signed { Compare::SLess } else { Compare::ULess }, a, b)
    }

    pub fn is_nan(&mut self, a: Value) -> Value {
        self.compare(Compare::FUnordered, a, a)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: impl Operand) -> Value {
        let if_false = if_false.typed(self, self.ty(if_true));
        self.compute(Op::Select, &[condition, if_true, if_false], self.ty(if_true))
    }

    /// One if the condition holds, else zero.
    pub fn indicator(&mut self, condition: Value, ty: Type) -> Value {
        let one = self.constant(ty, 1);
        self.select(condition, one, 0)
    }

    pub fn convert(&mut self, conversion: Conversion, a: Value, ty: Type) -> Value {
        self.compute(Op::Convert(conversion), &[a], ty)
    }

    pub fn bitcast(&mut self, a: Value, ty: Type) -> Value {
        self.convert(Conversion::Bitcast, a, ty)
    }

    /// A value's bits, as an integer.
    pub fn bits(&mut self, a: Value) -> Value {
        self.bitcast(a, self.ty(a).as_integer())
    }

    /// Extends or truncates an integer.
    pub fn resize(&mut self, a: Value, ty: Type, signed: bool) -> Value {
        let conversion = match (ty.bits() > self.ty(a).bits(), signed) {
            (true, true) => Conversion::SignExtend,
            (true, false) => Conversion::ZeroExtend,
            (false, _) => Conversion::Truncate,
        };
        self.convert(conversion, a, ty)
    }

    /// Joins integers of one type, the least significant first. Their number is a power of two.
    pub fn concat(&mut self, parts: &[Value]) -> Value {
        if let [whole] = parts {
            return *whole;
        }
        let (low, high) = parts.split_at(parts.len() / 2);
        let (low, high) = (self.concat(low), self.concat(high));
        self.compute(Op::Concat, &[low, high], self.ty(low).doubled())
    }

    /// The inverse of [`concat`](Self::concat).
    pub fn split(&mut self, whole: Value, part: Type) -> Values {
        if self.ty(whole) == part {
            return Values::from_slice(&[whole]);
        }
        let half = self.ty(whole).halved();
        let halves = [Conversion::Truncate, Conversion::High].map(|which| self.convert(which, whole, half));
        halves.into_iter().flat_map(|half| self.split(half, part)).collect()
    }

    /// Moves a pointer by a signed number of bytes.
    pub fn offset(&mut self, pointer: Value, bytes: Value) -> Value {
        self.compute(Op::Offset, &[pointer, bytes], self.ty(pointer))
    }

    pub fn load(&mut self, access: Access, address: Value, ty: Type) -> Value {
        self.emit(Op::Load(access), &[address], &[ty])[0]
    }

    pub fn store(&mut self, access: Access, address: Value, value: Value) {
        self.emit(Op::Store(access), &[address, value], &[]);
    }

    pub fn atomic(&mut self, op: Atomic, access: Access, address: Value, operand: Value) -> Value {
        self.emit(Op::Atomic(op, access), &[address, operand], &[self.ty(operand)])[0]
    }

    /// Atomically replaces an integer in memory by a function of itself, and returns the old one.
    pub fn atomic_update(
        &mut self,
        access: Access,
        address: Value,
        ty: Type,
        update: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let guess = self.load(Access::relaxed(access.space, Scope::Device), address, ty);
        let [old] = self.repeat([guess], |builder, [expected]| {
            let args = [address, expected, update(builder, expected)];
            let found = builder.emit(Op::Atomic(Atomic::CompareExchange, access), &args, &[ty])[0];
            (builder.not_equal(found, expected), [found])
        });
        old
    }

    /// The thread's index in its block, counted along x, then y, then z.
    pub fn flat_thread_index(&mut self) -> Value {
        self.input(Input::FlatThreadIndex)
    }

    /// The warp's index in its block.
    pub fn warp_index(&mut self) -> Value {
        let index = self.flat_thread_index();
        self.ushr(index, u64::from(WARP_SIZE.ilog2()))
    }

    pub fn lane(&mut self) -> Value {
        let index = self.flat_thread_index();
        self.and(index, u64::from(WARP_SIZE - 1))
    }

    pub fn threads_in_block(&mut self) -> Value {
        let [x, y, z] = [0, 1, 2].map(|axis| self.input(Input::BlockSize(axis)));
        let plane = self.mul(x, y);
        self.mul(plane, z)
    }

    /// The member lanes whose predicate holds, once they have all arrived.
    pub fn warp_ballot(&mut self, members: Value, predicate: Value) -> Value {
        self.emit(Op::Warp(Collective::Ballot), &[members, predicate], &[Type::I32])[0]
    }

    /// The lanes running together with this one whose predicate holds.
    pub fn subgroup_ballot(&mut self, predicate: Value) -> Value {
        self.emit(Op::Subgroup(Collective::Ballot), &[predicate], &[Type::I32])[0]
    }

    pub fn subgroup_shuffle(&mut self, value: Value, lane: Value) -> Value {
        self.emit(Op::Subgroup(Collective::Shuffle), &[value, lane], &[Type::I32])[0]
    }

    /// The same value, by a way that the driver's compiler cannot see through.
    pub fn disguise(&mut self, value: Value) -> Value {
        let (bits, zero) = (self.bits(value), self.input(Input::OpaqueZero));
        let zero = self.resize(zero, self.ty(bits), false);
        let same = self.xor(bits, zero);
        self.bitcast(same, self.ty(value))
    }

    /// The index of the highest bit that is set, or all ones.
    pub fn highest_bit(&mut self, a: Value) -> Value {
        let top = self.constant(self.ty(a), (self.ty(a).bits() - 1).into());
        let zeros = self.unary(Unary::LeadingZeros, a);
        self.sub(top, zeros)
    }

    pub fn variable(&mut self, ty: Type) -> Variable {
        self.function.variables.push(ty)
    }

    pub fn get(&mut self, variable: Variable) -> Value {
        match self.latest.get(&variable) {
            Some(&(block, value)) if block == self.block => value,
            _ => self.emit(Op::Get(variable), &[], &[self.function.variables[variable]])[0],
        }
    }

    pub fn set(&mut self, variable: Variable, value: impl Operand) {
        let value = value.typed(self, self.function.variables[variable]);
        self.emit(Op::Set(variable), &[value], &[]);
        self.latest.insert(variable, (self.block, value));
    }

    pub fn terminate(&mut self, terminator: Terminator) {
        self.function.blocks[self.block].terminator = terminator;
    }

    pub fn jump(&mut self, edge: impl Into<Edge>) {
        self.terminate(Terminator::Jump(edge.into()));
    }

    /// Takes the edge if the condition holds, and otherwise goes on in a new block.
    pub fn jump_if(&mut self, condition: Value, edge: impl Into<Edge>) {
        let next = self.function.add_block();
        self.terminate(Terminator::Branch(condition, [edge.into(), next.into()]));
        self.block = next;
    }

    /// Builds code that runs only if the condition holds.
    pub fn when<T>(&mut self, condition: Value, then: impl FnOnce(&mut Self) -> T) -> T {
        let (taken, join) = (self.function.add_block(), self.function.add_block());
        self.terminate(Terminator::Branch(condition, [taken.into(), join.into()]));
        self.block = taken;
        let built = then(self);
        self.jump(join);
        self.block = join;
        built
    }

    /// Builds a loop that runs at least once. Its body takes the state, and returns whether to go round
    /// again and the next state. The last state is the result.
    pub fn repeat<const N: usize>(
        &mut self,
        initial: [Value; N],
        body: impl FnOnce(&mut Self, [Value; N]) -> (Value, [Value; N]),
    ) -> [Value; N] {
        let header = self.function.add_block();
        let state = initial.map(|value| self.function.add_param(header, self.ty(value)));
        self.jump(Edge { target: header, args: initial.to_vec() });
        self.block = header;
        let (again, next) = body(self, state);
        self.jump_if(again, Edge { target: header, args: next.to_vec() });
        next
    }

    /// Stores the fault's number where the host looks for it, and ends the thread.
    pub fn fault(&mut self, code: Value) {
        let module = self.input(Input::ModuleData(Type::I64));
        let field = self.add(module, module_header::FAULT_WORD);
        let word = self.load(Access::weak(Space::Global), field, Type::I64);
        self.store(Access::weak(Space::Global), word, code);
        let copy = self.add(module, module_header::FAULT_COPY);
        self.store(Access::relaxed(Space::Global, Scope::Device), copy, code);
        self.function.may_fault = true;
        self.leave(Terminator::Exit);
    }

    /// Ends the block, and goes on in one that nothing leads to.
    pub fn leave(&mut self, terminator: Terminator) {
        self.terminate(terminator);
        self.block = self.function.add_block();
    }
}
