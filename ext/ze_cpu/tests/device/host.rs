//! Being a guest in the program's process: loading, signals and exit.

use std::ffi::c_int;
use std::ptr::{self, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;
use std::{env, fs, mem, process, thread};

use zluda_tests::{Case, case};

use crate::client::*;
use crate::{also_validated, ending_with, spirv};

pub fn cases() -> Vec<Case> {
    let valid = [
        case!(an_exit_handler_registered_after_the_start_can_launch).prints("launched\n"),
        ending_with(libc::W_EXITCODE(7, 0), "buffered\n", case!(exit_leaves_a_spinning_kernel)),
    ];
    let others = [
        case!(a_missing_runtime_is_explained),
        case!(older_loaders_get_shorter_tables),
        case!(signal_handlers_stay_the_programs),
        case!(the_hosts_floating_point_mode_does_not_reach_kernels),
        case!(thread_local_destructors_can_launch).prints("launched\nlaunched\n"),
        case!(an_exit_handler_registered_before_the_start_is_refused_launches).prints("refused\n"),
        case!(a_kernel_may_end_after_the_runtime),
        case!(exit_survives_a_stream_of_launches),
        case!(exit_survives_the_first_build),
    ];
    also_validated(valid).chain(others).collect()
}

fn a_missing_runtime_is_explained() {
    let folder = tempfile::tempdir().unwrap();
    let lonely = folder.path().join("libze_cpu.so");
    fs::copy(library(), &lonely).unwrap();
    unsafe { env::set_var(LIBRARY, lonely) };
    ze!(zeInit(0) => ZE_RESULT_ERROR_UNINITIALIZED);
    let (reason, expected) = (last_error(), folder.path().join("opencl"));
    assert!(reason.contains("No such file") && reason.contains(expected.to_str().unwrap()), "{reason}");
    ze!(zeDriverGet(&mut 0, null_mut()) => ZE_RESULT_ERROR_UNINITIALIZED);
}

fn older_loaders_get_shorter_tables() {
    type Getter = extern "C" fn(ze_api_version_t, &mut ze_command_list_dditable_t) -> ze_result_t;
    let library = unsafe { libloading::Library::new(library()) }.unwrap();
    let getter = unsafe { library.get::<Getter>("zeGetCommandListProcAddrTable") }.unwrap();
    for (version, has_it) in
        [(ze_api_version_t::ZE_API_VERSION_1_5, false), (ze_api_version_t::ZE_API_VERSION_1_6, true)]
    {
        let mut table = ze_command_list_dditable_t::default();
        assert_eq!(getter(version, &mut table), ze_result_t::ZE_RESULT_SUCCESS);
        assert_eq!((table.pfnCreateImmediate.is_some(), table.pfnHostSynchronize.is_some()), (true, has_it));
    }
}

/// Each signal's handler and whether this thread blocks it, and the thread's alternate stack.
fn signal_state() -> (Vec<(usize, c_int)>, usize) {
    unsafe {
        let (mut action, mut stack, mut mask): (libc::sigaction, libc::stack_t, _) = mem::zeroed();
        libc::sigaltstack(ptr::null(), &mut stack);
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut mask);
        let describe = |signal| {
            libc::sigaction(signal, ptr::null(), &mut action);
            (action.sa_sigaction, libc::sigismember(&mask, signal))
        };
        ((1..32).map(describe).collect(), stack.ss_sp.addr())
    }
}

fn signal_handlers_stay_the_programs() {
    static INTERRUPTED: AtomicBool = AtomicBool::new(false);
    extern "C" fn on_interrupt(_: c_int) {
        INTERRUPTED.store(true, SeqCst);
    }
    unsafe { libc::signal(libc::SIGINT, on_interrupt as *const () as usize) };
    let before = signal_state();
    let job = Job::prepare();
    job.run();
    assert_eq!(signal_state(), before);
    unsafe { libc::raise(libc::SIGINT) };
    assert!(INTERRUPTED.load(SeqCst));
}

/// Programs built with `-ffast-math` flush subnormals, and their threads may run kernels.
fn the_hosts_floating_point_mode_does_not_reach_kernels() {
    const FLUSH_AND_ROUND_UP: u32 = 0xdfc0;
    const EXCEPTION_FLAGS: u32 = 0x3f;
    unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &FLUSH_AND_ROUND_UP) };
    let client = Client::new();
    let module = client.module(&spirv::assemble_with("OpCapability Float64", "", spirv::SQUARE), c"");
    for (number, square) in
        [(1e-160, const { 1e-160f64 * 1e-160 }), (0.7, const { 0.7 * 0.7 }), (1.1, const { 1.1 * 1.1 })]
    {
        for groups in [1, 64] {
            let numbers = client.host_memory::<f64>(&[number; 64]);
            client.launch(kernel_of(module, 1, numbers.as_ptr()), groups);
            client.synchronize();
            assert!(
                numbers[..groups as usize].iter().all(|found| found.to_bits() == square.to_bits()),
                "{number}"
            );
        }
    }
    let mut mode = 0u32;
    unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &mut mode) };
    assert_eq!(mode & !EXCEPTION_FLAGS, FLUSH_AND_ROUND_UP);
}

