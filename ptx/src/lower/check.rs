//! The test that precedes each of the program's own accesses in a [checked](crate::abi::Options::checked) kernel.

use super::address::is_in_window;
use super::{Lowering, Origin, Result};
use crate::abi::check::{Action, Memory};
use crate::abi::{Fault, Service};
use crate::ir::{Input, Operand, Space, Type, Value, Values};

pub const ROUTINE: &str = "lock_free_is_stray";

impl Lowering<'_> {
    /// Stops the thread unless it may access so many bytes, at an address that is a multiple of their number.
    pub fn check_access(&mut self, action: Action, space: Space, address: Value, bytes: u32) -> Result {
        self.check_prefix(action, space, address, bytes, u64::from(bytes))
    }

    /// The same for the first `used` of those bytes. If that is none, the address can be any.
    pub fn check_prefix(
        &mut self,
        action: Action,
        space: Space,
        address: Value,
        bytes: u32,
        used: impl Operand,
    ) -> Result {
        if !self.is_checked() || space == Space::Param {
            return Ok(());
        }
        let arguments = [
            self.resize(address, Type::I64, false),
            used.typed(self, Type::I32),
            self.i32(bytes),
            self.memory_of(space, address),
            self.i32(action as u32),
            self.site(),
        ];
        let answer = self.call_builtin(ROUTINE, &arguments, &[Type::I32])?[0];
        let (is_stray, stop) = (self.not_equal(answer, 0), self.stray_exit());
        self.jump_if(is_stray, stop);
        Ok(())
    }

    pub fn is_checked(&self) -> bool {
        self.unit.checked && self.origin == Origin::User
    }

    fn memory_of(&mut self, space: Space, address: Value) -> Value {
        let [global, shared, local] =
            [Memory::Global, Memory::Shared, Memory::Local].map(|it| self.i32(it as u32));
        match space {
            Space::Global | Space::Param => global,
            Space::Shared => shared,
            Space::Local => local,
            Space::Generic => [(Space::Shared, shared), (Space::Local, local)].into_iter().fold(
                global,
                |otherwise, (space, memory)| {
                    let is_inside = is_in_window(self, address, space);
                    self.select(is_inside, memory, otherwise)
                },
            ),
        }
    }

    fn site(&mut self) -> Value {
        let site = self.program.site(self.id, self.span);
        self.constant(Type::I64, site.to_word())
    }

    /// All checks of a function share it.
    fn stray_exit(&mut self) -> crate::ir::Block {
        if let Some(block) = self.stray_exit {
            return block;
        }
        let (current, exit) = (self.block, self.function.add_block());
        self.block = exit;
        self.stop(Fault::StrayAccess);
        self.block = current;
        *self.stray_exit.insert(exit)
    }

    /// The routine is lowered last, when all that the program declares has been placed.
    fn is_shared_variable(&mut self, offset: Value, bytes: Value) -> Value {
        let bytes = self.resize(bytes, Type::I64, false);
        let (end, mut found) = (self.add(offset, bytes), self.bool(false));
        for variable in self.unit.shared_variables.clone() {
            let (is_early, ends_within) = (
                self.less(false, offset, variable.start),
                self.less(false, end, variable.end.saturating_add(1)),
            );
            let starts_within = self.not(is_early);
            let is_within = self.and(starts_within, ends_within);
            found = self.or(found, is_within);
        }
        self.indicator(found, Type::I32)
    }

    pub fn check_intrinsic(&mut self, name: &str, arguments: &[Value]) -> Option<Values> {
        let value = match name {
            "__zluda_checks" => self.input(Input::Service(Service::Checks)),
            "__zluda_dynamic_shared" => self.input(Input::DynamicShared),
            "__zluda_dynamic_shared_bytes" => self.input(Input::DynamicSharedBytes),
            "__zluda_local_bytes" => self.input(Input::LocalBytes),
            "__zluda_is_checked" => {
                let is_checked = self.unit.checked;
                self.i32(is_checked.into())
            }
            "__zluda_is_shared_variable" => self.is_shared_variable(arguments[0], arguments[1]),
            _ => return None,
        };
        Some(Values::from_slice(&[value]))
    }
}
