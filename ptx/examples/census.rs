//! Lists the instruction forms that each function of a PTX file uses, or prints the file in a normal form.
//!
//! ```text
//! cargo run -p ptx --example census -- [--print] FILE
//! ```

use std::collections::BTreeMap;
use std::process::ExitCode;

use ptx::syntax::ast::{Function, Instruction};
use ptx::syntax::visit::{self, Visitor};

/// Of a fatbin's targets, the one to prefer.
const CAPABILITY: u32 = 86;

#[derive(Default)]
struct Census {
    forms: BTreeMap<String, usize>,
}

impl Visitor<'_> for Census {
    fn visit_function(&mut self, function: &Function) {
        if let Some(body) = &function.body {
            self.visit_block(body);
            println!("{}", function.name);
            for (form, count) in std::mem::take(&mut self.forms) {
                println!("{count:8} {form}");
            }
        }
    }

    fn visit_instruction(&mut self, instruction: &Instruction) {
        let modifiers: String = instruction.modifiers.iter().map(ToString::to_string).collect();
        *self.forms.entry(format!("{}{modifiers}", instruction.opcode)).or_default() += 1;
    }
}

fn run(path: &str, print: bool) -> Result<(), String> {
    let in_file = |error: &dyn std::error::Error| format!("error: {path}: {error}");
    let bytes = std::fs::read(path).map_err(|error| in_file(&error))?;
    for source in ptx::image::sources(path, &bytes, CAPABILITY).map_err(|error| in_file(&error))? {
        let module = ptx::syntax::parse(&source).map_err(|error| error.render())?;
        if print {
            print!("{module}");
        } else {
            visit::walk_module(&mut Census::default(), &module);
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let outcome = match &arguments[..] {
        [path] => run(path, false),
        [option, path] if option == "--print" => run(path, true),
        _ => Err("usage: census [--print] FILE".to_owned()),
    };
    outcome.inspect_err(|message| eprintln!("{message}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
