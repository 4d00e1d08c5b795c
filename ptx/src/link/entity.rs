//! The functions and variables of a linked program.

use std::sync::OnceLock;

use cranelift_entity::entity_impl;

use super::summary::Summary;
use crate::syntax::ast::{
    self, Attribute, FunctionDirective, Linkage, Name, OpaqueType, Spanned, StateSpace, Tuning, Type,
};
use crate::syntax::parser::SkippedBody;
use crate::{Error, Span};

/// A function of a [`Program`](super::Program).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "function");

/// A variable of a [`Program`](super::Program).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VariableId(u32);
entity_impl!(VariableId, "variable");

/// What a module-scope name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// A kernel or device function.
    Function(FunctionId),
    /// A variable.
    Variable(VariableId),
}

impl Symbol {
    /// The function, if it is one.
    pub fn function(self) -> Option<FunctionId> {
        if let Self::Function(id) = self { Some(id) } else { None }
    }

    /// The variable, if it is one.
    pub fn variable(self) -> Option<VariableId> {
        if let Self::Variable(id) = self { Some(id) } else { None }
    }
}

/// A kernel or device function: the definition that linking chose, or else its first declaration.
#[derive(Debug)]
pub struct Function {
    /// Its name.
    pub name: Name,
    /// Where the name is written.
    pub span: Span,
    /// Whether it is an `.entry`.
    pub is_kernel: bool,
    /// Its results, parameters and directives as written.
    pub signature: ast::Signature,
    /// For a kernel, where each parameter is in the block that a launch passes.
    pub parameters: Vec<Parameter>,
    /// For a kernel, where its last parameter ends.
    pub parameter_bytes: u32,
    /// `.maxntid`, of which only the product matters.
    pub max_threads: Option<[u32; 3]>,
    /// `.reqntid`
    pub required_threads: Option<[u32; 3]>,
    /// The architecture of its module: 86 for `sm_86`.
    pub target: u32,
    /// The PTX version of its module, as major and minor.
    pub version: (u32, u32),
    pub(super) source: usize,
    pub(super) body: Option<SkippedBody>,
    pub(super) summary: OnceLock<Result<Summary, Error>>,
}

/// The place of a kernel's parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its offset in the parameter block.
    pub offset: u32,
    /// Its size.
    pub size: u32,
    /// Its alignment.
    pub align: u32,
}

/// What a source's functions share.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub source: usize,
    pub target: u32,
    pub version: (u32, u32),
}

impl Function {
    pub(super) fn new<B>(function: ast::Function<B>, body: Option<SkippedBody>, origin: Origin) -> Self {
        let ast::Function { is_kernel, name, mut signature, .. } = function;
        // Programs have tens of thousands of functions.
        signature.parameters.shrink_to_fit();
        // Sums saturate, and `Program::body` then refuses the kernel.
        let mut end = 0_u32;
        let place = |parameter: &ast::Variable| {
            let (size, align) = (parameter.size().try_into().unwrap_or(u32::MAX), parameter.alignment());
            let offset = end.checked_next_multiple_of(align).unwrap_or(u32::MAX);
            end = offset.saturating_add(size);
            Parameter { offset, size, align }
        };
        let parameters =
            if is_kernel { signature.parameters.iter().map(place).collect() } else { Vec::new() };
        Self {
            name: name.node,
            span: name.span,
            is_kernel,
            parameters,
            parameter_bytes: end,
            max_threads: block_shape(&signature, Tuning::MaxThreads),
            required_threads: block_shape(&signature, Tuning::RequiredThreads),
            signature,
            target: origin.target,
            version: origin.version,
            source: origin.source,
            body,
            summary: OnceLock::new(),
        }
    }

    /// Whether some module gives it a body.
    pub fn is_defined(&self) -> bool {
        self.body.is_some()
    }
}

fn block_shape(signature: &ast::Signature, wanted: Tuning) -> Option<[u32; 3]> {
    signature.directives.iter().rev().find_map(|directive| match directive {
        FunctionDirective::Tuning(tuning, extents) if *tuning == wanted => {
            Some(std::array::from_fn(|axis| extents.get(axis).copied().unwrap_or(1)))
        }
        _ => None,
    })
}

/// A variable at module scope, or a global or constant one in a body.
#[derive(Clone, Debug)]
pub struct Variable {
    /// Its name.
    pub name: Name,
    /// Where the name is written.
    pub span: Span,
    /// The space that it is declared in.
    pub space: StateSpace,
    /// Its type, or that of its elements.
    pub ty: Type,
    /// Who provides its memory.
    pub storage: Storage,
    /// With [`Storage::Data`], its distance from the start of the module's data, header included.
    pub offset: u64,
    /// Its size in bytes.
    pub size: u64,
    /// Its alignment in bytes.
    pub align: u32,
    /// Whether it is `.managed`, and so lies in [`Data::managed`](super::Data::managed).
    pub managed: bool,
}

/// Who provides a variable's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    /// The module's data, at [`Variable::offset`].
    Data,
    /// Each block of a kernel that uses it.
    Shared,
    /// The launch: this names the start of dynamic shared memory.
    DynamicShared,
    /// Each thread of a kernel that uses it.
    Local,
    /// Nobody: it is a texture or surface reference, and a launch [passes](super::Program::references) a handle for it.
    Reference,
    /// Nobody: it is a sampler or has an initialiser, and so fails the kernels that use it.
    Opaque,
    /// A module that was not linked.
    Undefined,
}

impl Variable {
    pub(super) fn new<I>(name: Spanned<Name>, declaration: &ast::Variable<I>) -> Result<Self, Error> {
        let (space, size) = (declaration.space, declaration.size());
        let is_extern = declaration.linkage == Some(Linkage::Extern);
        let is_reference = matches!(declaration.ty, Type::Opaque(OpaqueType::Texture | OpaqueType::Surface));
        let storage = match space {
            StateSpace::Global if is_reference && declaration.initializer.is_none() => Storage::Reference,
            StateSpace::Global if matches!(declaration.ty, Type::Opaque(_)) => Storage::Opaque,
            _ if matches!(declaration.ty, Type::Opaque(_)) => {
                return Err(Error::invalid(format!("a `{}` variable must be `.global`", declaration.ty))
                    .at(name.span));
            }
            StateSpace::Shared if is_extern && size == 0 => Storage::DynamicShared,
            StateSpace::Shared => Storage::Shared,
            StateSpace::Global | StateSpace::Const | StateSpace::Local if is_extern => Storage::Undefined,
            StateSpace::Global | StateSpace::Const => Storage::Data,
            StateSpace::Local => Storage::Local,
            _ => {
                return Err(Error::invalid(format!("a `{space}` variable must be inside a function"))
                    .tolerated()
                    .at(name.span));
            }
        };
        Ok(Self {
            name: name.node,
            span: name.span,
            space,
            ty: declaration.ty,
            storage,
            offset: 0,
            size,
            align: declaration.alignment(),
            managed: space == StateSpace::Global && declaration.attributes.contains(&Attribute::Managed),
        })
    }
}
