//! Puts many forms in each kernel, for compiling takes far longer than running.
//!
//! A thread works on one row. Inputs and outputs are columns of 64-bit words, of which narrower values take
//! the low bytes.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;

use super::Form;
use super::operand::Kind;
use crate::cuda::{Buffer, Module};

pub const BLOCK: u32 = 64;
/// Drivers' compilers take more than linear time.
const FORMS_PER_KERNEL: usize = 48;
const SCRATCH_BYTES: usize = 32;

/// Forms, and how to try them.
pub struct Batch {
    forms: Vec<Form>,
    rows: usize,
    immediates: usize,
    in_warps: bool,
    declarations: String,
}

impl From<Vec<Form>> for Batch {
    fn from(forms: Vec<Form>) -> Self {
        Self { forms, rows: 2048, immediates: 2, in_warps: false, declarations: String::new() }
    }
}

#[derive(Clone, Copy)]
enum Source {
    Column(usize),
    Immediate(u64),
}

/// One appearance of a form in a kernel.
struct Instance<'a> {
    form: &'a Form,
    sources: Vec<Source>,
    first_output: usize,
}

/// What one kernel reads and computes.
#[derive(Default)]
struct Plan<'a> {
    inputs: Vec<Vec<u64>>,
    instances: Vec<Instance<'a>>,
    outputs: usize,
}

impl Batch {
    /// Tries each form on this many inputs. One with a single source gets every value, if they fit.
    pub fn rows(self, rows: usize) -> Self {
        Self { rows: rows.next_multiple_of(BLOCK as usize), ..self }
    }

    /// Repeats each form this many times with constants: by turns for all sources, and for just one.
    pub fn immediates(self, immediates: usize) -> Self {
        Self { immediates, ..self }
    }

    /// Adds a warp operation to each kernel, so that it runs in sub-groups of 32.
    pub fn in_warps(self) -> Self {
        Self { in_warps: true, ..self }
    }

    /// Variables and functions that the forms use.
    pub fn declarations(self, declarations: impl Into<String>) -> Self {
        Self { declarations: declarations.into(), ..self }
    }

    pub(super) fn ptx(&self) -> String {
        let kernels = self.plans().enumerate().map(|(index, plan)| self.kernel(index, &plan));
        format!("{}\n{}", self.declarations, kernels.collect::<String>())
    }

    pub(super) fn check(&self, module: Module) {
        assert!(!self.forms.is_empty(), "the case has no forms");
        let scratch = Buffer::<u8>::zeroed(self.rows * SCRATCH_BYTES);
        let mut reports = Vec::new();
        for (index, plan) in self.plans().enumerate() {
            let inputs = Buffer::from_slice(&plan.inputs.concat());
            let outputs = Buffer::<u64>::zeroed((plan.outputs + 1) * self.rows);
            let kernel = module.kernel(&format!("forms{index}"));
            kernel.run(self.rows as u32 / BLOCK, BLOCK, &[&inputs, &outputs, &scratch]);

            let outputs = outputs.to_vec();
            let outputs: Vec<_> = outputs.chunks(self.rows).collect();
            assert!(
                outputs[plan.outputs].iter().all(|&mark| mark == u32::MAX.into()),
                "threads did not finish"
            );
            reports
                .extend(plan.instances.iter().filter_map(|instance| instance.report(&plan.inputs, &outputs)));
        }
        assert!(reports.is_empty(), "{} forms are wrong:\n{}", reports.len(), reports.join("\n"));
    }

    fn plans(&self) -> impl Iterator<Item = Plan<'_>> {
        self.forms.chunks(FORMS_PER_KERNEL).map(|forms| {
            let mut plan = Plan::default();
            let mut shared = HashMap::new();
            for form in forms {
                let mut add_inputs = || {
                    plan.inputs.extend(form.columns(self.rows));
                    plan.inputs.len() - form.sources.len()
                };
                let first_input = match form.columns_key() {
                    Some(key) => *shared.entry(key).or_insert_with(add_inputs),
                    None => add_inputs(),
                };
                plan.add_instances(form, first_input, self.immediates);
            }
            plan
        })
    }

    fn kernel(&self, index: usize, plan: &Plan) -> String {
        let column_bytes = 8 * self.rows;
        let mut loads = BTreeMap::new();
        let mut body = String::new();
        for instance in &plan.instances {
            for (source, &kind) in instance.sources.iter().zip(&instance.form.sources) {
                if let Source::Column(column) = *source {
                    loads
                        .entry(column)
                        .or_insert_with(|| load(kind, &format!("in{column}"), column * column_bytes));
                }
            }
            body += &instance.statements(column_bytes);
        }
        let loads: String = loads.into_values().collect();
        let mark = if self.in_warps { "vote.sync.ballot.b32 word, flag, -1" } else { "mov.b32 word, -1" };
        let mark_offset = plan.outputs * column_bytes;
        format!(
            ".entry forms{index}(.param .u64 inputs_, .param .u64 outputs_, .param .u64 scratch_) {{
.reg .b64 inputs, outputs, scratch; .reg .b32 row, word; .reg .pred flag;
mov.u32 row, %ctaid.x; mov.u32 word, %tid.x; mad.lo.u32 row, row, {BLOCK}, word;
ld.param.u64 inputs, [inputs_]; mad.wide.u32 inputs, row, 8, inputs;
ld.param.u64 outputs, [outputs_]; mad.wide.u32 outputs, row, 8, outputs;
ld.param.u64 scratch, [scratch_]; mad.wide.u32 scratch, row, {SCRATCH_BYTES}, scratch;
{loads}{body}setp.ne.u64 flag, inputs, 0; {mark}; st.global.b32 [outputs+{mark_offset}], word;
}}\n"
        )
    }
}

