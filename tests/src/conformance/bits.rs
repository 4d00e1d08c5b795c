//! Logic, shifts and bit fields. The models go bit by bit.

use super::integer::Integer;
use super::{Batch, Case, Count, Expect, Form};

pub fn cases() -> Vec<Case> {
    vec![
        Case::forms("bits::logic_and_fields", logic_and_fields),
        Case::forms("bits::logic_and_fields_in_warps", || {
            Batch::from(logic_and_fields()).in_warps().immediates(0)
        }),
        Case::forms("bits::lop3", || Batch::from(lop3()).rows(128).immediates(0)),
    ]
}

fn logic_and_fields() -> Vec<Form> {
    let families = [
        predicates,
        logic::<u16>,
        logic::<u32>,
        logic::<u64>,
        right_shift::<u16>,
        right_shift::<i16>,
        right_shift::<u32>,
        right_shift::<i32>,
        right_shift::<u64>,
        right_shift::<i64>,
        counts::<u32>,
        counts::<u64>,
        fields::<u32>,
        fields::<i32>,
        fields::<u64>,
        fields::<i64>,
        bounded_counts,
        permutations,
        rotated_products::<u16>,
        rotated_products::<u32>,
        rotated_products::<u64>,
    ];
    families.iter().flat_map(|forms| forms()).collect()
}

/// Past the top, a signed number repeats its sign.
fn bit(value: impl Integer, index: u64) -> bool {
    value.into() >> index.min(127) & 1 == 1
}

fn from_bits<T: Integer>(bit: impl Fn(u64) -> bool) -> T {
    T::from_word((0..T::BITS.into()).filter(|&index| bit(index)).map(|index| 1 << index).sum())
}

fn predicates() -> Vec<Form> {
    vec![
        Form::new("and.pred", |a: bool, b: bool| a && b),
        Form::new("or.pred", |a: bool, b: bool| a || b),
        Form::new("xor.pred", |a: bool, b: bool| a != b),
        Form::new("not.pred", |a: bool| !a),
        Form::new("and.pred %0, !%1, %2;", |a: bool, b: bool| !a && b),
    ]
}

fn logic<T: Integer>() -> Vec<Form> {
    let text = |opcode| format!("{opcode}.b{}", T::BITS);
    vec![
        Form::new(text("and"), |a: T, b: T| from_bits::<T>(|index| bit(a, index) && bit(b, index))),
        Form::new(text("or"), |a: T, b: T| from_bits::<T>(|index| bit(a, index) || bit(b, index))),
        Form::new(text("xor"), |a: T, b: T| from_bits::<T>(|index| bit(a, index) != bit(b, index))),
        Form::new(text("not"), |a: T| from_bits::<T>(|index| !bit(a, index))),
        Form::new(text("cnot"), |a: T| T::wrap((a.word() == 0).into())),
        Form::new(text("shl"), |a: T, Count(by)| {
            from_bits::<T>(|index| index.checked_sub(by.into()).is_some_and(|from| bit(a, from)))
        }),
        Form::new(text("shr"), shifted_right::<T>),
    ]
}

fn shifted_right<T: Integer>(a: T, Count(by): Count) -> T {
    from_bits(|index| bit(a, index + u64::from(by)))
}

fn right_shift<T: Integer>() -> Vec<Form> {
    vec![Form::new(format!("shr.{}", T::name()), shifted_right::<T>)]
}

fn counts<T: Integer>() -> Vec<Form> {
    let (text, width) = (|opcode| format!("{opcode}.b{}", T::BITS), u64::from(T::BITS));
    let single_bits = || (0..width).map(|index| [1 << index]);
    let insert = |field: T, base: T, Count(position), Count(length)| {
        let [position, length] = [position, length].map(|count| u64::from(count % 256));
        let is_inside = |index| (position..position + length).contains(&index);
        from_bits::<T>(|index| if is_inside(index) { bit(field, index - position) } else { bit(base, index) })
    };
    vec![
        Form::new(text("popc"), move |a: T| (0..width).filter(|&index| bit(a, index)).count() as u32),
        Form::new(text("clz"), move |a: T| {
            (0..width).rev().take_while(|&index| !bit(a, index)).count() as u32
        })
        .also(single_bits()),
        Form::new(text("brev"), move |a: T| from_bits::<T>(|index| bit(a, width - 1 - index))),
        Form::new(text("bfi"), insert).registers_only(),
    ]
}

fn fields<T: Integer>() -> Vec<Form> {
    let ty = T::name();
    let highest = |a: T| (0..T::BITS).rev().find(|&index| bit(a, index.into()) != (a.into() < 0));
    let extract = |a: T, Count(position), Count(length)| {
        let [position, length] = [position, length].map(|count| u64::from(count % 256));
        let sign = T::is_signed() && length > 0 && bit(a, position + length - 1);
        from_bits::<T>(|index| if index < length { bit(a, position + index) } else { sign })
    };
    vec![
        Form::new(format!("bfind.{ty}"), move |a: T| highest(a).unwrap_or(u32::MAX)),
        Form::new(format!("bfind.shiftamt.{ty}"), move |a: T| {
            highest(a).map_or(u32::MAX, |index| T::BITS - 1 - index)
        }),
        Form::new(format!("bfe.{ty}"), extract).registers_only(),
    ]
}

