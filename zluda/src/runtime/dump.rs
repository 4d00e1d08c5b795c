//! Compiling a kernel, and keeping each of its forms in the folder that `ZLUDA_DUMP` names.

use std::fs;
use std::path::Path;

use ptx::abi::Compiled;

use super::cache;
use super::code::Entry;
use super::compile::Recipe;

/// It keeps as much as there is, since a kernel that fails is the one that a bug report needs.
pub(super) fn compile(folder: &Path, entry: &Entry, recipe: &Recipe) -> Result<Compiled, ptx::Error> {
    let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let name: String = entry.declaration().name.chars().take(160).map(safe).collect();
    let stem = format!("{name}-{:.12}", cache::digest(recipe).to_hex().as_str());
    let write = |extension: &str, contents: &[u8]| {
        let path = folder.join(format!("{stem}.{extension}"));
        if let Err(error) = fs::create_dir_all(folder).and_then(|()| fs::write(&path, contents)) {
            c_api::report(format_args!(
                "cannot write {path:?} ({error}); set ZLUDA_DUMP to a writable folder"
            ));
        }
    };

    let program = &entry.code.program;
    for (number, text) in (1..).zip(program.excerpts(entry.id)) {
        write(&if number == 1 { "ptx".into() } else { format!("{number}.ptx") }, text.as_bytes());
    }
    let mut last = None;
    let compiled = ptx::compile_traced(program, entry.id, &recipe.options, |stage| last = Some(stage));
    if let Some(ptx::Stage { pass, ir }) = last {
        write("ir", format!("; {recipe}, after `{pass}`\n{ir}").as_bytes());
    }
    compiled.inspect(|compiled| write("spv", &compiled.bytes()))
}