impl<'a> Plan<'a> {
    fn add_instances(&mut self, form: &'a Form, first_input: usize, immediates: usize) {
        let mut seed = DefaultHasher::new();
        form.text.hash(&mut seed);
        let mut random = Rng::with_seed(seed.finish());
        let count = form.sources.len();
        for turn in 0..=immediates {
            let (row, lone) = (random.usize(..self.inputs[first_input].len()), random.usize(..count));
            let source = |index: usize| match turn % 2 == 1 || turn > 0 && index == lone {
                true => Source::Immediate(self.inputs[first_input + index][row]),
                false => Source::Column(first_input + index),
            };
            self.instances.push(Instance {
                form,
                sources: (0..count).map(source).collect(),
                first_output: self.outputs,
            });
            self.outputs += form.results.len();
        }
    }
}

impl Instance<'_> {
    fn statements(&self, column_bytes: usize) -> String {
        let (mut before, mut after, mut operands) = (String::new(), String::new(), Vec::new());
        for (index, &kind) in self.form.results.iter().enumerate() {
            let name = format!("out{index}");
            before += &declare(kind, &name);
            after += &store(kind, &name, (self.first_output + index) * column_bytes);
            operands.push(name);
        }
        for (index, (&source, &kind)) in self.sources.iter().zip(&self.form.sources).enumerate() {
            operands.push(match source {
                Source::Column(column) => format!("in{column}"),
                Source::Immediate(word) => {
                    (kind.literal)(word).filter(|_| self.form.takes_literals).unwrap_or_else(|| {
                        let name = format!("constant{index}");
                        before += &(declare(kind, &name) + &assign(kind, &name, word));
                        name
                    })
                }
            });
        }
        let substitute =
            |text: String, (index, operand): (usize, &String)| text.replace(&format!("%{index}"), operand);
        let text = operands.iter().enumerate().fold(self.form.text.clone(), substitute);
        format!("{{ {before}{{ {text} }} {after}}}\n")
    }

    /// Describes the first rows that the model rejects, if there are any.
    fn report(&self, inputs: &[Vec<u64>], outputs: &[&[u64]]) -> Option<String> {
        let Form { text, sources: source_kinds, results: result_kinds, judge, .. } = self.form;
        let (mut sources, mut got) = (vec![0; source_kinds.len()], vec![0; result_kinds.len()]);
        let (mut wrong, mut examples) = (0, String::new());
        for row in 0..outputs[0].len() {
            for (value, source) in sources.iter_mut().zip(&self.sources) {
                *value = match *source {
                    Source::Column(column) => inputs[column][row],
                    Source::Immediate(word) => word,
                };
            }
            for (value, column) in got.iter_mut().zip(&outputs[self.first_output..]) {
                *value = column[row];
            }
            let Some(wanted) = judge(&sources, &got) else { continue };
            wrong += 1;
            if wrong <= 3 {
                let (sources, got) = (show(source_kinds, &sources), show(result_kinds, &got));
                examples += &format!("\n    of {sources}: got {got}, wanted {wanted}");
            }
        }
        let constants = self.sources.iter().any(|source| matches!(source, Source::Immediate(_)));
        let manner = if constants { "with constants" } else { "in registers" };
        (wrong > 0).then(|| format!("`{text}` {manner}, in {wrong} rows:{examples}"))
    }
}

fn show(kinds: &[Kind], words: &[u64]) -> String {
    kinds.iter().zip(words).map(|(kind, &word)| (kind.show)(word)).collect::<Vec<_>>().join(", ")
}

fn declare(kind: Kind, name: &str) -> String {
    match kind.bits {
        1 => format!(".reg .pred {name}; "),
        bits => format!(".reg .b{bits} {name}; "),
    }
}

fn assign(kind: Kind, name: &str, word: u64) -> String {
    match kind.bits {
        1 => format!("setp.ne.u32 {name}, {word}, 0; "),
        8 => format!("cvt.u8.u32 {name}, {word}; "),
        bits => format!("mov.b{bits} {name}, {word:#x}; "),
    }
}

fn load(kind: Kind, name: &str, offset: usize) -> String {
    declare(kind, name)
        + &match kind.bits {
            1 => format!("ld.global.b32 word, [inputs+{offset}]; setp.ne.u32 {name}, word, 0;\n"),
            bits => format!("ld.global.b{bits} {name}, [inputs+{offset}];\n"),
        }
}

fn store(kind: Kind, name: &str, offset: usize) -> String {
    match kind.bits {
        1 => format!("selp.u32 word, 1, 0, {name}; st.global.b32 [outputs+{offset}], word; "),
        bits => format!("st.global.b{bits} [outputs+{offset}], {name}; "),
    }
}
