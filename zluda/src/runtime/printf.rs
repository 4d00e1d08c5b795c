//! Turns the records of [`ptx::abi::output`] into text. Kernels wrote them, so nothing in them is trusted.

use std::ffi::{CStr, c_int};

use ptx::abi::output::STDERR;

use crate::os::{Conversion, Stdio, Value};

/// The bound on widths and precisions, which would otherwise let one conversion ask for gigabytes.
const MAX_WIDTH: c_int = 1 << 16;

pub fn word(bytes: &[u8]) -> Option<u32> {
    bytes.first_chunk().copied().map(u32::from_le_bytes)
}

/// Formats records up to the first malformed one, and returns how many bytes they took.
pub fn format_records(records: &[u8], mut print: impl FnMut(Stdio, &[u8])) -> usize {
    let mut rest = records;
    while let Some(size) = word(rest)
        && let Some((record, next)) = rest.split_at_checked(size as usize)
        && let Some(items) = record.get(8..)
    {
        let stream = if word(&record[4..]) == Some(STDERR) { Stdio::Error } else { Stdio::Out };
        print(stream, &format(&mut Items(items)));
        rest = next;
    }
    records.len() - rest.len()
}

struct Items<'a>(&'a [u8]);

impl<'a> Items<'a> {
    fn number(&mut self) -> Option<u64> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u64::from_le_bytes(*bytes))
    }

    fn text(&mut self) -> Option<&'a CStr> {
        let text = CStr::from_bytes_until_nul(self.0).ok()?;
        self.0 = self.0.get((text.count_bytes() + 1).next_multiple_of(8)..).unwrap_or_default();
        Some(text)
    }
}

fn format(items: &mut Items) -> Vec<u8> {
    let mut rest = items.text().map(CStr::to_bytes).unwrap_or_default();
    let mut text = Vec::new();
    while let Some((&byte, after)) = rest.split_first() {
        rest = after;
        let mut after_conversion = after;
        // What is no conversion is printed as it stands.
        match (byte == b'%').then(|| convert(&mut after_conversion, items)).flatten() {
            Some(converted) => {
                text.extend(converted);
                rest = after_conversion;
            }
            None => text.push(byte),
        }
    }
    text
}

/// Formats the conversion that follows a `%`, and steps over it.
fn convert(format: &mut &[u8], items: &mut Items) -> Option<Vec<u8>> {
    let flags = take(format, b"-+ #0'");
    let width = amount(format, items)?;
    let precision = match format.strip_prefix(b".") {
        Some(rest) => {
            *format = rest;
            amount(format, items)?
        }
        None => -1,
    };
    let unused_bits = match take(format, b"hlLjzt") {
        b"hh" => 56,
        b"h" => 48,
        b"" => 32,
        _ => 0,
    };
    let letter = *format.split_off_first()?;
    let value = match letter {
        b'%' => return Some(vec![b'%']),
        b'd' | b'i' => Value::Signed((items.number()? << unused_bits) as i64 >> unused_bits),
        b'o' | b'u' | b'x' | b'X' => Value::Unsigned(items.number()? << unused_bits >> unused_bits),
        b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
            Value::Float(f64::from_bits(items.number()?))
        }
        b'c' => Value::Character(items.number()? as u8),
        b'p' => Value::Pointer(items.number()?),
        b's' => Value::Text(items.text()?),
        // It has an item, which we must not store through.
        b'n' => return items.number().map(|_| Vec::new()),
        _ => return None,
    };
    Conversion { flags, width, precision, letter }.format(value)
}

/// A width or a precision: digits, none for zero, or `*` for the next item.
fn amount(format: &mut &[u8], items: &mut Items) -> Option<c_int> {
    if let Some(rest) = format.strip_prefix(b"*") {
        *format = rest;
        return Some((items.number()? as c_int).clamp(-MAX_WIDTH, MAX_WIDTH));
    }
    let digits = take(format, b"0123456789").iter();
    Some(digits.fold(0, |amount, digit| (amount * 10 + c_int::from(digit - b'0')).min(MAX_WIDTH)))
}

fn take<'a>(format: &mut &'a [u8], allowed: &[u8]) -> &'a [u8] {
    let (taken, rest) = format.split_at(format.iter().take_while(|byte| allowed.contains(byte)).count());
    *format = rest;
    taken
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(text: &str) -> Vec<u8> {
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize((text.len() + 1).next_multiple_of(8), 0);
        bytes
    }

    fn number(value: i64) -> Vec<u8> {
        value.to_le_bytes().to_vec()
    }

    fn record(format: &str, items: &[Vec<u8>]) -> Vec<u8> {
        let body = [text(format), items.concat()].concat();
        [&(body.len() as u32 + 8).to_le_bytes()[..], &1u32.to_le_bytes(), &body].concat()
    }

    fn printed(records: &[u8]) -> String {
        let mut all = Vec::new();
        format_records(records, |_, text| all.extend_from_slice(text));
        String::from_utf8_lossy(&all).into_owned()
    }

    #[test]
    fn conversions_follow_c() {
        let integers = [0xffff_ffff, -1, -1, 0x1ff, 255, 65].map(number);
        assert_eq!(
            printed(&record("%d %u %lld %hhd %#06x %c%%", &integers)),
            "-1 4294967295 -1 -1 0x00ff A%"
        );
        let items = [number(-7), number(2), number(1.5f64.to_bits() as i64), text("abcdefgh"), number(16)];
        assert_eq!(printed(&record("[%*.*f] [%5.3s] %p", &items)), "[1.50   ] [  abc] 0x10");
    }

    #[test]
    fn what_is_no_conversion_is_printed_as_it_stands() {
        assert_eq!(printed(&record("%n%y %d %d 100%", &[number(8), number(1)])), "%y 1 %d 100%");
    }

    #[test]
    fn damaged_records_end_the_output() {
        let good = record("%s %99999999999d|", &[text("text"), number(1)]);
        assert_eq!(printed(&good).len(), "text |".len() + MAX_WIDTH as usize);
        for index in 0..good.len() {
            assert_eq!(printed(&good[..index]), "");
            for byte in [0, b'%', b'*', 0xff] {
                let mut damaged = good.clone();
                damaged[index] = byte;
                assert!(format_records(&damaged, |_, _| {}) <= damaged.len());
            }
        }
    }
}
