//! What the kernels take. The structs are those of `kernels/common.h`.

use crate::argument::Pointer;
use crate::error::{Error, Result};
use crate::sys::{cublasOperation_t, cudaDataType};

/// The types that kernels are compiled for.
#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    F16,
    Bf16,
    F32,
    F64,
}

/// Whether a number is an element, or of the type in which elements are computed with.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum Format {
    Element,
    Real,
}

impl Element {
    pub fn of(ty: cudaDataType) -> Result<Self> {
        let element = [Self::F16, Self::Bf16, Self::F32, Self::F64].into_iter().find(|one| one.ty() == ty);
        element.ok_or_else(|| {
            Error::unsupported(format_args!(
                "data type {} is not implemented; f16, bf16, f32 and f64 are",
                ty.0
            ))
        })
    }

    fn ty(self) -> cudaDataType {
        match self {
            Self::F16 => cudaDataType::CUDA_R_16F,
            Self::Bf16 => cudaDataType::CUDA_R_16BF,
            Self::F32 => cudaDataType::CUDA_R_32F,
            Self::F64 => cudaDataType::CUDA_R_64F,
        }
    }

    pub fn name(self) -> &'static str {
        ["f16", "bf16", "f32", "f64"][self as usize]
    }

    pub fn size(self) -> i64 {
        [2, 2, 4, 8][self as usize]
    }

    fn real(self) -> Self {
        if self == Self::F64 { self } else { Self::F32 }
    }

    /// Fails unless the operand `name` has this type.
    pub fn expect(self, name: &str, ty: cudaDataType) -> Result {
        let other = Self::of(ty)?;
        if other == self {
            return Ok(());
        }
        Err(Error::unsupported(format_args!("{name} is {}, where only {} fits", other.name(), self.name())))
    }

    pub fn format(self, name: &str, ty: cudaDataType) -> Result<Format> {
        if ty == self.ty() {
            Ok(Format::Element)
        } else {
            self.real().expect(name, ty).map(|()| Format::Real)
        }
    }
}

/// Checks the type in which an `Ex` function is asked to compute with elements of type `ty`.
pub fn check_execution(ty: cudaDataType, execution: cudaDataType) -> Result {
    Element::of(ty)?.real().expect("the execution type", execution)
}

#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Immediate,
    AtAddress,
    ImmediateUnlessZeroAtAddress,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Scalar {
    source: Source,
    format: Format,
    address: u64,
    bits: u64,
}

impl Scalar {
    /// A number on the host is read now, and one on the device when the kernel runs.
    pub fn new(name: &str, pointer: Pointer, element: Element, is_on_device: bool) -> Result<Self> {
        let format = element.format(name, pointer.ty)?;
        if is_on_device {
            return Ok(Self { source: Source::AtAddress, format, address: pointer.non_null(name)?, bits: 0 });
        }
        Ok(Self { source: Source::Immediate, format, address: 0, bits: pointer.bits(name)? })
    }

    pub fn is_known_zero(self, element: Element) -> bool {
        let stored = if let Format::Real = self.format { element.real() } else { element };
        let sign = 1 << (8 * stored.size() - 1);
        self.source == Source::Immediate && self.bits & !sign == 0
    }

    /// Zero if this is zero, and otherwise `value`. The element must be f32 or f64.
    pub fn zero_or(self, value: f32, element: Element) -> Self {
        let bits = if element == Element::F64 { f64::from(value).to_bits() } else { value.to_bits().into() };
        match self.source {
            _ if self.is_known_zero(element) => self,
            Source::Immediate => Self { bits, ..self },
            _ => Self { source: Source::ImmediateUnlessZeroAtAddress, bits, ..self },
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Vector {
    first: u64,
    step: i64,
}

impl Vector {
    pub fn new(name: &str, pointer: Pointer, step: i64, length: i64, element: Element) -> Result<Self> {
        element.expect(name, pointer.ty)?;
        if length > 0 {
            pointer.non_null(name)?;
        }
        Ok(Self { first: pointer.at(first_index(step, length)).address(), step })
    }
}

/// With a negative step, a vector starts at the far end of its array.
fn first_index(step: i64, length: i64) -> i64 {
    step.min(0).wrapping_mul(1 - length.max(1))
}

/// A batch of matrices as the program gives it: the pointer, the leading dimension (or a vector's step), and
/// the elements from one matrix to the next.
pub type Stored = (Pointer, i64, i64);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Matrices {
    base: u64,
    offset: i64,
    pub row_step: i64,
    pub column_step: i64,
    batch_distance: i64,
    indirect: i32,
    format: Format,
}

impl Matrices {
    /// `shape` is the rows and columns after `operation`.
    pub fn new(
        name: &str,
        stored: Stored,
        operation: cublasOperation_t,
        shape: [i64; 2],
        element: Element,
    ) -> Result<Self> {
        let (leading, transposes) = (stored.1, transposes(operation)?);
        let least = shape[usize::from(transposes)].max(1);
        require!(
            leading >= least,
            "the leading dimension of {name} is {leading}, and must be at least {least}"
        );
        let matrices = Self::with_steps(name, stored, [1, leading], element)?;
        Ok(if transposes { matrices.transposed() } else { matrices })
    }

    /// Vectors, as matrices of one column.
    pub fn column(name: &str, stored: Stored, length: i64, element: Element) -> Result<Self> {
        let (pointer, step, _) = stored;
        require!(step != 0, "the increment of {name} is zero");
        let offset = first_index(step, length).wrapping_mul(Element::of(pointer.ty)?.size());
        Ok(Self { offset, ..Self::with_steps(name, stored, [step, 0], element)? })
    }

    fn with_steps(
        name: &str,
        (pointer, _, stride): Stored,
        steps: [i64; 2],
        element: Element,
    ) -> Result<Self> {
        Ok(Self {
            base: pointer.address(),
            offset: 0,
            row_step: steps[0],
            column_step: steps[1],
            batch_distance: (if pointer.is_list { 1 } else { stride }).wrapping_mul(pointer.size() as i64),
            indirect: pointer.is_list.into(),
            format: element.format(name, pointer.ty)?,
        })
    }

    pub fn is_null(self) -> bool {
        self.base == 0
    }

    pub fn transposed(self) -> Self {
        Self { row_step: self.column_step, column_step: self.row_step, ..self }
    }

    /// The part that starts at this row and column.
    pub fn at(self, row: i64, column: i64, element: Element) -> Self {
        Self {
            offset: self.offset + (row * self.row_step + column * self.column_step) * element.size(),
            ..self
        }
    }

    /// The first `rows` rows, from last to first.
    pub fn upside_down(self, rows: i64, element: Element) -> Self {
        Self { row_step: -self.row_step, ..self.at(rows - 1, 0, element) }
    }

    /// Without the first `count` of the batch.
    pub fn skip(self, count: i64) -> Self {
        Self { base: self.base.wrapping_add_signed(count.wrapping_mul(self.batch_distance)), ..self }
    }
}

pub fn transposes(operation: cublasOperation_t) -> Result<bool> {
    match operation {
        cublasOperation_t::CUBLAS_OP_N => Ok(false),
        cublasOperation_t::CUBLAS_OP_T | cublasOperation_t::CUBLAS_OP_C => Ok(true),
        _ => Err(Error::invalid(format_args!("{} is not CUBLAS_OP_N, _T or _C", operation.0))),
    }
}

pub fn check_sizes<const N: usize>(sizes: [(&str, i64); N]) -> Result {
    for (name, size) in sizes {
        require!(size >= 0, "{name} is {size}, and must not be negative");
    }
    Ok(())
}
