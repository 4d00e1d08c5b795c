//! The syntax tree.
//!
//! It holds what the text says, with two simplifications: constant expressions are evaluated, and a
//! declaration of several names becomes one [`Variable`] each. Names are not resolved. Equality ignores
//! spans, and every node displays as PTX.

use std::ops::Deref;

pub use super::constant::Constant;
pub use super::declaration::*;
pub use super::instruction::*;
pub use super::modifier::{MatrixShape, Modifier, ScalarType, StateSpace, TypeClass};
pub use super::opcode::Opcode;
pub use super::word::Word;
use crate::Span;

/// A name as written, with any `%`. It dereferences to `str`, and is cheap to clone.
pub type Name = smol_str::SmolStr;

/// A node and its place in the source.
#[derive(Clone, Copy, Debug)]
pub struct Spanned<T> {
    /// The node.
    pub node: T,
    /// Its text.
    pub span: Span,
}

impl<T: PartialEq> PartialEq for Spanned<T> {
    fn eq(&self, other: &Self) -> bool {
        self.node == other.node
    }
}

impl Spanned<Name> {
    /// The name itself or, with a count, the names that `name<count>` stands for.
    pub(super) fn spelled_out(&self, count: Option<u32>) -> impl Iterator<Item = Self> {
        (0..count.unwrap_or(1)).map(move |index| match count {
            Some(_) => Self { node: smol_str::format_smolstr!("{}{index}", self.node), span: self.span },
            None => self.clone(),
        })
    }
}

impl<T> Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.node
    }
}

/// One PTX file. `B` and `I` stand for function bodies and initialisers, which the linker leaves unparsed.
#[derive(Clone, Debug, PartialEq)]
pub struct Module<B = Block, I = Initializer> {
    /// `.version 8.4`, as major and minor.
    pub version: (u32, u32),
    /// `.target sm_86, debug`
    pub target: Target,
    /// Everything after `.address_size 64`.
    pub items: Vec<Item<B, I>>,
}

/// What a module was written for.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// The 90 of `sm_90a`.
    pub sm: u32,
    /// The `a` of `sm_90a`.
    pub suffix: Option<char>,
    /// `debug`, `texmode_independent` and the like.
    pub options: Vec<Name>,
}

/// A directive at module scope.
#[derive(Clone, Debug, PartialEq)]
pub enum Item<B = Block, I = Initializer> {
    /// A kernel or a device function.
    Function(Function<B>),
    /// A variable.
    Variable(Variable<I>),
    /// `.alias name, target;`
    Alias {
        /// A function that is declared without a body.
        name: Spanned<Name>,
        /// The function that it stands for.
        target: Spanned<Name>,
    },
    /// A directive that does not change what the code computes.
    Annotation(Annotation),
}

/// `.entry` or `.func`.
#[derive(Clone, Debug, PartialEq)]
pub struct Function<B = Block> {
    /// Who else can see it.
    pub linkage: Option<Linkage>,
    /// Whether it is an `.entry`.
    pub is_kernel: bool,
    /// `.attribute(…)`
    pub attributes: Vec<Attribute>,
    /// Its name.
    pub name: Spanned<Name>,
    /// What it takes and returns.
    pub signature: Signature,
    /// Its body, unless this only declares it.
    pub body: Option<B>,
}

/// The interface of a function or of a call prototype.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signature {
    /// The results, in `.reg` or `.param` space.
    pub returns: Vec<Variable>,
    /// The parameters, in `.reg` or `.param` space. A prototype names them `_`.
    pub parameters: Vec<Variable>,
    /// The directives after the parameters.
    pub directives: Vec<FunctionDirective>,
}

/// A directive between a function's parameters and its body.
#[derive(Clone, Debug, PartialEq)]
pub enum FunctionDirective {
    /// `.maxntid 256, 1, 1` or `.noreturn`, with as many numbers as were written.
    Tuning(Tuning, Vec<u32>),
    /// `.pragma "nounroll";`
    Pragma(Vec<String>),
}

