//! Sixteen threads that launch, copy, load modules and reset contexts, and a parent that forks among them.

use std::ptr::null_mut;
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{env, thread};

use cuda_sys::driver::*;
use fastrand::Rng;
use zluda_tests::cuda::{Buffer, Module, context};
use zluda_tests::process::TIME_LIMIT;
use zluda_tests::{Case, case, cu, get, ok};

use crate::support::{SMALL, own_status};

const THREADS: u64 = 16;
const ROUNDS_PER_PHASE: usize = 3;
const LEAST_PHASES: usize = 5;
/// Pools and caches fill during these.
const WARMING_PHASES: usize = 2;

pub fn cases() -> Vec<Case> {
    vec![
        case!(sixteen_threads).time_limit(TIME_LIMIT + wanted_time()).judged_by(|runner| {
            print!("{}", runner.run(|command| command)?.assert_success().assert_reports(&[]).stdout);
            Ok(())
        }),
        case!(children_of_a_busy_parent_get_errors),
    ]
}

fn wanted_time() -> Duration {
    Duration::from_secs(env::var("ZLUDA_TEST_STRESS_SECONDS").map_or(0, |seconds| seconds.parse().unwrap()))
}

/// CUDA forbids resetting a context while another thread uses it.
static PRIMARY_IN_USE: RwLock<()> = RwLock::new(());
static ROUNDS: AtomicU64 = AtomicU64::new(0);

/// Half of the threads share the primary context, and the others make their own.
fn round(thread: u64, random: &mut Rng) {
    if thread.is_multiple_of(2) {
        let own = get!(|context| cuCtxCreate_v2(context, 0, 0));
        work(random);
        ok!(cuCtxDestroy_v2(own));
    } else {
        let shared = PRIMARY_IN_USE.read().unwrap();
        ok!(cuCtxSetCurrent(get!(|context| cuDevicePrimaryCtxRetain(context, 0))));
        work(random);
        drop(shared);
        if random.u32(..8) == 0 {
            let _alone = PRIMARY_IN_USE.write().unwrap();
            ok!(cuDevicePrimaryCtxReset_v2(0));
        }
    }
    ROUNDS.fetch_add(1, Ordering::Relaxed);
}

/// It leaves some of its objects to the context's end.
fn work(random: &mut Rng) {
    let module = Module(get!(|module| cuModuleLoadData(module, SMALL.as_ptr().cast())));
    let (own, event) =
        (get!(|stream| cuStreamCreate(stream, random.u32(..2))), get!(|event| cuEventCreate(event, 0)));
    let stream = random.choice([own, own, null_mut(), CU_STREAM_PER_THREAD]).unwrap();
    let (add_step, step) = (module.kernel("add_step").on(stream), random.u32(..1000));
    let start: Vec<u32> = (0..random.usize(64..4096)).map(|_| random.u32(..1000)).collect();
    let [values, copy] = [(); 2].map(|()| Buffer::<u32>::zeroed(start.len()));

    ok!(cuMemsetD32Async(module.variable("step").0, step, 1, stream));
    ok!(cuMemcpyHtoDAsync_v2(values.address, start.as_ptr().cast(), size_of_val(&start[..]), stream));
    let launches = random.u32(1..20);
    (0..launches).for_each(|_| add_step.launch(2, 64, &[&values]));
    ok!(cuEventRecord(event, stream));
    ok!(cuStreamWaitEvent(own, event, 0));
    ok!(cuMemcpyDtoDAsync_v2(copy.address, values.address, size_of_val(&start[..]), own));
    ok!(cuStreamSynchronize(own));

    let mut wanted = start;
    wanted[..64].iter_mut().for_each(|value| *value += 2 * launches * step);
    assert!(copy.to_vec() == wanted);
    if random.bool() {
        ok!(cuModuleUnload(module.0));
        ok!(cuEventDestroy_v2(event));
        ok!(cuStreamDestroy_v2(own));
    }
}

