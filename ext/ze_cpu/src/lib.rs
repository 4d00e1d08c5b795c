//! A Level Zero driver on Intel's OpenCL CPU runtime.
