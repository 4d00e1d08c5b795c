//! Passes a routine's arguments and results in shared memory, on a CPU.
//!
//! Lanes [read each other's values faster](crate::passes::memory_shuffles) there, and Intel's compiler makes far
//! less code of such a call. Each warp has a row for each word of the arguments, and after them of the results.

use crate::abi::WARP_SIZE;
use crate::ir::*;
use crate::passes::Shape;

const WORD: u64 = 4;
const ROW: u64 = WARP_SIZE as u64 * WORD;

#[derive(Clone, Copy)]
pub struct Rows {
    shape: Shape,
    start: u64,
    /// The bytes from one warp's rows to the next one's.
    pitch: u64,
}

/// The word that each row is known to hold, in one block. Products in a row often share a factor.
#[derive(Default)]
pub struct Contents {
    block: Option<Block>,
    words: Vec<Value>,
}

fn count_words(types: &[Type]) -> usize {
    types.iter().map(|ty| ty.bytes() as usize).sum::<usize>() / WORD as usize
}

/// The `i32`s that some values are made of, each after its value.
pub fn words(builder: &mut Builder, values: &[Value]) -> Vec<(Value, Value)> {
    let split = |&value: &Value| {
        let bits = builder.bits(value);
        builder.split(bits, Type::I32).into_iter().map(move |word| (value, word))
    };
    values.iter().flat_map(split).collect()
}

impl Rows {
    pub fn reserve(shared: &mut Layout, shape: Shape, operations: &[Matrix]) -> Self {
        let needed = |operation: &Matrix| count_words(&[operation.arguments(), operation.results()].concat());
        // A spare row between warps takes the loads whose results are not selected.
        let pitch = (operations.iter().map(needed).max().unwrap_or(0) as u64 + 1) * ROW;
        let start = shared.reserve(ROW + pitch * u64::from(shape.max_warps()), ROW) + ROW;
        Self { shape, start, pitch }
    }

    pub fn call(
        self,
        builder: &mut Builder,
        contents: &mut Contents,
        routine: Func,
        args: &[Value],
        results: &[Type],
    ) -> Values {
        let words: Vec<_> = words(builder, args).into_iter().map(|(_, word)| word).collect();
        for (row, word) in words.iter().enumerate() {
            if contents.block != Some(builder.block) || contents.words.get(row) != Some(word) {
                self.store(builder, row, *word);
            }
        }
        builder.emit(Op::Call(routine), &[], &[]);
        let results = self.load_values(builder, words.len(), results);
        *contents = Contents { block: Some(builder.block), words };
        results
    }

    /// Builds the body of a routine.
    pub fn serve(
        self,
        builder: &mut Builder,
        types: &[Type],
        compute: impl FnOnce(&mut Builder, &[Value]) -> Values,
    ) {
        builder.function.is_for_whole_warp = true;
        builder.emit(Op::Subgroup(Collective::Sync), &[], &[]);
        let args = self.load_values(builder, 0, types);
        let results = compute(builder, &args);
        builder.emit(Op::Subgroup(Collective::Sync), &[], &[]);
        for (row, (_, word)) in (count_words(types)..).zip(words(builder, &results)) {
            self.store(builder, row, word);
        }
        builder.terminate(Terminator::Return(Vec::new()));
    }

    /// The word of the lane that is `distance` past `lane`.
    pub fn load(self, builder: &mut Builder, row: usize, lane: Value, distance: i64) -> Value {
        let address = self.address(builder, row, lane, distance);
        builder.load(Access::weak(Space::Shared), address, Type::I32)
    }

    fn load_values(self, builder: &mut Builder, first_row: usize, types: &[Type]) -> Values {
        let (lane, mut rows) = (builder.input(Input::Lane), first_row..);
        let load_value = |&ty: &Type| {
            let own = rows.by_ref().take(count_words(&[ty]));
            let words: Values = own.map(|row| self.load(builder, row, lane, 0)).collect();
            let bits = builder.concat(&words);
            builder.bitcast(bits, ty)
        };
        types.iter().map(load_value).collect()
    }

    fn store(self, builder: &mut Builder, row: usize, word: Value) {
        let lane = builder.input(Input::Lane);
        let address = self.address(builder, row, lane, 0);
        builder.store(Access::weak(Space::Shared), address, word);
    }

    fn address(self, builder: &mut Builder, row: usize, lane: Value, distance: i64) -> Value {
        let first = self.shape.first_of_warp(builder);
        let (warp, place) = (builder.mul(first, self.pitch / u64::from(WARP_SIZE)), builder.mul(lane, WORD));
        let address = builder.add(warp, place);
        builder.add(address, (self.start + row as u64 * ROW).wrapping_add_signed(distance * WORD as i64))
    }
}