/// In KiB, with no thread at work and no context.
#[derive(Clone, Copy, Debug)]
struct Memory {
    allocated: u64,
    resident: u64,
}

fn sixteen_threads() {
    ok!(cuInit(0));
    let (start, mut seeds, mut history) = (Instant::now(), Rng::with_seed(1), Vec::new());
    while history.len() < LEAST_PHASES || start.elapsed() < wanted_time() {
        thread::scope(|scope| {
            let threads = (0..THREADS).map(|thread| {
                let mut random = seeds.fork();
                scope.spawn(move || (0..ROUNDS_PER_PHASE).for_each(|_| round(thread, &mut random)))
            });
            // Unlike the scope's end, a join also waits for the thread's destructors.
            threads.collect::<Vec<_>>().into_iter().for_each(|thread| thread.join().unwrap());
        });
        ok!(cuDevicePrimaryCtxReset_v2(0));
        // SAFETY: the calls have no preconditions.
        let heap = unsafe { (libc::malloc_trim(0), libc::mallinfo2()).1 };
        history.push(Memory {
            allocated: (heap.uordblks + heap.hblkhd) as u64 >> 10,
            resident: own_status("VmRSS"),
        });
    }
    let (warm, last) = (history[WARMING_PHASES - 1], history[history.len() - 1]);
    let rounds = ROUNDS.load(Ordering::Relaxed);
    println!("{rounds} rounds; in KiB, {warm:?} once warm and {last:?} at the end");
    // Intel's runtime keeps about 64 bytes of each thread that calls it, and each phase has new ones.
    let for_threads = history.len() as u64 * THREADS * 80 / 1024;
    // The caches of `malloc` fill slowly in the workers that wait for a list.
    let allowance = (2 << 10) + (rounds / 4).min(4 << 10) + for_threads;
    assert!(last.allocated < warm.allocated + allowance, "{history:?}");
    assert!(last.resident < warm.resident + allowance + (32 << 10), "{history:?}");
}

fn children_of_a_busy_parent_get_errors() {
    let (primary, values, done) = (context(), Buffer::<u32>::zeroed(64), &AtomicBool::new(false));
    let add_step = Module::load(SMALL.to_str().unwrap()).kernel("add_step");
    let stream = get!(|stream| cuStreamCreate(stream, 0));
    let calls = || {
        [
            cu!(cuInit(0)),
            cu!(cuCtxSetCurrent(primary)),
            cu!(cuMemAlloc_v2(&mut 0, 4)),
            cu!(cuMemsetD32_v2(values.address, 0, 1)),
            cu!(cuModuleLoadData(&mut null_mut(), SMALL.as_ptr().cast())),
            add_step.try_launch(1, 64, &[&values]),
            cu!(cuStreamSynchronize(stream)),
            cu!(cuDevicePrimaryCtxReset_v2(0)),
        ]
    };
    let fork = || {
        let mut status = -1;
        // SAFETY: the child only makes calls that must fail at once, and exits.
        unsafe {
            match libc::fork() {
                0 => {
                    libc::alarm(60);
                    libc::exit((calls() != [CUresult::CUDA_ERROR_NOT_INITIALIZED; _]).into())
                }
                child => libc::waitpid(child, &mut status, 0),
            }
        };
        status
    };
    let statuses = thread::scope(|scope| {
        for seed in 0..3 {
            let mut random = Rng::with_seed(seed);
            scope.spawn(move || {
                while !done.load(Ordering::Relaxed) {
                    round(0, &mut random);
                }
            });
        }
        let statuses = (0..20).map(|_| {
            let rounds = ROUNDS.load(Ordering::Relaxed);
            let status = fork();
            while ROUNDS.load(Ordering::Relaxed) == rounds {
                thread::sleep(Duration::from_millis(1));
            }
            status
        });
        let failure = { statuses }.find(|&status| status != 0);
        done.store(true, Ordering::Relaxed);
        failure
    });
    assert_eq!(statuses, None);
}
