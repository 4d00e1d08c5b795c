//! Prints a kernel's IR after each pass: `cargo run --example stages -- cpu|gpu FILE KERNEL [X Y Z]`.

use std::error::Error;

use ptx::abi::{Options, Processor};
use ptx::{Program, Source};

const USAGE: &str = "usage: stages cpu|gpu FILE KERNEL [X Y Z]";

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [processor, path, name, block @ ..] = &arguments[..] else {
        return Err(USAGE.into());
    };
    let options = match processor.as_str() {
        "cpu" => Options { processor: Processor::Cpu, ..Options::default() },
        "gpu" => Options { emulates_i64: true, ..Options::default() },
        _ => return Err(USAGE.into()),
    };
    let block = block.iter().map(|size| size.parse()).collect::<Result<Vec<u32>, _>>()?.try_into().ok();

    let program = Program::link(vec![Source::from_bytes(path, &std::fs::read(path)?)?])?;
    let kernel = program.kernel(name).ok_or("there is no such kernel")?;
    let options = Options { block, bounded_indices: true, ..options };
    let compiled =
        ptx::compile_traced(&program, kernel, &options, |stage| println!("; {}\n{}", stage.pass, stage.ir));
    println!("{:#?}", compiled.map_err(|error| error.to_string())?.interface);
    Ok(())
}
