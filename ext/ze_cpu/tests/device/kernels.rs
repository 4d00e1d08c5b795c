//! Properties, modules and launches.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use zluda_tests::{Case, Setup, case};

use crate::also_validated;
use crate::client::*;
use crate::spirv::{self, assemble, assemble_with};

const SPIRV: ze_module_format_t = ze_module_format_t::ZE_MODULE_FORMAT_IL_SPIRV;
const NATIVE: ze_module_format_t = ze_module_format_t::ZE_MODULE_FORMAT_NATIVE;

pub fn cases() -> Vec<Case> {
    let valid = [
        case!(limits_let_cuda_through),
        case!(launches_keep_their_arguments_and_order),
        case!(local_memory_is_an_argument),
        case!(pointers_may_hold_any_value),
        case!(native_binaries_reload),
        case!(modules_of_one_binary_have_their_own_variables),
        case!(kernels_report_their_requirements),
    ];
    let others = [
        case!(each_launch_sees_the_one_before),
        case!(large_private_arrays_work_from_any_thread),
        case!(all_cores_work_while_the_host_polls),
        case!(cooperative_launches_take_turns),
        case!(one_kernel_runs_on_two_lists_at_once),
        case!(bad_modules_are_refused),
        case!(bad_launches_are_refused),
        case!(the_emulated_gpu_has_its_limits).under(Setup::EmulatedGpu),
    ];
    also_validated(valid).chain(others).collect()
}

