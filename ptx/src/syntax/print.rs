//! The tree as PTX text, which parses back to an equal tree.

use std::fmt::{self, Display, Formatter, Result, Write};

use super::ast::*;

/// The items with commas between them.
fn commas<T: Display>(items: &[T]) -> impl Display {
    fmt::from_fn(move |f| {
        let mut separator = "";
        items.iter().try_for_each(|item| write!(f, "{}{item}", std::mem::replace(&mut separator, ", ")))
    })
}

/// The item between two texts, or nothing.
fn optional(before: &str, item: Option<impl Display>, after: &str) -> impl Display {
    fmt::from_fn(move |f| item.iter().try_for_each(|item| write!(f, "{before}{item}{after}")))
}

/// A list between two texts, or nothing if it is empty.
fn nonempty<T: Display>(before: &str, items: &[T], after: &str) -> impl Display {
    optional(before, (!items.is_empty()).then(|| commas(items)), after)
}

/// `+4` or `+-4`, or nothing for 0.
fn plus(offset: i64) -> impl Display {
    optional("+", (offset != 0).then_some(Constant::Signed(offset)), "")
}

fn pragma(f: &mut Formatter<'_>, strings: &[String]) -> Result {
    write!(f, ".pragma \"{}\";", strings.join("\", \""))
}

impl<T: Display> Display for Spanned<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        self.node.fmt(f)
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let Self { version: (major, minor), target, items } = self;
        writeln!(f, ".version {major}.{minor}\n{target}\n.address_size 64")?;
        items.iter().try_for_each(|item| writeln!(f, "\n{item}"))
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(
            f,
            ".target sm_{}{}{}",
            self.sm,
            optional("", self.suffix, ""),
            nonempty(", ", &self.options, "")
        )
    }
}

impl Display for Item {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Function(function) => function.fmt(f),
            Self::Variable(variable) => write!(f, "{variable};"),
            Self::Alias { name, target } => write!(f, ".alias {name}, {target};"),
            Self::Annotation(annotation) => annotation.fmt(f),
        }
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let (linkage, kind) =
            (optional("", self.linkage, " "), if self.is_kernel { ".entry" } else { ".func" });
        write!(f, "{linkage}{kind} {}", nonempty(".attribute(", &self.attributes, ") "))?;
        signature(f, &self.name, &self.signature)?;
        match &self.body {
            Some(body) => write!(f, "\n{body}"),
            None => f.write_char(';'),
        }
    }
}

fn signature(f: &mut Formatter<'_>, name: &str, signature: &Signature) -> Result {
    write!(f, "{}{name} ({})", nonempty("(", &signature.returns, ") "), commas(&signature.parameters))?;
    signature.directives.iter().try_for_each(|directive| write!(f, " {directive}"))
}

/// As a prototype has it, with `_` for the name.
impl Display for Signature {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        signature(f, "_", self)
    }
}

impl Display for FunctionDirective {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Tuning(tuning, numbers) => write!(f, "{tuning}{}", nonempty(" ", numbers, "")),
            Self::Pragma(strings) => pragma(f, strings),
        }
    }
}

impl Display for Block {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        block(f, self, 0)
    }
}

const INDENT: usize = 4;

fn block(f: &mut Formatter<'_>, Block { statements }: &Block, indent: usize) -> Result {
    writeln!(f, "{:indent$}{{", "")?;
    for statement in statements {
        match statement {
            Statement::Block(inner) => block(f, inner, indent + INDENT)?,
            Statement::Label(_) => write!(f, "{:indent$}{statement}", "")?,
            _ => write!(f, "{:width$}{statement}", "", width = indent + INDENT)?,
        }
        f.write_char('\n')?;
    }
    write!(f, "{:indent$}}}", "")
}

impl Display for Statement {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Instruction(instruction) => instruction.fmt(f),
            Self::Label(label) => write!(f, "{label}:"),
            Self::Variable(variable) => write!(f, "{variable};"),
            Self::Function(function) => function.fmt(f),
            Self::Block(block) => block.fmt(f),
            Self::CallPrototype { label, signature } => write!(f, "{label}: .callprototype {signature};"),
            Self::CallTargets { label, targets } => write!(f, "{label}: .calltargets {};", commas(targets)),
            Self::BranchTargets { label, targets } => {
                write!(f, "{label}: .branchtargets {};", commas(targets))
            }
            Self::Annotation(annotation) => annotation.fmt(f),
        }
    }
}

impl Display for Annotation {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Pragma(strings) => pragma(f, strings),
            Self::Target(target) => target.fmt(f),
            Self::File { index, path, details } => {
                write!(f, ".file {index} \"{path}\"{}", nonempty(", ", details, ""))
            }
            Self::Loc { location, inlined } => {
                write!(f, ".loc {location}{}", optional(", ", inlined.as_ref(), ""))
            }
            Self::Section { name, lines } => {
                writeln!(f, ".section {name}\n{{")?;
                lines.iter().try_for_each(|line| writeln!(f, "{line}"))?;
                f.write_char('}')
            }
            Self::Dwarf(text) => write!(f, "@@DWARF {text}"),
        }
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{} {} {}", self.file, self.line, self.column)
    }
}

