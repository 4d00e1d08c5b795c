//! `wmma`. The manual leaves its fragments opaque, but programs count on their being those of `mma`, one after
//! another. A result of eight rows by more columns is computed as its transpose, since `mma` is 16 rows high.

use super::*;
use crate::abi::check::Action;
use crate::ir::{Access, Binary, Builder};

use crate::lower::float::{Format, read_lanes};
use crate::syntax::ast::StateSpace::{Global, Shared};

/// The version that brought `.aligned`.
const ALIGNED_VERSION: (u32, u32) = (6, 3);
/// The version that dropped `.satfinite` for floats.
const UNSATURATED_VERSION: (u32, u32) = (6, 5);
/// A factor of `f16` has this many registers in any shape, and repeats itself to fill them.
const F16_REGISTERS: usize = 8;

/// How a product is cut into those of `mma`.
#[derive(Clone, Copy)]
struct Cut {
    /// Whether A and B have changed places.
    is_swapped: bool,
    /// The tiles down and across the result.
    down: u32,
    across: u32,
    /// The tiles down one part.
    height: u32,
    k: u32,
}

/// What a fragment holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Left,
    Right,
    Accumulator,
}

impl Cut {
    fn new(instruction: &Instruction, shape @ [m, n, k]: [u32; 3], ty: Element) -> Result<Self> {
        use Element::*;
        let is_valid = match shape {
            [16, 16, 16] | [32, 8, 16] | [8, 32, 16] => {
                matches!(ty, F16 | Bf16 | F32 | Signed(8 | 32) | Unsigned(8))
            }
            [16, 16, 8] => matches!(ty, Tf32 | F32),
            [8, 8, 4] => ty == F64,
            [8, 8, 32] => matches!(ty, Signed(4 | 32) | Unsigned(4)),
            [8, 8, 128] => matches!(ty, Signed(32) | Unsigned(1)),
            _ => false,
        };
        let (down, across) = (m.max(n) / LINES, m.min(n) / LINES);
        let cut = Self { is_swapped: n > m, down, across, height: down.min(2), k };
        is_valid.then_some(cut).ok_or_else(|| no_such_shape(instruction, shape))
    }

    /// For each tile of a fragment, how many tiles come before it: among the lines, and along them.
    fn tiles(self, role: Role, element: Element) -> Vec<(u32, u32)> {
        let depth = self.k / line_length(element);
        let (down, along, height) = match role {
            Role::Left => (self.down, depth, self.height),
            Role::Right => (self.across, depth, 1),
            Role::Accumulator => (self.down, self.across, self.height),
        };
        let place = |index| (index / (height * along) * height + index % height, index / height % along);
        (0..down * along).map(place).collect()
    }

    /// The types of a fragment's registers.
    fn registers(self, role: Role, element: Element) -> Vec<Type> {
        let tiles = self.tiles(role, element).len();
        match (role, element) {
            (Role::Accumulator, _) => element.registers(2 * tiles as u32),
            (_, Element::F16) => vec![Type::I32; F16_REGISTERS],
            _ => vec![element.register(); tiles],
        }
    }
}

/// Where a lane's part of a fragment is in memory.
struct Transfer {
    access: Access,
    element: Element,
    registers: Vec<Type>,
    /// The addresses of its pieces, in order.
    pieces: Vec<Value>,
    /// The type of a piece: a register, or an element where neighbours in a register are not so in memory.
    piece: Type,
}