/// A kernel that is ready to launch later.
struct Job {
    client: Client,
    kernel: ze_kernel_handle_t,
    count: &'static AtomicU32,
}

unsafe impl Send for Job {}
unsafe impl Sync for Job {}

static JOB: OnceLock<Job> = OnceLock::new();

impl Job {
    fn prepare() -> Self {
        Self::for_quorum(0)
    }

    fn for_quorum(quorum: u32) -> Self {
        let client = Client::new();
        let (kernel, count) = client.meeting(quorum);
        Self { client, kernel, count }
    }

    fn run(&self) {
        for groups in [1, 8] {
            self.client.launch(self.kernel, groups);
            self.client.synchronize();
            assert_eq!(self.count.swap(0, SeqCst), groups);
        }
    }

    /// Returns once a kernel is spinning, with others behind it in the runtime's queue.
    fn start_spinning() {
        let Self { client, kernel, count } = JOB.get_or_init(|| Self::for_quorum(1 << 30));
        let (_, [mut gate]) = client.events();
        ze!(zeCommandListAppendWaitOnEvents(client.list, 1, &mut gate));
        (0..4).for_each(|_| client.launch(*kernel, 64));
        ze!(zeEventHostSignal(gate));
        while count.load(SeqCst) == 0 {
            thread::yield_now();
        }
    }

    fn destroy(&self) {
        ze!(zeKernelDestroy(self.kernel));
        ze!(zeCommandListDestroy(self.client.list));
        ze!(zeMemFree(self.client.context, self.count.as_ptr().cast()));
    }
}

/// A case that is to be skipped must find out before it has an exit handler.
fn register(at_exit: extern "C" fn()) {
    library();
    unsafe { libc::atexit(at_exit) };
}

fn thread_local_destructors_can_launch() {
    library();
    struct Last;
    impl Drop for Last {
        fn drop(&mut self) {
            let job = Job::prepare();
            job.run();
            job.destroy();
            println!("launched");
        }
    }
    thread_local!(static LAST: Last = const { Last });
    let work = || LAST.with(|_| Job::prepare().run());
    thread::spawn(work).join().unwrap();
    work();
}

fn an_exit_handler_registered_after_the_start_can_launch() {
    extern "C" fn at_exit() {
        let job = JOB.get().unwrap();
        job.run();
        job.destroy();
        println!("launched");
    }
    ze!(zeInit(0));
    register(at_exit);
    JOB.get_or_init(Job::prepare);
}

fn an_exit_handler_registered_before_the_start_is_refused_launches() {
    extern "C" fn at_exit() {
        let job @ Job { client, .. } = JOB.get().unwrap();
        append!(zeCommandListAppendLaunchKernel(client.list, job.kernel, &grid(1)) => ZE_RESULT_ERROR_UNINITIALIZED);
        let (code, ..) =
            client.build(ze_module_format_t::ZE_MODULE_FORMAT_IL_SPIRV, &spirv::assemble(spirv::ADD), c"");
        assert_eq!(code, ze_result_t::ZE_RESULT_ERROR_UNINITIALIZED);
        let large = vec![3u8; 9 << 20];
        assert!(client.read::<u8>(large.as_ptr().cast(), large.len()) == large);
        job.destroy();
        println!("refused");
    }
    register(at_exit);
    JOB.get_or_init(Job::prepare).run();
}

fn exit_leaves_a_spinning_kernel() {
    extern "C" fn at_exit() {
        unsafe { libc::puts(c"buffered".as_ptr()) };
    }
    register(at_exit);
    Job::start_spinning();
    process::exit(7);
}

fn a_kernel_may_end_after_the_runtime() {
    extern "C" fn at_exit() {
        let job = JOB.get().unwrap();
        job.count.store(1 << 30, SeqCst);
        job.client.synchronize();
    }
    register(at_exit);
    Job::start_spinning();
}

fn exit_survives_a_stream_of_launches() {
    let job = JOB.get_or_init(Job::prepare);
    thread::spawn(move || {
        loop {
            unsafe {
                API.zeCommandListAppendLaunchKernel(
                    job.client.list,
                    job.kernel,
                    &grid(8),
                    null_mut(),
                    0,
                    null_mut(),
                );
                API.zeCommandListHostSynchronize(job.client.list, FOREVER);
            }
        }
    });
    while job.count.load(SeqCst) < 1000 {
        thread::yield_now();
    }
}

fn exit_survives_the_first_build() {
    let (client, code) = (Client::new(), spirv::assemble(spirv::REVERSE));
    thread::spawn(move || {
        loop {
            client.build(ze_module_format_t::ZE_MODULE_FORMAT_IL_SPIRV, &code, c"");
        }
    });
    thread::sleep(Duration::from_millis(60));
}