impl Display for Inlined {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "function_name {}, inlined_at {}", self.function_name, self.at)
    }
}

impl Display for SectionLine {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Label(label) => write!(f, "{label}:"),
            Self::Data(ty, values) => write!(f, "{:INDENT$}{ty} {}", "", commas(values)),
        }
    }
}

impl Display for SectionValue {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Integer(value) => value.fmt(f),
            Self::Label(label, offset) => write!(f, "{label}{}", plus(*offset)),
            Self::Difference(end, begin) => write!(f, "{end}-{begin}"),
        }
    }
}

/// Without the semicolon, which a parameter lacks.
impl Display for Variable {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{}{} ", optional("", self.linkage, " "), self.space)?;
        write!(
            f,
            "{}{}",
            nonempty(".attribute(", &self.attributes, ") "),
            optional(".align ", self.align, " ")
        )?;
        write!(f, "{} {}{}", self.ty, optional("", self.pointer, " "), self.name)?;
        optional("<", self.count, ">").fmt(f)?;
        self.dimensions.iter().try_for_each(|&extent| write!(f, "[{}]", optional("", extent, "")))?;
        optional(" = ", self.initializer.as_ref(), "").fmt(f)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::Vector(length, scalar) => write!(f, ".v{length} {scalar}"),
            Self::Opaque(opaque) => opaque.fmt(f),
        }
    }
}

impl Display for Attribute {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Managed => f.write_str(".managed"),
            Self::Unified(upper, lower) => write!(f, ".unified({upper:#x}, {lower:#x})"),
        }
    }
}

impl Display for Pointer {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, ".ptr{}{}", optional(" ", self.space, ""), optional(" .align ", self.align, ""))
    }
}

impl Display for Initializer {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Value(value) => value.fmt(f),
            Self::List(elements) => write!(f, "{{{}}}", commas(elements)),
        }
    }
}

impl Display for InitialValue {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Constant(constant) => constant.fmt(f),
            Self::Address { name, generic, offset, byte } => {
                let (open, close) = if *generic { ("generic(", ")") } else { ("", "") };
                let address = format_args!("{open}{name}{close}{}", plus(*offset));
                match byte {
                    Some(byte) => write!(f, "0xff{}({address})", "00".repeat((*byte).into())),
                    None => address.fmt(f),
                }
            }
            Self::Field { name, value } => write!(f, "{name} = {value}"),
        }
    }
}

impl Display for Constant {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match *self {
            // Its magnitude is an unsigned literal, which a minus would leave unsigned.
            Self::Signed(i64::MIN) => write!(f, "(.s64){:#x}", i64::MIN),
            Self::Signed(value) => value.fmt(f),
            Self::Unsigned(value) => write!(f, "{value}U"),
            Self::F32(bits) => write!(f, "0f{bits:08X}"),
            Self::F64(bits) => write!(f, "0d{bits:016X}"),
        }
    }
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{}{}", optional("", self.guard.as_ref(), " "), self.opcode)?;
        self.modifiers.iter().try_for_each(|modifier| modifier.fmt(f))?;
        write!(f, "{};", nonempty(" ", &self.operands, ""))
    }
}

impl Display for Guard {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "@{}{}", if self.negated { "!" } else { "" }, self.predicate)
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Select(name, selector) => write!(f, "{name}{selector}"),
            Self::Constant(constant) => constant.fmt(f),
            Self::Sink => f.write_char('_'),
            Self::Negate(operand) => write!(f, "-{operand}"),
            Self::Not(operand) => write!(f, "!{operand}"),
            Self::Offset(name, offset) => write!(f, "{name}+{}", Constant::Signed(*offset)),
            Self::Element(array, index) => write!(f, "{array}{index}"),
            Self::Address(address) => address.fmt(f),
            Self::Vector(parts) => write!(f, "{{{}}}", commas(parts)),
            Self::Pair(pair) => write!(f, "{}|{}", pair[0], pair[1]),
            Self::List(parts) => write!(f, "({})", commas(parts)),
            Self::Coordinates(parts) => write!(f, "[{}]", commas(parts)),
        }
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match &self.base {
            Some(base) => write!(f, "[{base}{}]", plus(self.offset))?,
            None => write!(f, "[{}]", Constant::Signed(self.offset))?,
        }
        f.write_str(if self.unified { ".unified" } else { "" })
    }
}

impl Display for Selector {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let (prefix, digits) = match self {
            Self::Component(index) => ([".x", ".y", ".z", ".w"][usize::from(*index)], &[][..]),
            Self::Bytes(digits) => (".b", &digits[..]),
            Self::Halves(digits) => (".h", &digits[..]),
        };
        f.write_str(prefix)?;
        digits.iter().try_for_each(|digit| digit.fmt(f))
    }
}
