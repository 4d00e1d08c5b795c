//! Versions of hot kernels. A version takes fewer arguments, which is how the spy tells that it runs.

use std::path::Path;
use std::time::Duration;
use std::{env, process, thread};

use zluda_tests::api::support::*;
use zluda_tests::cuda::{Buffer, Kernel, Module};
use zluda_tests::{Case, Runner, Setup, Skip, case, ok};

use crate::spy::{self, Spy};

const GENERAL: &str = "compiled kernel `churn` for blocks of 32x1x1 (";
const VERSION: &str =
    "compiled kernel `churn` for blocks of 32x1x1, specialised to param+8=50000 nctaid.x=2 (";
const ROUNDS: u32 = 50_000;

pub fn cases() -> Vec<Case> {
    let with_new_cache = |case: Case, reports: &'static [&'static str]| {
        case.judged_by(move |runner| expect(runner, tempfile::tempdir().unwrap().path(), &[], reports))
    };
    let eager = |case: Case| case.env("ZLUDA_SPECIALISE", "eager");
    let bounded = &[GENERAL, "param+8=1 ", "param+8=2 ", "param+8=3 ", "param+8=4 "];
    vec![
        case!(a_hot_kernel_gets_a_version_that_lasts).judged_by(|runner| {
            let cache = tempfile::tempdir().unwrap();
            expect(runner, cache.path(), &[("RUN", "first")], &[GENERAL, VERSION])?;
            expect(runner, cache.path(), &[("RUN", "second")], &[])?;
            expect(runner, cache.path(), &[("RUN", "off"), ("ZLUDA_SPECIALISE", "0")], &[])
        }),
        with_new_cache(case!(a_kernel_that_hardly_runs_gets_none), &[GENERAL]),
        with_new_cache(eager(case!(versions_are_few)), bounded),
        with_new_cache(eager(case!(versions_are_few)).under(Setup::DryRun("dg2")).env("DRY", "1"), bounded),
        with_new_cache(
            eager(case!(the_shared_size_is_known_too)),
            &["`swap`", "dynamic_smem_size=64 ", "dynamic_smem_size=128 "],
        ),
        case!(floats_stay_the_same).env("ZLUDA_LOG", "compile").judged_by(|runner| {
            let general = runner.run(|command| command.env("ZLUDA_SPECIALISE", "0"))?;
            let special = runner.run(|command| command.env("ZLUDA_SPECIALISE", "eager"))?;
            special.assert_success().assert_reports(&["specialised to param+8=3 param+12=2139095041 ("]);
            assert_eq!(special.stdout, general.assert_success().stdout);
            Ok(())
        }),
        with_new_cache(case!(a_failed_build_is_silent), &[GENERAL]),
        with_new_cache(case!(a_slow_build_holds_nothing_up), &[GENERAL, VERSION, "`affine`"]),
        with_new_cache(case!(exit_waits_for_the_driver), &[GENERAL, VERSION]),
        with_new_cache(case!(a_forked_child_can_exit), &[GENERAL, VERSION]),
        case!(any_thread_can_exit_with_a_warm_cache).judged_by(|runner| {
            let cache = tempfile::tempdir().unwrap();
            expect(runner, cache.path(), &[("RUN", "first")], &[GENERAL])?;
            expect(runner, cache.path(), &[("RUN", "second")], &[VERSION, "param+8=50001"])
        }),
    ]
}

fn expect(runner: &Runner, cache: &Path, variables: &[(&str, &str)], reports: &[&str]) -> Result<(), Skip> {
    let outcome = runner.run(|command| {
        command.env("XDG_CACHE_HOME", cache).env("ZLUDA_LOG", "compile").envs(variables.iter().copied())
    })?;
    outcome.assert_success().assert_reports(reports);
    Ok(())
}

fn run_is(name: &str) -> bool {
    env::var("RUN").is_ok_and(|run| run == name)
}

/// Launches `churn` with a counter, a pointer that changes, and an address that the kernel only compares.
struct Churn {
    module: Module,
    kernel: Kernel,
    buffers: [Buffer<u32>; 2],
    launches: u32,
}

impl Churn {
    /// Its four parameters, and the zero that the driver's compiler cannot see through.
    const GENERAL_ARGUMENTS: i32 = 5;

    fn new() -> Self {
        let module = Module::load(VARIANTS);
        Self {
            module,
            kernel: module.kernel("churn"),
            buffers: [(); 2].map(|()| Buffer::zeroed(96)),
            launches: 0,
        }
    }

    fn launch(&mut self, blocks: u32, rounds: u32) -> &Buffer<u32> {
        self.launches += 1;
        let out = &self.buffers[self.launches as usize % 2];
        self.kernel.run(blocks, 32, &[out, &rounds, &self.launches, &self.buffers[0]]);
        out
    }

    fn check(&mut self, blocks: u32, rounds: u32) {
        let last = blocks * 32 - 1;
        let result = self.launch(blocks, rounds).to_vec()[last as usize];
        let scrambled = (0..rounds).fold(last, |x, _| (x ^ x >> 3).wrapping_mul(5).wrapping_add(1));
        assert_eq!(result, scrambled.wrapping_add(self.launches));
    }

