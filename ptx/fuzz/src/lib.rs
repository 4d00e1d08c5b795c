//! What must hold of the compiler for any input. Each check panics if it does not, and returns whether the input
//! was accepted. `cargo xtask fuzz` drives them with libFuzzer, and the tests with a fixed seed.

pub mod mutate;

use ptx::abi::{Options, Processor};
use ptx::{Error, ErrorKind, Program, Source, image};

/// The readers of fatbins, cubins, host programs and static libraries.
pub fn images(bytes: &[u8]) -> bool {
    if let Ok(image::Extent::Exactly(length)) = image::extent(bytes) {
        assert!(length <= bytes.len());
    }
    let files = image::members(bytes).unwrap_or(vec![bytes]);
    let embedded = files.into_iter().filter_map(|file| image::embedded(file).ok());
    let fatbins = embedded.flat_map(|found| [found.modules, found.relocatable].concat());
    fatbins.chain([bytes]).filter(|image| image::sources("image", image, 86).is_ok()).count() > 0
}

/// The parser, the printer and the linker, which must agree.
pub fn parser(bytes: &[u8]) -> bool {
    let Ok(source) = Source::from_bytes("input.ptx", bytes) else { return false };
    let parsed = ptx::syntax::parse(&source);
    match &parsed {
        Ok(tree) => assert_eq!(&ptx::syntax::parse(&Source::new("again", tree.to_string())).unwrap(), tree),
        Err(error) => {
            assert!(error.position().is_some() && !error.to_string().contains('\n'), "{error}");
            assert!(error.render().contains('^'), "{error}");
        }
    }
    if let Ok(program) = Program::link(vec![source]) {
        assert_eq!(program.check().is_ok(), parsed.is_ok());
        for kernel in program.kernels() {
            assert_eq!(program.fingerprint(kernel).is_ok(), program.resources(kernel).is_ok());
        }
        assert_eq!(program.data().relocated(1 << 40, 1 << 41).count(), program.data().chunks.len());
    }
    parsed.is_ok()
}

/// Everything from text to SPIR-V, whose last step verifies the IR. The input's length picks the options.
pub fn compiler(bytes: &[u8]) -> bool {
    const BLOCKS: [Option<[u32; 3]>; 5] =
        [None, Some([1, 1, 1]), Some([64, 1, 1]), Some([16, 8, 2]), Some([33, 3, 1])];
    let Ok(source) = Source::from_bytes("input.ptx", bytes) else { return false };
    let Ok(program) = Program::link(vec![source]).inspect_err(blames_the_input) else { return false };
    let options = Options {
        block: BLOCKS[bytes.len() % BLOCKS.len()],
        processor: [Processor::Gpu, Processor::Cpu][bytes.len() % 2],
        emulates_i64: bytes.len().is_multiple_of(4),
        bounded_indices: !bytes.len().is_multiple_of(3),
        checked: bytes.len().is_multiple_of(7),
        ..Options::default()
    };
    let _ = ptx::validate(&program).inspect_err(blames_the_input);
    let compiles =
        |&kernel: &_| ptx::compile(&program, kernel, &options).inspect_err(blames_the_input).is_ok();
    program.kernels().filter(compiles).count() > 0
}

fn blames_the_input(error: &Error) {
    let rendered = error.render();
    assert!(error.kind() != ErrorKind::Internal, "{}\n{rendered}", error.message());
}
