//! Changes to PTX that mostly keep it parsing, so that they reach the later stages.

use std::ops::Range;

use fastrand::Rng;

const NUMBERS: &str = "0 1 -1 2 3 7 8 16 31 32 33 63 64 65 255 1024 65536 2147483647 2147483648 4294967295 \
    4294967296 1099511627776 9223372036854775807 9223372036854775808 18446744073709551615 0f7fc00000 1.5 _";
const MODIFIERS: &str = ".pred .b8 .b16 .b32 .b64 .b128 .u8 .u16 .u32 .u64 .s8 .s16 .s32 .s64 .f16 .f16x2 .bf16 .f32 \
    .f64 .v2 .v4 .reg .param .local .shared .const .global .volatile .sat .ftz .rn .rz .rzi .wide .hi .cc .x";
const STATEMENTS: [&str; 7] =
    ["ret;", "exit;", "trap;", "bar.sync 0;", "bar.arrive 1, 64;", "bar.warp.sync -1;", "membar.gl;"];

/// The text with one word or statement changed.
pub fn once(text: &str, random: &mut Rng) -> String {
    let (range, new) = match random.bool() {
        true => change_word(text, random),
        false => change_statement(text, random),
    }
    .unwrap_or_default();
    [&text[..range.start], &new, &text[range.end..]].concat()
}

type Change = Option<(Range<usize>, String)>;

fn change_word(text: &str, random: &mut Rng) -> Change {
    let words = words(text);
    let word = random.choice(&words)?.clone();
    let is_modifier = |word: &Range<usize>| text[word.clone()].starts_with('.');
    let first = |word: &Range<usize>| text.as_bytes()[word.start];
    let among = |choices: Vec<&str>, random: &mut Rng| random.choice(choices).map(str::to_owned);
    let new = match random.u8(..8) {
        0 if is_modifier(&word) => String::new(),
        1 if is_modifier(&word) => {
            text[word.clone()].to_owned() + &among(MODIFIERS.split(' ').collect(), random)?
        }
        2..=4 if is_modifier(&word) => among(MODIFIERS.split(' ').collect(), random)?,
        choice if !is_modifier(&word) && (choice < 2 || first(&word).is_ascii_digit()) => {
            among(NUMBERS.split(' ').collect(), random)?
        }
        _ => {
            let alike = words.iter().filter(|other| first(other) == first(&word));
            among(alike.map(|other| &text[other.clone()]).collect(), random)?
        }
    };
    Some((word, new))
}

fn change_statement(text: &str, random: &mut Rng) -> Change {
    let statements = statements(text);
    let [here, other] = [random.choice(&statements)?.clone(), random.choice(&statements)?.clone()];
    let (before, after) = (here.start..here.start, here.end..here.end);
    let words = words(text);
    let word_where = |fits: &dyn Fn(&Range<usize>) -> bool, random: &mut Rng| {
        Some(&text[random.choice(words.iter().filter(|word| fits(word)).collect::<Vec<_>>())?.clone()])
    };
    let guard =
        word_where(&|word| text[..word.start].ends_with('@'), random).map(|name| format!(" @{name} "));
    Some(match random.u8(..7) {
        0 => (here, String::new()),
        1 => (after, text[other].into()),
        2 => (before, guard?),
        3 => (after, guard.unwrap_or_default() + random.choice(STATEMENTS)?),
        4 => (after, format!(" label{}: ", random.u8(..))),
        _ => {
            let label = word_where(&|word| text[word.end..].starts_with(':'), random)?;
            (after, format!("{} bra {label};", guard.unwrap_or_default()))
        }
    })
}

/// Names, numbers and modifiers.
fn words(text: &str) -> Vec<Range<usize>> {
    let mut words: Vec<Range<usize>> = Vec::new();
    for (at, byte) in text.bytes().enumerate() {
        let continues = byte.is_ascii_alphanumeric() || b"_$%".contains(&byte);
        match words.last_mut() {
            Some(word) if continues && word.end == at => word.end += 1,
            _ if continues || byte == b'.' => words.push(at..at + 1),
            _ => {}
        }
    }
    words
}

fn statements(text: &str) -> Vec<Range<usize>> {
    let start = |end: usize| text[..end].rfind([';', ':', '\n']).map_or(0, |at| at + 1);
    text.match_indices(';').map(|(end, _)| start(end)..end + 1).collect()
}
