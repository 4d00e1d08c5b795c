//! PTX text, and positions in it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::Error;

/// The text of one PTX module, under the name that diagnostics give it. Cheap to clone.
#[derive(Clone)]
pub struct Source(Arc<Contents>);

struct Contents {
    id: SourceId,
    name: String,
    text: String,
}

/// Unique in the process, so that the spans of different programs cannot be confused. Zero is no source.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct SourceId(u32);

impl Source {
    /// The longest text that can be parsed.
    pub const MAX_BYTES: usize = 1 << 30;

    /// Wraps text, less any byte order mark and final NULs.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        static NEXT_ID: AtomicU32 = AtomicU32::new(1);
        let mut text = text.into();
        text.truncate(text.trim_end_matches('\0').len());
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        let id = SourceId(NEXT_ID.fetch_add(1, Ordering::Relaxed));
        Self(Arc::new(Contents { id, name: name.into(), text }))
    }

    /// Wraps the contents of a file. Bytes that are not UTF-8 become U+FFFD, which is harmless in
    /// comments and strings.
    pub fn from_bytes(name: impl Into<String>, bytes: &[u8]) -> Result<Self, Error> {
        Self::from_vec(name, bytes.to_vec())
    }

    /// Like [`from_bytes`](Self::from_bytes), without the copy.
    pub fn from_vec(name: impl Into<String>, bytes: Vec<u8>) -> Result<Self, Error> {
        let text = String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        let source = Self::new(name, text);
        match source.text().find('\0') {
            None => Ok(source),
            Some(nul) => Err(Error::invalid("PTX is ASCII or UTF-8 text, but this is binary or UTF-16")
                .at(source.span(nul..nul + 1))
                .in_source(&source)),
        }
    }

    /// The name given at creation.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The whole text.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The span of a range of bytes of the text.
    pub fn span(&self, bytes: Range<usize>) -> Span {
        let narrow = |offset| u32::try_from(offset).unwrap_or(u32::MAX);
        Span { source: self.0.id, start: narrow(bytes.start), end: narrow(bytes.end) }
    }

    /// Whether the span belongs to this source.
    pub fn contains(&self, span: Span) -> bool {
        span.source == self.0.id && self.text().get(span.range()).is_some()
    }

    /// The text of one of this source's spans.
    pub fn slice(&self, span: Span) -> &str {
        self.text().get(span.range()).unwrap_or_default()
    }

    /// Where one of this source's spans starts. This reads all the text before it.
    pub fn position(&self, span: Span) -> Position {
        let before = self.text().get(..span.range().start).unwrap_or_default();
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Position {
            line: 1 + before.bytes().filter(|&byte| byte == b'\n').count(),
            column: 1 + before[line_start..].chars().count(),
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Source({:?}, {} bytes)", self.name(), self.text().len())
    }
}

/// A line and a column in characters, both counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The line.
    pub line: usize,
    /// The column.
    pub column: usize,
}

/// A range of bytes in one [`Source`]. The default span is in none, and suits generated code.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Span {
    source: SourceId,
    start: u32,
    end: u32,
}

impl Span {
    /// The bytes that it covers.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// From the start of this span to the end of a later one.
    pub fn to(self, last: Span) -> Span {
        Span { end: last.end, ..self }
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.range().fmt(f)
    }
}
