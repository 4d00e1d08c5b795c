//! The variables through which tests find the staged libraries and the outside tools.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};

use crate::tools;

/// Fetches everything that the tests use, and names it.
pub fn for_tests(stage: &Path) -> Result<Vec<(&'static str, OsString)>> {
    let path = tools::path_with(&[tools::CUDA, tools::GCC, tools::CMAKE, tools::SPIRV_TOOLS, tools::CLANG])?;
    let mut variables = vec![
        ("PATH", path),
        ("ZLUDA_TEST_STAGE", stage.into()),
        ("ZLUDA_TEST_CUDA", tools::CUDA.fetch()?.into()),
        ("ZLUDA_TEST_CUDA_13", tools::CUDA_13.fetch()?.into()),
        ("ZLUDA_TEST_NVRTC", tools::NVRTC.fetch()?.join("lib/libnvrtc.so.12").into()),
        ("ZLUDA_TEST_NVJITLINK", tools::NVJITLINK.fetch()?.join("lib/libnvJitLink.so.12").into()),
        ("ZLUDA_TEST_CUBLAS", tools::CUBLAS.fetch()?.join(tools::CUDA_TARGET).into()),
        ("ZLUDA_TEST_LIBRARIES_13", tools::LIBRARIES_13.fetch()?.join(tools::CUDA_TARGET).into()),
        ("ZLUDA_TEST_OPENBLAS", tools::OPENBLAS.fetch()?.into()),
        ("ZLUDA_TEST_ZE_LOADER", tools::LEVEL_ZERO.fetch()?.join("lib/libze_loader.so.1").into()),
    ];
    if let Some(driver) = tools::INTEL_GPU.fetch_or_skip()? {
        variables.push(("ZLUDA_TEST_INTEL_GPU", driver.into()));
    }
    Ok(variables)
}

pub fn print() -> Result<()> {
    for (name, value) in for_tests(&crate::target_folder().join("stage/debug"))? {
        let value = value.to_str().with_context(|| format!("{name} holds a path that is not UTF-8"))?;
        println!("export {name}={}", quoted(value));
    }
    Ok(())
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use xshell::{Shell, cmd};

    #[test]
    fn a_shell_reads_back_the_quoted_text() {
        let text = r#"it's $HOME `id` "a\b" *"#;
        let script = format!("printf %s {}", super::quoted(text));
        let sh = Shell::new().unwrap();
        assert_eq!(cmd!(sh, "sh -c {script}").read().unwrap(), text);
    }
}