impl Lowering<'_> {
    pub fn wmma(&mut self, instruction: &mut Instruction) -> Result {
        if self.program[self.id].version < ALIGNED_VERSION {
            instruction.require(&[Word::Sync])?;
        } else {
            take_convergence(instruction)?;
        }
        match instruction.require(&[Word::Load, Word::Store, Word::Mma])? {
            Word::Load => self.load_fragment(instruction),
            Word::Store => self.store_fragment(instruction),
            _ => self.multiply_fragments(instruction),
        }
    }

    fn load_fragment(&mut self, instruction: &mut Instruction) -> Result {
        let matrix = instruction.require(&[Word::A, Word::B, Word::C])?;
        let ([destination, address], stride) = instruction.operands_and_optional()?;
        let transfer = self.locate_fragment(instruction, matrix, address, stride)?;
        let pieces: Vec<_> =
            transfer.pieces.iter().map(|&piece| self.load(transfer.access, piece, transfer.piece)).collect();
        let per_register = (transfer.element.register().bits() / transfer.piece.bits()) as usize;
        let loaded: Vec<_> = pieces.chunks(per_register).map(|parts| self.concat(parts)).collect();
        let repeated: Vec<_> = loaded.into_iter().cycle().take(transfer.registers.len()).collect();
        self.write_fragment(destination, &repeated)
    }

    fn store_fragment(&mut self, instruction: &mut Instruction) -> Result {
        let matrix = instruction.require(&[Word::D])?;
        let ([address, source], stride) = instruction.operands_and_optional()?;
        let transfer = self.locate_fragment(instruction, matrix, address, stride)?;
        let [registers] = self.read_fragments([source], [transfer.registers])?;
        let pieces: Vec<_> =
            registers.into_iter().flat_map(|whole| self.split(whole, transfer.piece)).collect();
        for (address, piece) in transfer.pieces.into_iter().zip(pieces) {
            self.store(transfer.access, address, piece);
        }
        Ok(())
    }

    fn locate_fragment(
        &mut self,
        instruction: &mut Instruction,
        matrix: Word,
        address: &Spanned<Operand>,
        stride: Option<&Spanned<Operand>>,
    ) -> Result<Transfer> {
        let is_factor = matches!(matrix, Word::A | Word::B);
        let element = element(instruction.ty(if is_factor { FACTORS } else { ACCUMULATORS })?);
        let shape @ [m, n, k] = take_shape(instruction)?;
        let cut = Cut::new(instruction, shape, element)?;
        let by_rows = instruction.require_choice(LAYOUTS)?;
        let (role, [rows, columns], lines_are_rows) = match matrix {
            Word::A => (if cut.is_swapped { Role::Right } else { Role::Left }, [m, k], true),
            Word::B => (if cut.is_swapped { Role::Left } else { Role::Right }, [k, n], false),
            _ => (Role::Accumulator, [m, n], !cut.is_swapped),
        };
        let is_contiguous = by_rows == lines_are_rows;
        if element.bits() < 8 && !is_contiguous {
            return Err(Error::invalid("with less than a byte to an element, A is `.row` and B is `.col`"));
        }
        let (space, start) = self.address(address, instruction.space_among(&[Global, Shared])?)?;
        let stride = match stride {
            Some(stride) => self.read(stride, B32)?,
            None => self.i32(if by_rows { columns } else { rows }),
        };
        self.perform(Matrix::Meet, &[]);

        // The distances in bytes between lines, and between pieces along one.
        let piece = match element.per_register() == 1 || is_contiguous {
            true => element.register(),
            false => Type::integer(element.bits() / 8),
        };
        let stride = self.resize(stride, space.address_type(), false);
        let pitch = match element.bits() {
            bits @ ..8 => self.binary(Binary::UDiv, stride, u64::from(8 / bits)),
            bits => self.mul(stride, u64::from(bits / 8)),
        };
        let size = self.constant(space.address_type(), piece.bytes().into());
        let steps = if is_contiguous { [pitch, size] } else { [size, pitch] };

        let per_lane = if is_factor { element.per_register() } else { 2 } * element.bits() / piece.bits();
        let lane = self.lane();
        let (line, position) = self.place_in_tile(lane);
        let first = self.mul(position, u64::from(per_lane));
        let own = advance(self, start, [line, first], steps);
        let places = cut.tiles(role, element).into_iter().flat_map(|(down, along)| {
            (0..per_lane).map(move |index| [down * LINES, along * QUAD * per_lane + index])
        });
        let pieces = places.map(|place| {
            let counts = place.map(|count| self.i32(count));
            advance(self, own, counts, steps)
        });
        let pieces: Vec<_> = pieces.collect();
        let action = if matrix == Word::D { Action::Store } else { Action::Load };
        pieces.iter().try_for_each(|&address| self.check_access(action, space, address, piece.bytes()))?;
        let (access, registers) = (Access::weak(space), cut.registers(role, element));
        Ok(Transfer { access, element, registers, pieces, piece })
    }

    fn multiply_fragments(&mut self, instruction: &mut Instruction) -> Result {
        let shape = take_shape(instruction)?;
        let by_rows = [instruction.require_choice(LAYOUTS)?, instruction.require_choice(LAYOUTS)?];
        let product = take_product(instruction, true)?;
        let cut = Cut::new(instruction, shape, product.a)?;
        if product.a != product.b || product.a.bits() < 8 && by_rows != [true, false] {
            return Err(Error::invalid(
                "`wmma` needs factors of one type, and `.row.col` if it is below a byte",
            ));
        }
        let keeps_finite = product.a == Element::F16
            && self.program[self.id].version < UNSATURATED_VERSION
            && instruction.flag(Word::Satfinite);

        let depth = cut.k / line_length(product.a);
        let product = Product { height: cut.height as u8, depth: depth as u8, ..product };
        let [d, a, b, c] = instruction.operands()?;
        let roles = [(Role::Left, product.a), (Role::Right, product.b), (Role::Accumulator, product.c)];
        let [left, right, sums] = self.read_fragments(
            if cut.is_swapped { [b, a, c] } else { [a, b, c] },
            roles.map(|(role, element)| cut.registers(role, element)),
        )?;
        let [per_left, per_right, per_sum] = product.operands().map(|types| types.len());
        let mut results = Vec::new();
        for (part, sums) in sums.chunks(per_sum).enumerate() {
            let (down, across) = (part / cut.across as usize, part % cut.across as usize);
            let args =
                [&left[down * per_left..][..per_left], &right[across * per_right..][..per_right], sums];
            results.extend(self.perform(Matrix::Multiply(product), &args.concat()));
        }
        if keeps_finite {
            results.iter_mut().for_each(|register| *register = make_finite(self, *register));
        }
        self.write_fragment(d, &results)
    }
}

/// Takes so many steps of each size.
fn advance(builder: &mut Builder, start: Value, counts: [Value; 2], steps: [Value; 2]) -> Value {
    let mut distances = [0, 1].map(|axis| {
        let count = builder.resize(counts[axis], builder.ty(start), false);
        builder.mul(steps[axis], count)
    });
    // A constant goes last, where it can become part of the access.
    distances.sort_by_key(|&distance| builder.function.as_constant(distance).is_some());
    distances.into_iter().fold(start, |address, distance| builder.add(address, distance))
}

/// In a register of `f32` or `f16`, replaces infinities by the nearest finite numbers, and NaN by zero.
fn make_finite(builder: &mut Builder, register: Value) -> Value {
    let format = if builder.ty(register) == Type::F32 { Format::F32 } else { Format::F16 };
    let greatest = format.ty().infinity() - 1;
    let numbers = read_lanes(builder, register, format, false).into_iter().map(|number| {
        let below = builder.binary(Binary::FMin, number, greatest);
        let finite = builder.binary(Binary::FMax, below, greatest | format.ty().sign_bit());
        let is_nan = builder.is_nan(number);
        let finite = builder.replace_if(is_nan, 0, finite);
        format.encode(builder, finite)
    });
    let numbers: Values = numbers.collect();
    builder.concat(&numbers)
}
