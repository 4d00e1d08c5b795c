//! The program gets our libraries, once each.

use std::fs;
use std::process::Command;

use zluda_tests::product::{launched, output, zluda};
use zluda_tests::{Case, case, environment, or_skip};

use crate::{assert_computes, squares};

pub fn cases() -> Vec<Case> {
    vec![
        case!(the_launcher),
        case!(the_library_path),
        case!(preloading_the_runtime_alone),
        case!(a_launcher_under_a_launcher),
        case!(ours_win_over_decoys),
    ]
}

fn the_launcher() {
    assert_computes(zluda().env_remove("ZLUDA_DEVICE").args(["run", "--device", "cpu", "--"]).arg(squares()));
    assert_computes(zluda().args(["run", "--no-audit"]).arg(squares()));
}

fn the_library_path() {
    assert_computes(Command::new(squares()).env("LD_LIBRARY_PATH", or_skip(environment::libraries())));
}

fn preloading_the_runtime_alone() {
    let runtime = or_skip(environment::libraries()).join("libcudart.so.12");
    assert_computes(Command::new(squares()).env("LD_PRELOAD", runtime));
}

fn a_launcher_under_a_launcher() {
    let nested = || {
        let mut command = launched(zluda().get_program());
        command.arg("run");
        command
    };
    assert_computes(nested().arg(squares()));

    let variables = |command: &mut Command| {
        let names = ["LD_AUDIT", "LD_LIBRARY_PATH", "COMPILER_PATH", "NVCC_APPEND_FLAGS"];
        output(command.args(names).env("NVCC_APPEND_FLAGS", "-O2").env("COMPILER_PATH", "/mine"))
    };
    let once = variables(&mut launched("printenv"));
    assert!(once.ends_with("linker:/mine\n-O2 -cudart shared -lineinfo\n"), "{once}");
    assert_eq!(variables(nested().arg("printenv")), once);
}

fn ours_win_over_decoys() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path();
    let cc = |source: &str, arguments: &str| {
        let mut cc = Command::new("cc");
        cc.current_dir(folder).arg(environment::program("launcher").join(source)).args(arguments.split(' '));
        output(cc.arg("-Wl,--disable-new-dtags,-rpath,$ORIGIN"));
    };
    let bundled = "libcudart-9335f6a2.so.12";
    fs::write(folder.join("versions"), "libcudart.so.12 { global: *; };").unwrap();
    cc("decoy.c", "-shared -fPIC -o libcuda.so.1 -Wl,-soname,libcuda.so.1");
    cc("decoy.c", &format!("-shared -fPIC -o {bundled} -Wl,-soname,{bundled},--version-script=versions"));
    cc("wheel.c", &format!("-shared -fPIC -o libwheel.so {bundled}"));
    cc("opener.c", "-o opener libcuda.so.1 -ldl");

    let files =
        ["libcuda.so", "libcuda.so.550.54.15", "libcudart.so", "libcudart.so.12", "libcudart.so.12.4.127"];
    for file in files {
        fs::copy(folder.join("libcuda.so.1"), folder.join(file)).unwrap();
    }
    let names = files.into_iter().chain(["libcuda.so.1", "libwheel.so", bundled]);
    let names: Vec<_> = names.flat_map(|name| [name.into(), folder.join(name)]).collect();
    let opener = folder.join("opener");
    let all = |whose: &str| format!("{whose}\n").repeat(1 + names.len());

    assert!(output(Command::new(&opener).args(&names)).starts_with(&all("decoy")));
    assert_eq!(output(launched(&opener).args(&names)), all("ours") + "1\n");
    assert_eq!(output(launched(&opener).args(names.iter().rev())), all("ours") + "1\n");

    // Without the launcher, the unversioned name still leads to the one driver.
    let libraries = or_skip(environment::libraries());
    let mut preloaded = Command::new(&opener);
    preloaded.env("LD_PRELOAD", libraries.join("libcuda.so.1")).arg(libraries.join("libcuda.so"));
    assert_eq!(output(&mut preloaded), "ours\nours\n1\n");
}
