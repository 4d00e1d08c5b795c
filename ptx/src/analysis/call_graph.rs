//! Who calls whom.

use std::cell::RefCell;

use cranelift_entity::SecondaryMap;

use super::{Cfg, postorder};
use crate::ir::{Func, Module, Op};

pub struct CallGraph {
    order: Vec<Func>,
    /// One entry for each call.
    callees: SecondaryMap<Func, Vec<Func>>,
    call_sites: SecondaryMap<Func, usize>,
    recursive: SecondaryMap<Func, bool>,
}

impl CallGraph {
    pub fn new(module: &Module) -> Self {
        let callees = RefCell::new(SecondaryMap::<Func, Vec<Func>>::new());
        let order = postorder([Func::KERNEL], |caller| {
            let function = &module.functions[caller];
            let called = |op| if let Op::Call(callee) = op { Some(callee) } else { None };
            let calls: Vec<_> =
                function.insts_in(Cfg::new(function).order()).filter_map(|inst| called(inst.op)).collect();
            callees.borrow_mut()[caller].clone_from(&calls);
            calls
        });
        let callees = callees.into_inner();

        let (mut call_sites, mut recursive) = (SecondaryMap::new(), SecondaryMap::new());
        let mut finished = SecondaryMap::<Func, bool>::new();
        for &caller in &order {
            for &callee in &callees[caller] {
                call_sites[callee] += 1;
                recursive[callee] |= !finished[callee];
            }
            finished[caller] = true;
        }
        Self { order, callees, call_sites, recursive }
    }

    /// The functions that the kernel reaches, each after its callees, except recursive ones.
    pub fn callees_first(&self) -> &[Func] {
        &self.order
    }

    pub fn callees(&self, caller: Func) -> &[Func] {
        &self.callees[caller]
    }

    pub fn call_sites(&self, callee: Func) -> usize {
        self.call_sites[callee]
    }

    /// Every cycle of calls has at least one function for which this holds.
    pub fn is_recursive(&self, func: Func) -> bool {
        self.recursive[func]
    }
}
