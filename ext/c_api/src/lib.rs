//! Declares the C entry points of a library.
