//! Level Zero's types, and its functions opened at run time.
