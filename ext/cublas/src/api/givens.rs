//! The routines that construct plane rotations. A kernel does it for both pointer modes, so that they agree.

use crate::argument::Pointer;
use crate::error::Result;
use crate::handle::Handle;
use crate::kernel::{GIVENS, Kernel, parameter};
use crate::operand::{Element, check_execution};
use crate::scratch::Numbers;

routines! {
    cublasSrotg_v2 | cublasDrotg_v2 => |handle, a, b, c, s| plain(handle, [a, b, c, s]),
    cublasRotgEx => |handle, a, b, ab_type, c, s, cs_type, execution| {
        check_execution(ab_type, execution)?;
        plain(handle, [a.of(ab_type), b.of(ab_type), c.of(cs_type), s.of(cs_type)])
    },
    cublasSrotmg_v2 | cublasDrotmg_v2 => |handle, d1, d2, x1, y1, out| modified(handle, [d1, d2, x1, y1, out]),
    cublasRotmgEx => |handle, d1, d1_type, d2, d2_type, x1, x1_type, y1, y1_type, out, out_type, execution| {
        check_execution(d1_type, execution)?;
        modified(handle, [d1.of(d1_type), d2.of(d2_type), x1.of(x1_type), y1.of(y1_type), out.of(out_type)])
    },
}

fn plain(handle: &Handle, [a, b, c, s]: [Pointer; 4]) -> Result {
    construct(handle, "givens", [("a", a, 1), ("b", b, 1), ("c", c, 1), ("s", s, 1)])
}

fn modified(handle: &Handle, [d1, d2, x1, y1, out]: [Pointer; 5]) -> Result {
    let numbers = [("d1", d1, 1), ("d2", d2, 1), ("x1", x1, 1), ("y1", y1, 1), ("param", out, 5)];
    construct(handle, "givens_modified", numbers)
}

fn construct<const N: usize>(handle: &Handle, name: &'static str, numbers: [Numbers; N]) -> Result {
    let element = Element::of(numbers[0].1.ty)?;
    numbers.iter().try_for_each(|(name, place, _)| element.expect(name, place.ty))?;
    handle.with_on_device(numbers, true, |addresses| {
        let kernel = Kernel { source: &GIVENS, name, block: [1, 1] };
        kernel.launch(element, handle.stream, [1, 1], &addresses.each_ref().map(parameter))
    })
}
