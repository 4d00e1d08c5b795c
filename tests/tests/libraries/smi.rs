//! The `nvidia-smi` that `zluda run` supplies.

use std::ffi::CStr;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use zluda_tests::product::{launched, output, run};
use zluda_tests::{Case, case, get, ok};

pub fn cases() -> Vec<Case> {
    vec![case!(pages), case!(fields), case!(a_loop_ends_with_its_reader), case!(errors)]
}

fn smi(arguments: &str) -> Command {
    let mut command = launched("nvidia-smi");
    command
        .args(arguments.split_whitespace())
        .env("ZLUDA_DRIVER_VERSION", "12040")
        .env("CUDA_VISIBLE_DEVICES", "");
    command
}

/// The first device's name and mebibytes, from the driver.
fn device() -> (String, usize) {
    let mut name = [0u8; 256];
    ok!(cuInit(0));
    ok!(cuDeviceGetName(name.as_mut_ptr().cast(), 256, 0));
    let name = CStr::from_bytes_until_nul(&name).unwrap().to_str().unwrap().trim().into();
    (name, get!(|bytes| cuDeviceTotalMem_v2(bytes, 0)) >> 20)
}

fn pages() {
    let (name, memory) = device();
    for (arguments, parts) in [
        ("", [format!("0MiB / {memory}MiB"), "Driver Version: 550.".into(), "CUDA Version: 12.4 ".into()]),
        ("-L", [format!("GPU 0: {name}"), " (UUID: GPU-".into(), ")\n".into()]),
        ("-q", [format!(": {name}\n"), format!(": {memory} MiB\n"), ": 12.4\n".into()]),
        ("-q -x", [format!("<total>{memory} MiB<"), "<gpu id=".into(), "</nvidia_smi_log>".into()]),
        (
            "--query -u -x",
            ["<cuda_version>12.4<", "<driver_version>550.", "<attached_gpus>"].map(String::from),
        ),
        ("--version", ["DRIVER version      : 550.", ": 12.550.", ": 12.4\n"].map(String::from)),
    ] {
        let page = output(&mut smi(arguments));
        assert!(
            parts.iter().all(|part| page.contains(part)),
            "`{arguments}` lacks one of {parts:?}:\n{page}"
        );
    }
}

fn fields() {
    let (name, memory) = device();
    let query = "--query-gpu=index,gpu_name,compute_cap,memory.total,utilization.gpu --format=csv";
    let header = "index, name, compute_cap, memory.total [MiB], utilization.gpu [%]";
    assert_eq!(
        output(&mut smi(&format!("{query} -i 0"))),
        format!("{header}\n0, {name}, 8.6, {memory} MiB, [N/A]\n")
    );

    let ids = output(&mut smi("--id=0 --query-gpu uuid,pci.bus_id --format=csv,noheader"));
    let bare = output(&mut smi(&format!("{query},noheader,nounits -i {}", ids.replace(' ', ""))));
    assert_eq!(bare, format!("0, {name}, 8.6, {memory}, [N/A]\n").repeat(2));
}

fn a_loop_ends_with_its_reader() {
    let mut command = smi("--query-gpu=timestamp --format=csv,noheader -i 0 -lms 2");
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let times: Vec<_> = BufReader::new(child.stdout.take().unwrap()).lines().take(2).flatten().collect();
    assert!(child.wait().unwrap().success());
    assert!(times[0] != times[1] && times[0].len() == "2020/01/01 00:00:00.000".len(), "{times:?}");
}

fn errors() {
    for (arguments, status, cause) in [
        ("--query-gpu=colour --format=csv", 2, "colour"),
        ("--query-gpu=name", 2, "--format"),
        ("-pm 1", 2, "-p"),
        ("-i 99", 6, "no device is called `99`"),
    ] {
        let outcome = run(&mut smi(arguments));
        assert!(outcome.status.code() == Some(status) && outcome.stderr.contains(cause), "{outcome}");
    }
    assert_eq!(run(smi("-L").env("ZLUDA_LEVEL_ZERO", "/no/such/driver")).status.code(), Some(9));
}
