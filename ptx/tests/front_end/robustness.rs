//! Damaged and extreme input gives an error or a result, never a panic or a stack overflow.

use ptx::syntax::MAX_NESTING;
use ptx::{ErrorKind, image};
use ptx_fuzz::parser as exercise;

use crate::{GRAMMAR, kernel, link, module};

#[test]
fn truncated_text() {
    let cuts = (0..GRAMMAR.len()).step_by(5);
    let accepted = cuts.clone().filter(|&length| exercise(&GRAMMAR.as_bytes()[..length])).count();
    assert!(0 < accepted && accepted < cuts.len() / 2);
}

#[test]
fn mutated_text() {
    const PIECES: [&str; 24] = [
        "",
        " ",
        "\n",
        "{",
        "}",
        "(",
        ")",
        "[",
        "]",
        "<9>",
        ",",
        ";",
        ":",
        ".",
        "\"",
        "/*",
        "#",
        "-",
        "|",
        "_",
        "é",
        "0",
        "e",
        "99999999999",
    ];
    let mut state = 1_u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % bound
    };
    let mut accepted = 0;
    for _ in 0..1000 {
        let mut text = GRAMMAR.as_bytes().to_vec();
        let start = below(text.len() - 4);
        text.splice(start..start + below(4), PIECES[below(PIECES.len())].bytes());
        accepted += usize::from(exercise(&text));
    }
    assert!((100..900).contains(&accepted), "{accepted}");
}

#[test]
fn damaged_images() {
    for sound in crate::image::samples() {
        for at in 0..sound.len() {
            if at >= 4 {
                assert!(image::sources("cut", &sound[..at], 86).is_err() || sound.starts_with(b"\x7fELF"));
            }
            for byte in [0, 1, 0x7f, 0xff] {
                let mut damaged = sound.clone();
                damaged[at] = byte;
                ptx_fuzz::images(&damaged);
            }
        }
    }
}

#[test]
fn nesting_fits_a_small_stack_up_to_the_limit_and_is_refused_past_it() {
    fn nested(depth: usize) -> [String; 6] {
        let nest =
            |open: &str, core: &str, close: &str| [&open.repeat(depth), core, &close.repeat(depth)].concat();
        [
            kernel(&nest("{", ".global .u8 x; ret;", "}")),
            kernel(&format!("mov {};", nest("{", "a", "}"))),
            kernel(&format!("mov {};", nest("(", "1", ")"))),
            kernel(&format!("mov {};", nest("~", "1", ""))),
            kernel(&format!("mov {};", nest("1?1:", "1", ""))),
            format!(".global .u8 x{} = {};", "[1]".repeat(depth), nest("{", "1", "}")),
        ]
    }
    let test = || {
        for items in nested(MAX_NESTING) {
            assert!(exercise(module(&items).as_bytes()));
        }
        for items in [nested(MAX_NESTING + 1), nested(20_000)].concat() {
            assert_eq!(
                link(&[&items]).and_then(|program| program.check()).unwrap_err().kind(),
                ErrorKind::Limit
            );
        }
    };
    std::thread::Builder::new().stack_size(512 << 10).spawn(test).unwrap().join().unwrap();
}

#[test]
fn a_long_chain_of_operators_needs_no_nesting() {
    let program = link(&[&format!(".global .u8 x[{}1];", "1+".repeat(20_000))]).unwrap();
    assert_eq!(program.variable("x").unwrap().size, 20_001);
}