    fn launch_until(&mut self, done: impl Fn() -> bool) {
        while !done() {
            self.launch(2, ROUNDS);
        }
    }

    /// Leaves the background thread in the driver for at least this long.
    fn stall_a_build(&mut self, spy: &Spy, milliseconds: i32) {
        self.check(2, ROUNDS);
        spy.stall_milliseconds.set(milliseconds);
        self.launch_until(|| spy.building.get() > 0 || spy.builds.get() > 1);
    }
}

fn a_hot_kernel_gets_a_version_that_lasts() {
    let (spy, mut churn) = (spy::install(), Churn::new());
    let is_special = || spy.arguments.get() < Churn::GENERAL_ARGUMENTS;
    (0..2).for_each(|_| churn.check(2, ROUNDS));
    if run_is("off") {
        (0..100).for_each(|_| _ = churn.launch(2, ROUNDS));
        return assert_eq!((spy.loads.get(), is_special()), (1, false));
    }
    // Two launches are enough to bring it back.
    while run_is("second") && spy.loads.get() < 2 {
        thread::sleep(Duration::from_millis(1));
    }
    churn.launch_until(is_special);
    assert_eq!(spy.builds.get(), if run_is("first") { 2 } else { 0 });
    for (blocks, rounds, fits) in [(2, ROUNDS, true), (2, 7, false), (3, ROUNDS, false), (2, ROUNDS, true)] {
        churn.check(blocks, rounds);
        assert_eq!(is_special(), fits);
    }
}

fn a_kernel_that_hardly_runs_gets_none() {
    let mut churn = Churn::new();
    (0..10).for_each(|_| churn.check(1, 1));
}

fn versions_are_few() {
    let mut churn = Churn::new();
    for rounds in (1..=8).chain(1..=8) {
        churn.launches = 0;
        if env::var_os("DRY").is_some() { _ = churn.launch(1, rounds) } else { churn.check(1, rounds) }
    }
}

fn the_shared_size_is_known_too() {
    let (swap, out) = (kernel("swap"), Buffer::<u32>::zeroed(4));
    for size in [64, 128, 64] {
        swap.shared(size).run(1, 2, &[&out]);
        assert_eq!(out.to_vec(), [1, size + 1, 0, size]);
    }
}

fn floats_stay_the_same() {
    let out = Buffer::<u32>::zeroed(4);
    let infinity = f32::INFINITY;
    Module::load(VARIANTS).kernel("delicate").run(1, 1, &[&out, &3u32, &(infinity.to_bits() ^ 1), &infinity]);
    println!("{:x?}", out.to_vec());
}

fn a_failed_build_is_silent() {
    let (spy, mut churn) = (spy::install(), Churn::new());
    churn.check(2, ROUNDS);
    spy.fail_builds.set(1);
    churn.launch_until(|| spy.builds.get() == 2);
    (0..20).for_each(|_| churn.check(2, ROUNDS));
    assert_eq!((spy.builds.get(), spy.arguments.get()), (2, Churn::GENERAL_ARGUMENTS));
}

fn a_slow_build_holds_nothing_up() {
    let (spy, mut churn) = (spy::install(), Churn::new());
    churn.stall_a_build(spy, i32::MAX);
    churn.check(2, ROUNDS);
    ok!(cuModuleUnload(churn.module.0));
    drop(churn);
    ok!(cuDevicePrimaryCtxReset_v2(0));
    while spy.building.get() > 0 {
        spy.stall_milliseconds.set(0);
        thread::yield_now();
    }
    zluda_tests::get!(|context| cuCtxCreate_v2(context, 0, 0));
    assert_runs(kernel("affine"));
}

/// The main thread exits without ever having started CUDA, and the build registers a destructor.
fn exit_waits_for_the_driver() {
    let spy = spy::install();
    zluda_tests::get!(|version| cuDriverGetVersion(version));
    let stall = move || {
        let mut churn = Churn::new();
        churn.check(2, ROUNDS);
        spy.destructors.set(1);
        churn.stall_a_build(spy, 200);
    };
    thread::spawn(stall).join().unwrap();
}

fn a_forked_child_can_exit() {
    let (spy, mut churn, mut status) = (spy::install(), Churn::new(), -1);
    spy.destructors.set(1);
    churn.stall_a_build(spy, 200);
    // SAFETY: the child only runs its exit handlers.
    unsafe {
        match libc::fork() {
            0 => libc::exit(0),
            child => libc::waitpid(child, &mut status, 0),
        }
    };
    assert_eq!(status, 0);
    churn.launch_until(|| spy.arguments.get() < Churn::GENERAL_ARGUMENTS);
    churn.check(2, ROUNDS);
}

/// A kernel's first build, which is the one to register destructors, is never in the background.
fn any_thread_can_exit_with_a_warm_cache() {
    let (spy, mut churn) = (spy::install(), Churn::new());
    churn.check(2, ROUNDS);
    if run_is("second") {
        spy.destructors.set(1);
        churn.launch_until(|| spy.builds.get() + spy.building.get() > 0);
        assert_eq!(spy.building.get(), 0);
        while spy.builds.get() + spy.building.get() < 2 {
            churn.launch(2, ROUNDS + 1);
        }
        thread::spawn(|| process::exit(0)).join().unwrap();
    }
}