/// Work-items in a group, bytes of local memory and of arguments, and whether there is fp64.
fn limits(client: &Client) -> (u32, u32, u32, bool) {
    let mut compute = tagged!(ze_device_compute_properties_t: ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
    let mut module = tagged!(ze_device_module_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
    ze!(zeDeviceGetComputeProperties(client.device, &mut compute));
    ze!(zeDeviceGetModuleProperties(client.device, &mut module));
    assert!(compute.subGroupSizes[..compute.numSubGroupSizes as usize].contains(&32));
    let has_f64 = module.flags & ze_device_module_flag_t::ZE_DEVICE_MODULE_FLAG_FP64.0 != 0;
    (compute.maxTotalGroupSize, compute.maxSharedLocalMemory, module.maxArgumentsSize, has_f64)
}

fn limits_let_cuda_through() {
    let client = Client::new();
    assert!(matches!(limits(&client), (1024, 102_400.., 2048.., true)));

    let mut device = tagged!(ze_device_properties_t: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2);
    ze!(zeDeviceGetProperties(client.device, &mut device));
    assert_eq!((device.type_, device.timerResolution), (ze_device_type_t::ZE_DEVICE_TYPE_CPU, 1_000_000_000));

    let mut count = 0;
    ze!(zeDriverGetExtensionProperties(client.driver, &mut count, null_mut()));
    let mut extensions = vec![ze_driver_extension_properties_t::default(); count as usize];
    ze!(zeDriverGetExtensionProperties(client.driver, &mut count, extensions.as_mut_ptr()));
    let mut names = extensions.iter().map(|extension| unsafe { CStr::from_ptr(extension.name.as_ptr()) });
    assert!(names.any(|name| name == ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME));

    let mut group =
        tagged!(ze_command_queue_group_properties_t: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
    ze!(zeDeviceGetCommandQueueGroupProperties(client.device, &mut count, &mut group));
    assert_eq!((count, group.flags), (1, 0b111));
}

fn launches_keep_their_arguments_and_order() {
    let client = Client::new();
    let words = client.device_memory(4 * 4096);
    let kernel = client.kernel(spirv::ADD, 1024, words);
    append!(zeCommandListAppendMemoryFill(client.list, words, [7u32].as_ptr().cast(), 4, 4 * 4096));
    for addend in 1..=100u32 {
        set_argument(kernel, 1, addend);
        client.launch(kernel, if addend == 100 { 1 } else { 4 });
    }
    let expected: Vec<u32> = (0..4096).map(|index| if index < 1024 { 5057 } else { 4957 }).collect();
    assert_eq!(client.read::<u32>(words, 4096), expected);
    ze!(zeKernelDestroy(kernel));
    ze!(zeCommandListDestroy(client.list));
    ze!(zeMemFree(client.context, words));
}

fn each_launch_sees_the_one_before() {
    let client = Client::new();
    let mut expected = Vec::from_iter(0..1024u32);
    let words = client.host_memory(&expected);
    let kernel = client.kernel(spirv::REVERSE, 1, words.as_ptr());
    ze!(zeKernelSetArgumentValue(kernel, 1, 4096, null()));
    for round in 0..1000 {
        let size = if round % 97 == 0 { 1024 } else { 3 + round % 200 };
        ze!(zeKernelSetGroupSize(kernel, size, 1, 1));
        client.launch(kernel, 1024 / size);
        expected.chunks_exact_mut(size as usize).for_each(<[u32]>::reverse);
    }
    client.synchronize();
    assert_eq!(words, expected);
}

fn local_memory_is_an_argument() {
    let client = Client::new();
    let words = client.host_memory(&Vec::from_iter(0..2048u32));
    let kernel = client.kernel(spirv::REVERSE, 1024, words.as_ptr());
    ze!(zeKernelSetArgumentValue(kernel, 1, limits(&client).1 as usize, null()));
    client.launch(kernel, 2);
    client.synchronize();
    assert_eq!(words, Vec::from_iter((0..1024).rev().chain((1024..2048).rev())));
}

fn pointers_may_hold_any_value() {
    let client = Client::new();
    let sum = client.host_memory(&[0u64]);
    let kernel = client.kernel(spirv::ECHO, 1, sum.as_ptr());
    set_argument(kernel, 2, 200u8);
    set_argument(kernel, 3, 1u64 << 40);
    for pointer in [0, 3, 0xdead_0000_0000_0001u64] {
        set_argument(kernel, 1, pointer);
        client.launch(kernel, 1);
        client.synchronize();
        assert_eq!(sum[0], pointer + 200 + (1 << 40));
    }
}

fn native_binary(client: &Client, kernel: &str) -> Vec<u8> {
    let (built, mut size) = (client.module(&assemble(kernel), c""), 0);
    ze!(zeModuleGetNativeBinary(built, &mut size, null_mut()));
    let mut binary = vec![0; size];
    ze!(zeModuleGetNativeBinary(built, &mut size, binary.as_mut_ptr()));
    ze!(zeModuleDestroy(built));
    binary
}

fn modules_of_one_binary_have_their_own_variables() {
    let client = Client::new();
    let (binary, word) = (native_binary(&client, spirv::COUNT), client.host_memory(&[0u32]));
    let [first, second] = [(); 2].map(|()| kernel_of(client.build(NATIVE, &binary, c"").1, 1, word.as_ptr()));
    for (kernel, count) in [(first, 1), (first, 2), (second, 1)] {
        client.launch(kernel, 1);
        client.synchronize();
        assert_eq!(word, [count]);
    }
}

fn native_binaries_reload() {
    let client = Client::new();
    let (code, module, log) = client.build(NATIVE, &native_binary(&client, spirv::REVERSE), c"");
    assert_eq!(code, ze_result_t::ZE_RESULT_SUCCESS, "{log}");
    let name = made!(zeModuleGetKernelNames(module, &mut 1));
    assert_eq!(unsafe { CStr::from_ptr(name) }, c"test");
    let words = client.host_memory(&[1u32, 2, 3]);
    let kernel = kernel_of(module, 3, words.as_ptr());
    ze!(zeKernelSetArgumentValue(kernel, 1, 12, null()));
    client.launch(kernel, 1);
    client.synchronize();
    assert_eq!(words, [3, 2, 1]);
}

fn kernels_report_their_requirements() {
    let client = Client::new();
    let modes = "OpExecutionMode %main LocalSize 64 2 1\nOpExecutionMode %main SubgroupSize 32";
    let module = client.module(&assemble_with("OpCapability SubgroupDispatch", modes, spirv::ADD), c"");
    let kernel = made!(zeKernelCreate(module, &kernel_named(c"test")));
    let mut found = tagged!(ze_kernel_properties_t: ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES);
    ze!(zeKernelGetProperties(kernel, &mut found));
    assert_eq!([found.requiredGroupSizeX, found.requiredGroupSizeY, found.requiredGroupSizeZ], [64, 2, 1]);
    assert_eq!((found.numKernelArgs, found.requiredSubgroupSize, found.maxSubgroupSize), (2, 32, 32));
    ze!(zeKernelSetGroupSize(kernel, 128, 1, 1) => ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION);
}

fn large_private_arrays_work_from_any_thread() {
    let client = Client::new();
    let with_barrier = spirv::PRIVATE.to_owned();
    let without_barrier = with_barrier.replace("OpControlBarrier", ";");
    for (source, length) in
        [&with_barrier, &without_barrier].into_iter().flat_map(|s| [(s, 200), (s, 1500), (s, 12_000)])
    {
        let check = || {
            let client = &client;
            let words = client.host_memory(&[length - 1; 4096]);
            let kernel = client.kernel(&source.replace("LENGTH", &length.to_string()), 1024, words.as_ptr());
            client.launch(kernel, 4);
            client.synchronize();
            assert_eq!(words, Vec::from_iter(length - 1..length + 4095));
            words.fill(1);
            client.launch(kernel, 1);
            client.synchronize();
            assert_eq!(words[..1024], Vec::from_iter(1..1025));
        };
        for stack in [128 << 10, 2 << 20] {
            thread::scope(|scope| {
                drop(thread::Builder::new().stack_size(stack).spawn_scoped(scope, check).unwrap())
            });
        }
    }
}

/// A kernel that ends only if a group runs on every core at once, and the number of cores.
fn meeting_of_all_cores(client: &Client) -> (ze_kernel_handle_t, &'static std::sync::atomic::AtomicU32, u32) {
    let (kernel, count) = client.meeting(0);
    let cores: u32 = made!(zeKernelSuggestMaxCooperativeGroupCount(kernel));
    assert!(cores as usize >= thread::available_parallelism().unwrap().get());
    set_argument(kernel, 1, cores);
    (kernel, count, cores)
}

fn all_cores_work_while_the_host_polls() {
    let client = Client::new();
    let (kernel, count, cores) = meeting_of_all_cores(&client);
    for _ in 0..20 {
        client.launch(kernel, cores);
        while unsafe { API.zeCommandListHostSynchronize(client.list, 0) } == ze_result_t::ZE_RESULT_NOT_READY
        {
            thread::yield_now();
        }
        assert_eq!(count.swap(0, SeqCst), cores);
    }
}

fn cooperative_launches_take_turns() {
    let first = Client::new();
    let sides = [first, first.with_new_list()].map(|client| (client, meeting_of_all_cores(&client)));
    for _ in 0..20 {
        for (client, (kernel, _, cores)) in sides {
            append!(zeCommandListAppendLaunchCooperativeKernel(client.list, kernel, &grid(cores)));
        }
        for (client, (_, count, cores)) in sides {
            client.synchronize();
            assert_eq!(count.swap(0, SeqCst), cores);
        }
    }
    let (kernel, _, cores) = sides[0].1;
    append!(zeCommandListAppendLaunchCooperativeKernel(first.list, kernel, &grid(cores + 1)) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
}

fn one_kernel_runs_on_two_lists_at_once() {
    let first = Client::new();
    let clients = [first, first.with_new_list()];
    let (kernel, count) = first.meeting(2);
    clients.iter().for_each(|client| client.launch(kernel, 1));
    clients.iter().for_each(Client::synchronize);
    assert_eq!(count.load(SeqCst), 2);
}

#[track_caller]
fn assert_refused(
    (code, module, log): (ze_result_t, ze_module_handle_t, String),
    expected: ze_result_t,
    words: &str,
) {
    assert_eq!((code, module), (expected, null_mut()), "{log}");
    assert!(log.contains(words), "{log}");
}

fn bad_modules_are_refused() {
    let (client, good) = (Client::new(), assemble(spirv::ADD));
    let failure = ze_result_t::ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    assert_refused(client.build(SPIRV, &[1; 64], c""), failure, "not SPIR-V");
    assert_refused(client.build(SPIRV, &good[..24], c""), failure, "cut short");
    let import = "OpDecorate %missing LinkageAttributes \"nowhere\" Import";
    assert_refused(
        client.build(SPIRV, &assemble_with("OpCapability Linkage", import, spirv::UNRESOLVED), c""),
        failure,
        "nowhere",
    );
    let tangle = assemble_with(
        "OpCapability SubgroupDispatch",
        "OpExecutionMode %main SubgroupSize 32",
        spirv::TANGLE,
    );
    assert_refused(client.build(SPIRV, &tangle, c""), failure, "could not vectorise");
    assert_refused(
        client.build(SPIRV, &good, c"-ze-typo"),
        ze_result_t::ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "-ze-typo",
    );
    for binary in [&[1; 64][..], &good] {
        assert_refused(
            client.build(NATIVE, binary, c""),
            ze_result_t::ZE_RESULT_ERROR_INVALID_NATIVE_BINARY,
            "error",
        );
    }
    ze!(zeKernelCreate(client.module(&good, c""), &kernel_named(c"other"), &mut null_mut()) => ZE_RESULT_ERROR_INVALID_KERNEL_NAME);
}

fn bad_launches_are_refused() {
    let client = Client::new();
    let module = client.module(&assemble(spirv::ADD), c"");
    let kernel = kernel_of(module, 1, client.device_memory(4));
    let value: *const c_void = [0u64].as_ptr().cast();
    append!(zeCommandListAppendLaunchKernel(client.list, kernel, &grid(1)) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
    assert_eq!(last_error(), "argument 1 has not been set");
    ze!(zeKernelSetArgumentValue(kernel, 1, 8, value) => ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE);
    ze!(zeKernelSetArgumentValue(kernel, 2, 4, value) => ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX);
    for [x, y] in [[0, 1], [1025, 1], [32, 33], [1 << 16, 1 << 16]] {
        ze!(zeKernelSetGroupSize(kernel, x, y, 1) => ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION);
    }
    set_argument(kernel, 1, 1u32);
    append!(zeCommandListAppendLaunchKernel(client.list, kernel, &grid(0)) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
    append!(zeCommandListAppendLaunchKernel(Client::new().list, kernel, &grid(1)) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
    append!(zeCommandListAppendLaunchKernel(client.list, null_mut(), &grid(1)) => ZE_RESULT_ERROR_INVALID_NULL_HANDLE);
    ze!(zeModuleDestroy(module) => ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE);
    ze!(zeKernelGetProperties(kernel, &mut Default::default()) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
}

fn the_emulated_gpu_has_its_limits() {
    let client = Client::new();
    assert_eq!(limits(&client), (512, 64 << 10, 2048, false));
    let failure = ze_result_t::ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    client.module(&spirv::with_parameters(256), c"");
    assert_refused(client.build(SPIRV, &spirv::with_parameters(257), c""), failure, "2056 bytes");

    let kernel = client.kernel(spirv::REVERSE, 512, client.device_memory(2048));
    ze!(zeKernelSetGroupSize(kernel, 513, 1, 1) => ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION);
    ze!(zeKernelSetArgumentValue(kernel, 1, (64 << 10) + 1, null()));
    append!(zeCommandListAppendLaunchKernel(client.list, kernel, &grid(1)) => ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);

    let square = assemble_with("OpCapability Float64", "", spirv::SQUARE);
    assert_refused(client.build(SPIRV, &square, c""), failure, "fp64");
    let number = client.device_memory(8);
    append!(zeCommandListAppendMemoryFill(client.list, number, [0.1f64].as_ptr().cast(), 8, 8));
    client.launch(kernel_of(client.module(&square, c"-ze-fp64-gen-emu"), 1, number), 1);
    assert_eq!(client.read::<f64>(number, 1), [0.1 * 0.1]);
}
