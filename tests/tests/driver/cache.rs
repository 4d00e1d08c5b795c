//! The cache of compiled kernels, seen through `ZLUDA_LOG=compile`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use zluda_tests::api::support::*;
use zluda_tests::cuda::{Buffer, Module};
use zluda_tests::{Case, Runner, Skip, case};

pub fn cases() -> Vec<Case> {
    let judged = |name: &str, judge: fn(&Runner, &Path) -> Result<(), Skip>| {
        Case::new(format!("cache::{name}"), run_two_kernels)
            .env("ZLUDA_LOG", "compile")
            .judged_by(move |runner| judge(runner, tempfile::tempdir().unwrap().path()))
    };
    vec![
        judged("a_second_run_compiles_nothing", a_second_run_compiles_nothing),
        judged("bad_entries_are_replaced", bad_entries_are_replaced),
        judged("an_unwritable_cache_is_harmless", an_unwritable_cache_is_harmless),
        judged("dumps_hold_only_their_own_kernel", dumps_hold_only_their_own_kernel),
        case!(only_a_few_shapes_get_their_own_code).env("ZLUDA_LOG", "compile").judged_by(|runner| {
            let cache = tempfile::tempdir().unwrap();
            let shapes = ["1x1x1", "2x1x1", "3x1x1", "4x1x1", "any shape"];
            runner
                .run(|command| command.env("XDG_CACHE_HOME", cache.path()))?
                .assert_success()
                .assert_reports(&shapes);
            Ok(())
        }),
    ]
}

const BOTH: [&str; 2] = ["compiled kernel `affine`", "compiled kernel `bump`"];

/// With `EDIT` set, the text of `bump` differs.
fn run_two_kernels() {
    let edit = std::env::var("EDIT").unwrap_or("add".into());
    let module = Module::load(
        &KERNELS.replace("add.u32 %value, %value, %factor", &format!("{edit}.u32 %value, %value, %factor")),
    );
    assert_runs(module.kernel("affine"));
    module.kernel("bump").run(1, 1, &[]);
    let counter = zluda_tests::cuda::read::<u32>(module.variable("counter").0, 1);
    assert_eq!(counter, [if edit == "add" { 43 } else { 37 }]);
}

fn expect(runner: &Runner, cache: &Path, variables: &[(&str, &str)], compiled: &[&str]) -> Result<(), Skip> {
    let outcome =
        runner.run(|command| command.env("XDG_CACHE_HOME", cache).envs(variables.iter().copied()))?;
    outcome.assert_success().assert_reports(compiled);
    Ok(())
}

fn files(folder: &Path) -> [PathBuf; 2] {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.try_into().unwrap()
}

fn a_second_run_compiles_nothing(runner: &Runner, cache: &Path) -> Result<(), Skip> {
    expect(runner, cache, &[], &BOTH)?;
    let folder = cache.join("zluda");
    for path in files(&folder).iter().chain([&folder]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
    expect(runner, cache, &[], &[])?;
    expect(runner, cache, &[("EDIT", "sub")], &BOTH[1..])?;
    expect(runner, cache, &[("ZE_CPU_EMULATE", "gpu")], &BOTH)
}

fn bad_entries_are_replaced(runner: &Runner, cache: &Path) -> Result<(), Skip> {
    expect(runner, cache, &[], &BOTH)?;
    let paths = files(&cache.join("zluda"));
    let [mut first, second] = paths.each_ref().map(|path| fs::read(path).unwrap());
    let write = |contents: [&[u8]; 2]| {
        paths.iter().zip(contents).for_each(|(path, bytes)| fs::write(path, bytes).unwrap())
    };

    write([&second, &first]);
    expect(runner, cache, &[], &BOTH)?;
    *first.last_mut().unwrap() ^= 1;
    write([&first, &second[..10]]);
    expect(runner, cache, &[], &BOTH)?;
    paths.iter().for_each(|path| fs::set_permissions(path, Permissions::from_mode(0o666)).unwrap());
    expect(runner, cache, &[], &BOTH)?;
    expect(runner, cache, &[], &[])
}

fn an_unwritable_cache_is_harmless(runner: &Runner, cache: &Path) -> Result<(), Skip> {
    fs::write(cache.join("zluda"), "a file where the folder would be").unwrap();
    expect(runner, cache, &[], &BOTH)
}

fn dumps_hold_only_their_own_kernel(runner: &Runner, cache: &Path) -> Result<(), Skip> {
    let dump = cache.join("a dump");
    expect(runner, cache, &[], &BOTH)?;
    expect(runner, cache, &[("ZLUDA_DUMP", dump.to_str().unwrap())], &BOTH)?;
    let [_, ptx, spirv, _, other_ptx, _] = &zluda_tests::product::files(&dump)[..] else {
        panic!("three files for each")
    };
    assert!(spirv.file_name().unwrap().to_str().unwrap().starts_with("affine-"));
    assert!(fs::read(spirv).unwrap().starts_with(&0x0723_0203_u32.to_le_bytes()));
    for (file, has_bump) in [(ptx, false), (other_ptx, true)] {
        let text = fs::read_to_string(file).unwrap();
        assert_eq!(text.contains("add.u32 %value, %value, %factor"), has_bump, "{text}");
        ptx::validate(&ptx::Program::link(vec![ptx::Source::new("dump", text)]).unwrap()).unwrap();
    }
    Ok(())
}

fn only_a_few_shapes_get_their_own_code() {
    let (affine, values) = (kernel("affine"), Buffer::<u32>::zeroed(8));
    (1..=8).chain(1..=8).for_each(|threads| affine.launch(1, threads, &[&values, &1u32, &1u32]));
    assert_eq!(values.to_vec(), [16, 14, 12, 10, 8, 6, 4, 2]);
}
