//! Cases that hold the compiler to the PTX manual. They need some libcuda and no toolkit, so NVIDIA's driver
//! can confirm what they expect.
//!
//! Most are lists of [`Form`]s: an instruction beside a host function that says what it computes.
//!
//! ```
//! use zluda_tests::conformance::{Case, Expect, Form};
//!
//! Case::forms("example", || {
//!     vec![
//!         Form::new("add.s32", i32::wrapping_add),
//!         Form::new("setp.lt.u32 %0|%1, %2, %3;", |a: u32, b: u32| (a < b, a >= b)),
//!         Form::new("div.u32", |a: u32, b: u32| a.checked_div(b).map_or(Expect::Any, Expect::Exactly)),
//!     ]
//! });
//! ```
//!
//! The rest are whole kernels, made with [`Case::kernels`].

mod address;
mod atomic;
mod batch;
mod bits;
mod execution;
mod expect;
mod form;
mod function;
mod integer;
mod matrix;
mod memory;
mod numerics;
mod operand;
mod producers;
mod special;
mod textures;
mod video;

use std::sync::Arc;

pub use batch::Batch;
pub use expect::Expect;
pub use form::Form;
pub use operand::{Bf16, Count, F16, Operand};

use crate::cuda::Module;

/// What every case's PTX starts with, unless it has a `.version` of its own.
pub const HEADER: &str = ".version 8.4\n.target sm_86\n.address_size 64\n";

/// Every case. Each process of a suite calls this, so a case puts off its work until it is asked to run.
#[rustfmt::skip]
pub fn cases() -> Vec<Case> {
    let families: [fn() -> Vec<Case>; _] = [
        address::cases,
        atomic::cases,
        bits::cases,
        execution::cases,
        function::cases,
        integer::cases,
        matrix::cases,
        memory::cases,
        numerics::cases,
        producers::cases,
        special::cases,
        textures::cases,
        video::cases,
    ];
    families.into_iter().flat_map(|family| family()).collect()
}

/// A module, and a check of what its kernels do.
#[derive(Clone)]
pub struct Case {
    pub name: String,
    /// The block shape for which checks that run nothing compile the kernels. `None` is any shape.
    pub block: Option<[u32; 3]>,
    ptx: Arc<dyn Fn() -> String + Send + Sync>,
    /// Runs the check in a process of its own.
    pub test: crate::Case,
}

impl Case {
    /// Compares each form of a `Vec<Form>` or a [`Batch`] with its model.
    pub fn forms<B: Into<Batch>>(name: &str, forms: impl Fn() -> B + Send + Sync + 'static) -> Self {
        let batch = Arc::new(move || forms().into());
        let checked = batch.clone();
        Self::generated(name, move || batch().ptx(), move |module| checked().check(module)).block([
            batch::BLOCK,
            1,
            1,
        ])
    }

    /// Loads a module for `check`, which launches its kernels and panics if they are wrong.
    pub fn kernels(
        name: &str,
        ptx: impl Into<String>,
        check: impl Fn(Module) + Send + Sync + 'static,
    ) -> Self {
        let ptx = ptx.into();
        Self::generated(name, move || ptx.clone(), check)
    }

    /// Like [`kernels`](Self::kernels), for PTX that takes time to make.
    pub fn generated(
        name: &str,
        ptx: impl Fn() -> String + Send + Sync + 'static,
        check: impl Fn(Module) + Send + Sync + 'static,
    ) -> Self {
        let ptx = Arc::new(move || {
            let text = ptx();
            if text.contains(".version") { text } else { format!("{HEADER}{text}") }
        });
        let loaded = ptx.clone();
        let test = crate::Case::new(name, move || check(Module::load(&loaded())));
        Self { name: name.into(), block: None, ptx, test }
    }

    pub fn block(self, block: [u32; 3]) -> Self {
        Self { block: Some(block), ..self }
    }

    /// Adjusts the process that runs the check, for example to expect output from it.
    pub fn process(self, adjust: impl FnOnce(crate::Case) -> crate::Case) -> Self {
        Self { test: adjust(self.test), ..self }
    }

    /// The whole module.
    pub fn ptx(&self) -> String {
        (self.ptx)()
    }
}