super::keyword::keywords! {
    /// A promise or a hint about a function.
    Tuning, prefix "." {
        MaxRegisters = "maxnreg", MaxThreads = "maxntid", RequiredThreads = "reqntid",
        MinBlocksPerSm = "minnctapersm", MaxBlocksPerSm = "maxnctapersm", NoReturn = "noreturn",
        AbiPreserve = "abi_preserve", AbiPreserveControl = "abi_preserve_control",
        RequiredBlocksPerCluster = "reqnctapercluster", ExplicitCluster = "explicitcluster",
        MaxClusterRank = "maxclusterrank", BlocksAreClusters = "blocksareclusters",
    }
}

/// Statements in braces: a function's body, or a scope within it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    /// The statements, in order.
    pub statements: Vec<Statement>,
}

/// One step of a [`Block`].
#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    /// An instruction.
    Instruction(Instruction),
    /// `name:`
    Label(Spanned<Name>),
    /// A variable, visible until the end of the block.
    Variable(Box<Variable>),
    /// The declaration of a function, which [`Program::resolve`](crate::Program::resolve) also knows.
    Function(Box<Function>),
    /// A nested scope.
    Block(Block),
    /// `label: .callprototype (.param .b32 _) _ (.param .b64 _);`
    CallPrototype {
        /// What an indirect `call` names it by.
        label: Spanned<Name>,
        /// The callee's interface.
        signature: Box<Signature>,
    },
    /// `label: .calltargets f, g;`
    CallTargets {
        /// What an indirect `call` names it by.
        label: Spanned<Name>,
        /// The possible callees.
        targets: Vec<Spanned<Name>>,
    },
    /// `label: .branchtargets a, b, N<5>;`
    BranchTargets {
        /// What `brx.idx` names it by.
        label: Spanned<Name>,
        /// The table's labels, with ranges spelled out.
        targets: Vec<Spanned<Name>>,
    },
    /// A directive that does not change what the code computes.
    Annotation(Annotation),
}

/// Hints and debugging information.
#[derive(Clone, Debug, PartialEq)]
pub enum Annotation {
    /// `.pragma "nounroll";`. Strings are kept as written, without their quotes.
    Pragma(Vec<String>),
    /// A `.target` within a body.
    Target(Target),
    /// `.file 1 "kernel.cu", 1339013327, 64118`
    File {
        /// What `.loc` names it by.
        index: u32,
        /// The path as written, without its quotes.
        path: String,
        /// The modification time and then the size, as far as they are given.
        details: Vec<u64>,
    },
    /// `.loc 1 20 5, function_name $L__info_string0, inlined_at 1 7 3`
    Loc {
        /// Where the instructions that follow came from.
        location: Location,
        /// The call through which they got here.
        inlined: Option<Box<Inlined>>,
    },
    /// `.section .debug_info { … }`
    Section {
        /// The name, with its dot.
        name: Name,
        /// The contents.
        lines: Vec<SectionLine>,
    },
    /// The rest of a line that starts with `@@DWARF`.
    Dwarf(String),
}

/// A position in the source from which the PTX was compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// The index of a `.file`.
    pub file: u32,
    /// The line.
    pub line: u32,
    /// The column.
    pub column: u32,
}

/// The call of an inlined function.
#[derive(Clone, Debug, PartialEq)]
pub struct Inlined {
    /// Where the callee's name is, in the `.debug_str` section.
    pub function_name: SectionValue,
    /// Where the call is.
    pub at: Location,
}

/// A line of a debugging section.
#[derive(Clone, Debug, PartialEq)]
pub enum SectionLine {
    /// `name:`
    Label(Name),
    /// `.b8 1, 2`
    Data(ScalarType, Vec<SectionValue>),
}

/// A value in a debugging section. A label can also be a variable, a function or a section's dotted name.
#[derive(Clone, Debug, PartialEq)]
pub enum SectionValue {
    /// A number.
    Integer(i64),
    /// `label+4`
    Label(Name, i64),
    /// `end-begin`
    Difference(Name, Name),
}
