fn main() {
    // Threads and exit handlers outlive a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // The driver tables must point at our `ze*` functions, not at the loader's of the same names.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic");
}
