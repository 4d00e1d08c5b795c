//! A random kernel as PTX.

use super::*;

impl Kernel {
    /// Its variables and functions, without a header. Their names differ from those of other seeds.
    pub fn ptx(&self) -> String {
        let (name, threads) = (self.name(), self.threads());
        let mail_space = self.space(Memory::Mail);
        let mail_words = 2 * threads * if self.mail_is_global { BLOCKS } else { 1 };
        let mut text = format!(
            ".visible .global .u32 {name}_output[{}];\n.global .u32 {name}_locks[{BLOCKS}];
.{mail_space} .u32 {name}_mail[{mail_words}];\n.shared .u32 {name}_notes[{threads}];\n",
            BLOCKS * (threads + 1)
        );
        let array = |name| format!("(.param .align 4 .b8 {name}[{}])", 4 * PASSED);
        let signature = |index| format!(".func {} {name}_{index}{}", array("results"), array("arguments"));
        text.extend((1..self.functions.len()).map(|index| signature(index) + ";\n"));
        for (index, function) in self.functions.iter().enumerate() {
            text += &if index == 0 { format!(".entry {name}()") } else { signature(index) };
            text += &format!("\n{{\n.reg .b32 r<{}>;\n{PRELUDE}", function.registers);
            for register in 0..function.registers {
                text += &match index > 0 && register < PASSED {
                    true => format!("ld.param.b32 r{register}, [arguments+{}]; ", 4 * register),
                    false => format!("mov.b32 r{register}, 0; "),
                };
            }
            text.extend(function.steps.iter().map(|step| format!("\n{}", self.step(step))));
            text += "\n}\n";
        }
        text
    }

    fn space(&self, memory: Memory) -> &'static str {
        if memory == Memory::Mail && self.mail_is_global { "global" } else { "shared" }
    }

    /// Points `address` at a word of one of the kernel's arrays, in which each block has so many.
    fn locate(&self, array: &str, words_per_block: u32, index: &str) -> String {
        format!(
            "mad.lo.u32 word, block, {words_per_block}, {index}; mov.u64 address, {}_{array}; \
             mad.wide.u32 address, word, 4, address;",
            self.name()
        )
    }

    fn locate_in(&self, memory: Memory, index: Operand) -> String {
        let words_per_block = if self.space(memory) == "global" { 2 * self.threads() } else { 0 };
        self.locate(
            if memory == Memory::Mail { "mail" } else { "notes" },
            words_per_block,
            &index.to_string(),
        )
    }

    fn step(&self, step: &Step) -> String {
        let test = |value: &Operand| format!("setp.ne.u32 p, {value}, 0;");
        let output = |index: &str| self.locate("output", self.threads() + 1, index);
        let each_passed = |statement: fn(Register, usize) -> String| -> String {
            (0..PASSED).map(|register| statement(register, 4 * register)).collect()
        };
        match step {
            Step::Compute(result, operation, a, b) => compute(*result, *operation, *a, *b),
            Step::Select(result, [condition, a, b]) => format!("{} selp.b32 r{result}, {a}, {b}, p;", test(condition)),
            Step::Label(label) => format!("L{label}:"),
            Step::JumpIf(Operand::Constant(1), label) => format!("bra L{label};"),
            Step::JumpIf(condition, label) => format!("{} @p bra L{label};", test(condition)),
            Step::Load(result, memory, index) => {
                format!("{} ld.{}.u32 r{result}, [address];", self.locate_in(*memory, *index), self.space(*memory))
            }
            Step::Store(memory, index, value) => {
                format!("{} st.{}.u32 [address], {value};", self.locate_in(*memory, *index), self.space(*memory))
            }
            Step::Contribute { value, locked: false } => {
                format!("{} red.global.add.u32 [address], {value};", output(&self.threads().to_string()))
            }
            Step::Contribute { value, locked: true } => format!(
                "{{ {lock} retry: atom.acquire.cta.global.cas.b32 word, [address], 0, 1; setp.ne.u32 p, word, 0; @p bra retry;
{total} ld.global.u32 word, [address]; add.u32 word, word, {value}; st.global.u32 [address], word;
{lock} st.release.cta.global.u32 [address], 0; }}",
                lock = self.locate("locks", 1, "0"),
                total = output(&self.threads().to_string()),
            ),
            Step::Barrier(None) => "barrier.sync 0;".into(),
            Step::Barrier(Some((result, value))) => format!("{} barrier.red.popc.u32 r{result}, 0, p;", test(value)),
            Step::Warp { collective, mask, result, operands: [a, b] } => match collective {
                Collective::Sync => format!("bar.warp.sync {mask};"),
                Collective::Ballot => format!("{} vote.sync.ballot.b32 r{result}, p, {mask};", test(a)),
                Collective::ShuffleIndex => format!("shfl.sync.idx.b32 r{result}, {a}, {b}, 31, {mask};"),
                Collective::ShuffleButterfly => format!("shfl.sync.bfly.b32 r{result}, {a}, {b}, 31, {mask};"),
                Collective::Sum => format!("redux.sync.add.u32 r{result}, {a}, {mask};"),
                Collective::Maximum => format!("redux.sync.max.u32 r{result}, {a}, {mask};"),
                Collective::Match => format!("match.any.sync.b32 r{result}, {a}, {mask};"),
            },
            Step::Call(callee) => format!(
                "{{ .param .align 4 .b8 sent[{size}]; .param .align 4 .b8 received[{size}];\n{}\ncall (received), {}_{callee}, (sent);\n{}}}",
                each_passed(|register, offset| format!("st.param.b32 [sent+{offset}], r{register}; ")),
                self.name(),
                each_passed(|register, offset| format!("ld.param.b32 r{register}, [received+{offset}]; ")),
                size = 4 * PASSED,
            ),
            Step::Return => {
                each_passed(|register, offset| format!("st.param.b32 [results+{offset}], r{register}; ")) + "ret;"
            }
            Step::Exit(value) => format!("{} st.global.u32 [address], {value}; exit;", output("thread")),
        }
    }
}

const PRELUDE: &str = ".reg .b32 thread, block, axis<3>, word; .reg .b64 address; .reg .pred p;
mov.u32 block, %ctaid.x; mov.u32 axis0, %tid.x; mov.u32 axis1, %tid.y; mov.u32 axis2, %tid.z;
mov.u32 word, %ntid.y; mad.lo.u32 thread, axis2, word, axis1;
mov.u32 word, %ntid.x; mad.lo.u32 thread, thread, word, axis0;
";

fn compute(result: Register, operation: Operation, a: Operand, b: Operand) -> String {
    let compare = |test| format!("setp.{test}.u32 p, {a}, {b}; selp.u32 r{result}, 1, 0, p;");
    let opcode = match operation {
        Operation::Add => "add.u32",
        Operation::Mul => "mul.lo.u32",
        Operation::And => "and.b32",
        Operation::Or => "or.b32",
        Operation::Xor => "xor.b32",
        Operation::Shl => "shl.b32",
        Operation::Shr => "shr.u32",
        Operation::Less => return compare("lt"),
        Operation::Equal => return compare("eq"),
    };
    format!("{opcode} r{result}, {a}, {b};")
}

impl std::fmt::Display for Operand {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Register(register) => write!(f, "r{register}"),
            Self::Constant(value) => write!(f, "{value}"),
            Self::Thread => f.write_str("thread"),
            Self::ThreadAxis(axis) => write!(f, "axis{axis}"),
            Self::Block => f.write_str("block"),
        }
    }
}
