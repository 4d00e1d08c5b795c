//! The zluda command.
