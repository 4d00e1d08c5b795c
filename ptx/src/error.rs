//! The compiler's diagnostics.

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::{Position, Source, Span};

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ErrorKind {
    /// The input is not valid PTX.
    Invalid,
    /// The input is valid, or NVIDIA's assembler may take it, but we cannot translate it.
    Unsupported,
    /// The input is larger or deeper than a limit allows.
    Limit,
    /// A bug in this crate.
    Internal,
}

/// Why PTX could not be parsed, linked or compiled.
///
/// It displays as one line, `name:line:column: message`, which quotes the offending text. A stage that
/// has only a span builds the error with [`at`](Self::at), and leaves the source to its caller.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    span: Option<Span>,
    source: Option<Source>,
}

/// Generated PTX has lines of megabytes, so diagnostics show no more than this of any text.
const EXCERPT_BYTES: usize = 80;

impl Error {
    /// An error of any kind, with no position yet.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), span: None, source: None }))
    }

    /// An [`ErrorKind::Invalid`] error.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// An [`ErrorKind::Unsupported`] error.
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    /// An [`ErrorKind::Limit`] error.
    pub fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    /// An [`ErrorKind::Internal`] error.
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    /// For a breach of the manual that NVIDIA's assembler can let pass, and that so must not fail a whole module.
    #[must_use]
    pub(crate) fn tolerated(mut self) -> Self {
        self.0.kind = ErrorKind::Unsupported;
        self
    }

    /// Points the error at `span`, unless it already points somewhere: the innermost span is the most exact.
    #[must_use]
    pub fn at(mut self, span: Span) -> Self {
        if span != Span::default() {
            self.0.span.get_or_insert(span);
        }
        self
    }

    /// Attaches `source` if the error's span lies in it.
    #[must_use]
    pub fn in_source(mut self, source: &Source) -> Self {
        if self.0.span.is_some_and(|span| source.contains(span)) {
            self.0.source = Some(source.clone());
        }
        self
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What is wrong, without the position.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The offending text.
    pub fn span(&self) -> Option<Span> {
        self.0.span
    }

    /// Where the offending text starts, once the source is attached.
    pub fn position(&self) -> Option<Position> {
        self.place().map(|(source, span)| source.position(span))
    }

    fn place(&self) -> Option<(&Source, Span)> {
        self.0.source.as_ref().zip(self.0.span)
    }

    /// The message above the offending line, underlined.
    pub fn render(&self) -> String {
        let Some((source, span)) = self.place() else { return format!("error: {}", self.message()) };
        let (text, span_start) = (source.text(), span.range().start);
        let Position { line, column } = source.position(span);

        let window_start = text.floor_char_boundary(span_start.saturating_sub(EXCERPT_BYTES));
        let before = text[window_start..span_start].rsplit('\n').next().unwrap_or_default();
        let rest = clip(&text[span_start..], 2 * EXCERPT_BYTES).lines().next().unwrap_or_default();
        let underlined = before.len()..before.len() + span.range().len().min(rest.len());

        let snippet = Snippet::source(format!("{before}{rest}"))
            .line_start(line)
            .annotation(AnnotationKind::Primary.span(underlined));
        let title = format!("{}:{line}:{column}: {}", source.name(), self.message());
        Renderer::plain().render(&[Level::ERROR.primary_title(title).element(snippet)])
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = self.message();
        let Some((source, span)) = self.place() else { return f.write_str(message) };
        let Position { line, column } = source.position(span);
        write!(f, "{}:{line}:{column}: {message}", source.name())?;
        let token = quote(source.slice(span));
        if !span.range().is_empty() && !message.contains(token.trim_end_matches("...`")) {
            write!(f, " (at {token})")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

fn clip(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Source text in backticks, made short and printable for a one-line message.
pub(crate) fn quote(text: &str) -> String {
    let clipped = clip(text, EXCERPT_BYTES);
    let words: Vec<_> = clipped.split_ascii_whitespace().collect();
    let mut printable = String::new();
    for character in words.join(" ").chars() {
        match character {
            ' '..='~' => printable.push(character),
            _ => printable.extend(character.escape_default()),
        }
    }
    format!("`{printable}{}`", if clipped.len() < text.len() { "..." } else { "" })
}
