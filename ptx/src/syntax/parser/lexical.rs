//! Where tokens, comments and braces end. Each function takes text that starts with the thing it measures.

use memchr::{memchr, memmem};

fn is_word_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$')
}

/// Where the run of letters and digits from `start` ends.
fn word_end(text: &[u8], start: usize) -> usize {
    let mut end = start;
    while end < text.len() && is_word_byte(text[end]) {
        end += 1;
    }
    end
}

pub(super) fn line_length(text: &[u8]) -> usize {
    memchr(b'\n', text).unwrap_or(text.len())
}

/// A comment or one of the C preprocessor's line markers, if the text starts with a whole one.
fn comment_length(text: &[u8]) -> Option<usize> {
    match text {
        [b'/', b'/', ..] => Some(line_length(text)),
        [b'/', b'*', rest @ ..] => memmem::find(rest, b"*/").map(|end| end + 4),
        [b'#', rest @ ..] => match rest.trim_ascii_start() {
            [b'0'..=b'9', ..] | [b'l', b'i', b'n', b'e', ..] => Some(line_length(text)),
            _ => None,
        },
        _ => None,
    }
}

/// Space and comments.
pub(super) fn trivia_length(text: &[u8]) -> usize {
    let mut end = 0;
    while end < text.len() {
        match text[end] {
            b' ' | b'\t'..=b'\r' => end += 1,
            b'/' | b'#' if let Some(comment) = comment_length(&text[end..]) => end += comment,
            _ => break,
        }
    }
    end
}

/// An identifier, or 0.
pub(super) fn name_length(text: &[u8]) -> usize {
    match text {
        [b'a'..=b'z' | b'A'..=b'Z', ..] => word_end(text, 1),
        [b'_' | b'$' | b'%', next, ..] if is_word_byte(*next) => word_end(text, 2),
        _ => 0,
    }
}

/// A directive or modifier such as `.reg`, `.2d` or `.L2::128B`, or 0.
pub(super) fn dotted_length(text: &[u8]) -> usize {
    let mut end = match text {
        [b'.', next, ..] if is_word_byte(*next) => word_end(text, 2),
        _ => return 0,
    };
    while text[end..].starts_with(b"::") {
        end = word_end(text, end + 2);
    }
    end
}

/// A number, well formed or not, or 0.
pub(super) fn number_length(text: &[u8]) -> usize {
    let mut end = match text {
        [b'0', b'x' | b'X' | b'f' | b'F' | b'd' | b'D' | b'b' | b'B', ..] => return word_end(text, 2),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => word_end(text, 0),
        _ => return 0,
    };
    match text[end..] {
        [b'.', b'e' | b'E', b'0'..=b'9' | b'+' | b'-', ..] => end = word_end(text, end + 1),
        // The dot belongs to a directive, as in `.align 4.b8`.
        [b'.', b'a'..=b'z', ..] => {}
        [b'.', ..] => end = word_end(text, end + 1),
        _ => {}
    }
    match text[end - 1..] {
        [b'e' | b'E', b'+' | b'-', ..] => word_end(text, end + 1),
        _ => end,
    }
}

/// A string with its quotes, if it is closed. PTX has no escapes, so a Windows path can end in `\`.
pub(super) fn string_length(text: &[u8]) -> Option<usize> {
    memchr(b'"', text.strip_prefix(b"\"")?).map(|end| end + 2)
}

/// Any token, or one character that starts none.
pub(super) fn token_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let length = match bytes {
        [] => return 0,
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number_length(bytes),
        [b'.', ..] => dotted_length(bytes),
        [b'"', ..] => string_length(bytes).unwrap_or(1),
        [b'<', b'<' | b'=', ..] | [b'>', b'>' | b'=', ..] | [b'=' | b'!', b'=', ..] => 2,
        [b'&', b'&', ..] | [b'|', b'|', ..] | [b'/', b'*', ..] | [b'@', b'@', ..] => 2,
        _ => name_length(bytes),
    };
    if length == 0 { text.ceil_char_boundary(1) } else { length }
}

/// What a quick scan from `{` to its `}` found.
pub(super) struct Braces {
    pub length: usize,
    /// Whether there may be a declaration of a function, or of a global or constant variable, inside.
    pub has_symbols: bool,
}

/// Scans to the matching brace, if there is one.
pub(super) fn braces(text: &[u8]) -> Option<Braces> {
    let (mut end, mut depth, mut has_symbols) = (0, 0_usize, false);
    while end < text.len() {
        match text[end] {
            b'{' => depth += 1,
            b'}' if depth <= 1 => return Some(Braces { length: end + 1, has_symbols }),
            b'}' => depth -= 1,
            b'"' => end += string_length(&text[end..])? - 1,
            b'/' if text.get(end + 1).is_some_and(|next| b"/*".contains(next)) => {
                end += comment_length(&text[end..])? - 1;
            }
            b'.' => has_symbols |= may_declare_symbol(text, end),
            _ => {}
        }
        end += 1;
    }
    None
}

fn may_declare_symbol(text: &[u8], dot: usize) -> bool {
    match text[dot + 1..] {
        [b'f', b'u', b'n', b'c', ..] => true,
        // In `ld.global` and `ld.L1.global` the dot follows a word, but in `.align 4.global` a number.
        [b'g', b'l', b'o', b'b', ..] | [b'c', b'o', b'n', b's', ..] => {
            let word_start =
                text[..dot].iter().rposition(|&byte| !is_word_byte(byte)).map_or(0, |end| end + 1);
            !text[word_start].is_ascii_alphabetic()
        }
        _ => false,
    }
}
