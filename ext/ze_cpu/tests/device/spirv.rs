//! The test kernels, assembled by `spirv-as`.

use xshell::{Shell, cmd};

pub const ADD: &str = include_str!("kernels/add.spvasm");
pub const COUNT: &str = include_str!("kernels/count.spvasm");
pub const ECHO: &str = include_str!("kernels/echo.spvasm");
pub const MEET: &str = include_str!("kernels/meet.spvasm");
pub const PRIVATE: &str = include_str!("kernels/private.spvasm");
pub const REVERSE: &str = include_str!("kernels/reverse.spvasm");
pub const SQUARE: &str = include_str!("kernels/square.spvasm");
pub const TANGLE: &str = include_str!("kernels/tangle.spvasm");
pub const UNRESOLVED: &str = include_str!("kernels/unresolved.spvasm");

pub fn assemble(kernel: &str) -> Vec<u8> {
    assemble_with("", "", kernel)
}

/// Adds capabilities, and execution modes or decorations, to those of the prelude.
pub fn assemble_with(capabilities: &str, annotations: &str, kernel: &str) -> Vec<u8> {
    let prelude = include_str!("kernels/prelude.spvasm").replacen(
        "OpDecorate",
        &format!("{annotations}\nOpDecorate"),
        1,
    );
    let shell = Shell::new().unwrap();
    let assembler = cmd!(shell, "spirv-as --target-env spv1.2 -o - -");
    assembler.stdin(format!("{capabilities}\n{prelude}{kernel}")).output().unwrap().stdout
}

/// A kernel that does nothing with its `count` parameters of 8 bytes.
pub fn with_parameters(count: usize) -> Vec<u8> {
    let parameters: String =
        (0..count).map(|index| format!("%p{index} = OpFunctionParameter %u64\n")).collect();
    assemble(&format!(
        "%type = OpTypeFunction %void {}\n%main = OpFunction %void None %type\n{parameters}%entry = OpLabel\nOpReturn\nOpFunctionEnd",
        "%u64 ".repeat(count)
    ))
}
