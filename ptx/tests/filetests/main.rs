//! Each `.ptx` file under this folder is a test of the compiler, which compiles its kernel `k`.
//!
//! | Comment | Meaning |
//! |---|---|
//! | `// after: PASS` | Expect the IR after this pass. Without it, expect a diagnostic. |
//! | `// block: 32 8 1` | Compile for this block shape, not for any. |
//! | `// cpu`, `// emulates i64`, `// bounded indices` | Set those options. |
//! | `// known: 8=100 grid=4` | The 32-bit parameter at offset 8 is 100, and the grid has 4 blocks along x. |
//! | `// pointee: 1 2a000000` | Parameter 1 points to these bytes. |
//! | `//\| …` | The expectation, at the end of the file. `INSTA_UPDATE=always` rewrites it, like any snapshot. |

use std::path::Path;
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};
use ptx::abi::{Options, Pointee, Processor, Quantity};
use ptx::{Program, Source};

const EXPECTATION: &str = "//|";

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/filetests");
    let files =
        walkdir::WalkDir::new(&root).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let trials =
        files.filter(|path| path.extension().is_some_and(|extension| extension == "ptx")).map(|path| {
            let name = path.strip_prefix(&root).unwrap().display().to_string();
            Trial::test(name.clone(), move || check(&name, &path))
        });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

fn check(name: &str, path: &Path) -> Result<(), Failed> {
    let file = fs::read_to_string(path)?;
    let text = file.split(EXPECTATION).next().unwrap_or_default().trim_end();
    let expectation: String = outcome(name, text)?
        .lines()
        .map(|line| format!("{EXPECTATION} {line}").trim_end().to_owned() + "\n")
        .collect();
    let current = format!("{text}\n\n{expectation}");
    if current != file && env::var_os("INSTA_UPDATE").is_some_and(|update| update == "always") {
        return Ok(fs::write(path, current)?);
    }
    if current == file { Ok(()) } else { Err(format!("the outcome is now:\n{expectation}").into()) }
}

fn known(item: &str) -> (Quantity, u64) {
    let (name, value) = item.split_once('=').unwrap();
    let quantity = match name {
        "grid" => Quantity::GridSize(0),
        offset => Quantity::Scalar { offset: offset.parse().unwrap(), size: 4 },
    };
    (quantity, value.parse().unwrap())
}

fn pointee(text: &str) -> Pointee {
    let (parameter, digits) = text.split_once(' ').unwrap();
    let bytes = (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap());
    Pointee { parameter: parameter.parse().unwrap(), bytes: bytes.collect() }
}

fn outcome(name: &str, text: &str) -> Result<String, Failed> {
    let directive =
        |prefix: &str| text.lines().find_map(|line| line.strip_prefix("// ")?.strip_prefix(prefix));
    let sizes = |sizes: &str| {
        sizes.split(' ').map(|size| size.parse().unwrap()).collect::<Vec<u32>>().try_into().unwrap()
    };
    let options = Options {
        block: directive("block: ").map(sizes),
        processor: if directive("cpu").is_some() { Processor::Cpu } else { Processor::Gpu },
        emulates_i64: directive("emulates i64").is_some(),
        bounded_indices: directive("bounded indices").is_some(),
        known: directive("known: ").iter().flat_map(|list| list.split(' ')).map(known).collect(),
        pointees: directive("pointee: ").map(pointee).into_iter().collect(),
        ..Options::default()
    };

    let program = Program::link(vec![Source::new(name, text)])?;
    let (wanted, mut ir) = (directive("after: "), None);
    let compiled = ptx::compile_traced(
        &program,
        program.kernel("k").ok_or("there is no kernel `k`")?,
        &options,
        |stage| {
            ir = ir.take().or((Some(stage.pass) == wanted).then_some(stage.ir));
        },
    );
    match (wanted, compiled) {
        (Some(pass), Ok(_)) => ir.ok_or(format!("no pass `{pass}` ran").into()),
        (Some(_), Err(error)) => Err(error.render().into()),
        (None, Ok(_)) => Err("it compiles".into()),
        (None, Err(error)) => Ok(format!("{:?}\n{}", error.kind(), error.render())),
    }
}