/// The instructions that either clamp or wrap a count.
fn bounded_counts() -> Vec<Form> {
    let forms = |mode: &'static str| {
        let bound = move |Count(count)| u64::from(if mode == "clamp" { count.min(32) } else { count % 32 });
        let pair = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        [
            Form::new(format!("shf.l.{mode}.b32"), move |low, high, by| {
                (pair(low, high) << bound(by) >> 32) as u32
            }),
            Form::new(format!("shf.r.{mode}.b32"), move |low, high, by| {
                (pair(low, high) >> bound(by)) as u32
            }),
            Form::new(format!("szext.{mode}.u32"), move |a: u32, length| {
                from_bits::<u32>(|index| index < bound(length) && bit(a, index))
            }),
            Form::new(format!("szext.{mode}.s32"), move |a: i32, length| {
                from_bits::<i32>(|index| bound(length) > 0 && bit(a, index.min(bound(length) - 1)))
            }),
            Form::new(format!("bmsk.{mode}.b32"), move |position, length| {
                from_bits::<u32>(|index| (bound(position)..bound(position) + bound(length)).contains(&index))
            }),
        ]
    };
    let fns = Form::new("fns.b32", find_nth_set).random(|random| {
        [random.u32(..).into(), random.u64(0..32), random.i32(-12..=12).cast_unsigned().into()]
    });
    let fullest = [
        [u32::MAX, 0, 32],
        [u32::MAX, 0, 33],
        [u32::MAX, 31, -32_i32 as u32],
        [u32::MAX, 31, -33_i32 as u32],
    ];
    ["clamp", "wrap"]
        .into_iter()
        .flat_map(forms)
        .chain([fns.also(fullest.map(|row| row.map(u64::from)))])
        .collect()
}

fn find_nth_set(mask: u32, Count(base): Count, offset: i32) -> Expect<u32> {
    if base > 31 {
        return Expect::Any;
    }
    let (is_set, skipped) =
        (|&index: &u32| bit(mask, index.into()), offset.unsigned_abs().saturating_sub(1) as usize);
    let found = match offset {
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base).rev().filter(is_set).nth(skipped),
    };
    Expect::Exactly(found.unwrap_or(u32::MAX))
}

fn permutations() -> Vec<Form> {
    let byte = |a: [u8; 4], b: [u8; 4], index: u32| {
        if index < 4 { a[index as usize] } else { b[index as usize - 4] }
    };
    let mode = |name, source: fn(u32, u32) -> u32| {
        Form::new(format!("prmt.b32.{name}"), move |a, b, c: u32| {
            [0, 1, 2, 3].map(|place| byte(a, b, source(c % 4, place)))
        })
    };
    vec![
        Form::new("prmt.b32", move |a, b, c: u32| {
            [0, 1, 2, 3].map(|place| c >> (4 * place)).map(|selector| match byte(a, b, selector % 8) {
                picked if selector & 8 == 0 => picked,
                0x80.. => 0xff,
                _ => 0,
            })
        }),
        mode("f4e", |selector, place| selector + place),
        mode("b4e", |selector, place| (8 + selector - place) % 8),
        mode("rc8", |selector, _| selector),
        mode("ecl", u32::max),
        mode("ecr", u32::min),
        mode("rc16", |selector, place| selector % 2 * 2 + place % 2),
    ]
}

fn lop3() -> Vec<Form> {
    let look_up = |table: u8, inputs: [u32; 3]| {
        from_bits::<u32>(|index| {
            bit(table, inputs.iter().fold(0, |row, &input| 2 * row + u64::from(bit(input, index))))
        })
    };
    let plain = (0..=255).map(|table| {
        Form::new(format!("lop3.b32 %0, %1, %2, %3, {table};"), move |a, b, c| look_up(table, [a, b, c]))
    });
    let with_predicates = [
        Form::new("lop3.or.b32 %0|%1, %2, %3, %4, 0x80, %5;", |a: u32, b: u32, c: u32, q: bool| {
            (a & b & c, a & b & c != 0 || q)
        }),
        Form::new(
            "lop3.and.b32 _|%0, %1, %2, %3, 0xF0 & 0xCC & ~0xAA, !%4;",
            |a: u32, b: u32, c: u32, q: bool| a & b & !c != 0 && !q,
        ),
    ];
    plain.chain(with_predicates).collect()
}

/// The first is what nvcc makes of a product that is rotated, and the second only looks like it.
fn rotated_products<T: Integer>() -> Vec<Form> {
    let (bits, factor) = (T::BITS, T::from_word(0x9e37_79b1_85eb_ca87).word());
    let form = |left: u32| {
        let text = format!(
            ".reg .b{bits} low; mul.lo.u{bits} low, %1, {factor}; shr.u{bits} low, low, {};
             mul.lo.u{bits} %0, %1, {}; or.b{bits} %0, low, %0;",
            bits - 11,
            T::from_word(factor << left).word()
        );
        Form::new(text, move |a: T| {
            let product = T::from_word(a.word().wrapping_mul(factor)).word();
            T::from_word(product << left | product >> (bits - 11))
        })
    };
    vec![form(11), form(10)]
}
