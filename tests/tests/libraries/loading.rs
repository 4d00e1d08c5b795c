//! Programs get our libraries in place of NVIDIA's, and are told about the others.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use zluda_tests::product::{launched, nvcc, output, run};
use zluda_tests::{Case, case, environment, or_skip};

pub fn cases() -> Vec<Case> {
    vec![case!(every_symbol_is_exported), case!(full_paths_lead_to_ours), case!(other_libraries_are_named)]
}

fn every_symbol_is_exported() {
    let symbols = |library: &Path| {
        let table = output(Command::new("nm").args(["--dynamic", "--defined-only"]).arg(library));
        table.lines().filter_map(|line| Some(line.rsplit_once(' ')?.1.to_owned())).collect::<BTreeSet<_>>()
    };
    let (old, new) = (or_skip(environment::cublas()), or_skip(environment::libraries_13()));
    for (package, name, major) in [
        (&old, "cublas", 12),
        (&old, "cublasLt", 12),
        (&new, "cublas", 13),
        (&new, "cublasLt", 13),
        (&new, "nvidia-ml", 1),
    ] {
        let theirs = symbols(&package.join(format!("lib/stubs/lib{name}.so")));
        let ours = symbols(&or_skip(environment::libraries()).join(format!("lib{name}.so.{major}")));
        assert!(theirs.len() > 50 && theirs.is_subset(&ours), "{name} lacks {:?}", &theirs - &ours);
        let is_api = |symbol: &String| {
            ["cublas", "libcublas", "nvml", "zludaImplements_"].iter().any(|start| symbol.starts_with(start))
        };
        assert!(ours.iter().all(|symbol| is_api(symbol) && !symbol.contains("_release")), "{ours:?}");
    }
}

fn opener() -> Command {
    launched(nvcc("foreign", "-cudart none opener.c -ldl"))
}

fn full_paths_lead_to_ours() {
    let (folder, libraries) = (tempfile::tempdir().unwrap(), or_skip(environment::libraries()));
    let stub = or_skip(environment::cublas()).join("lib/stubs/libcublas.so");
    let (mut command, mut expected) = (opener(), String::new());
    for (theirs, ours) in [
        ("site-packages/nvidia/cublas/lib/libcublas.so.12", "libcublas.so.12"),
        ("site-packages/nvidia/cu13/lib/libcublasLt.so.13", "libcublasLt.so.13"),
        ("site-packages/some.libs/libcublas-37d11411.so.13.1.0", "libcublas.so.13"),
        ("envs/some/lib/libcublasLt.so.12.4.5.8", "libcublasLt.so.12"),
        ("usr/lib/libnvidia-ml.so.550.54.15", "libnvidia-ml.so.1"),
    ] {
        let file = folder.path().join(theirs);
        fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::copy(&stub, &file)).unwrap();
        command.arg(file);
        expected += &format!("{}\n", libraries.join(ours).canonicalize().unwrap().display());
    }
    let found = output(&mut command);
    let found = found.lines().map(|file| format!("{}\n", fs::canonicalize(file).unwrap().display()));
    assert_eq!(found.collect::<String>(), expected);
}

fn other_libraries_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let library = nvcc("foreign", "-shared -Xcompiler -fPIC library.cpp");
    let mut command = opener();
    for name in ["libcufft.so.11", "libcudnn_ops.so.9", "libcublas.so.11", "libmine.so"] {
        fs::copy(&library, folder.path().join(name)).unwrap();
        command.arg(folder.path().join(name));
    }
    run(&mut command).assert_success().assert_reports(&[
        "does not replace libcufft.so.11",
        "does not replace libcudnn_ops.so.9",
        "libcublas.so.11 is NVIDIA's own…CUDA 12 and 13",
        "libmine.so contains…-cudart shared",
    ]);
}
