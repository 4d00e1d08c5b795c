//! The cache of compiled kernels under other processes, bad disks and other builds. Damaged entries and
//! permissions are in the driver suite.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use level_zero_sys::{ze_device_properties_t, ze_driver_properties_t, ze_result_t};
use zluda_tests::process::Outcome;
use zluda_tests::product::{files, output};
use zluda_tests::{Case, Runner, Skip, environment};

use crate::interposer::{self, Call};
use crate::support::{affine, assert_runs, cap};

const COMPILED: &[&str] = &["compiled kernel `affine`"];

type Check = fn(&Trial) -> Result<(), Skip>;

pub fn cases() -> Vec<Case> {
    let checks: [(&str, Check); _] = [
        ("processes_fill_it_at_once", processes_fill_it_at_once),
        ("a_kill_in_mid_write_leaves_no_entry", a_kill_in_mid_write_leaves_no_entry),
        ("a_full_or_read_only_disk_only_costs_time", a_full_or_read_only_disk_only_costs_time),
        ("other_builds_and_devices_get_their_own_code", other_builds_and_devices_get_their_own_code),
    ];
    let case = |(name, check): (&str, Check)| {
        Case::new(format!("cache::{name}"), program).env("ZLUDA_LOG", "compile").judged_by(move |runner| {
            let folder = tempfile::tempdir().unwrap();
            check(&Trial { runner, folder: &fs::canonicalize(&folder).unwrap() })
        })
    };
    checks.map(case).into()
}

fn program() {
    if env::var_os("OTHER").is_some() {
        interposer::install(pose_as_another);
    }
    if let Ok(bytes) = env::var("FILE_SIZE") {
        cap(libc::RLIMIT_FSIZE, bytes.parse().unwrap());
    }
    assert_runs(affine());
}

fn pose_as_another(call: &Call) -> ze_result_t {
    let (result, properties) = (call.forward(), call.arguments[1]);
    // SAFETY: the second argument of each of these functions is such a structure.
    unsafe {
        match (env::var("OTHER").unwrap().as_str(), call.name) {
            ("driver", "zeDriverGetProperties") => {
                (*(properties as *mut ze_driver_properties_t)).driverVersion += 1
            }
            ("device", "zeDeviceGetProperties") => {
                (*(properties as *mut ze_device_properties_t)).deviceId += 1
            }
            _ => {}
        }
    }
    result
}

struct Trial<'a> {
    runner: &'a Runner<'a>,
    folder: &'a Path,
}

impl Trial<'_> {
    fn run(&self, variables: &[(&str, &str)]) -> Result<Outcome, Skip> {
        self.runner.run(|command| {
            // The log of calls is larger than a limit on files lets a case write.
            command
                .env_remove("ZLUDA_CALL_LOG")
                .env("XDG_CACHE_HOME", self.folder)
                .envs(variables.iter().copied())
        })
    }

    #[track_caller]
    fn expect(&self, variables: &[(&str, &str)], reports: &[&str]) -> Result<(), Skip> {
        self.run(variables)?.assert_success().assert_reports(reports);
        Ok(())
    }

    fn files(&self) -> Vec<PathBuf> {
        files(&self.folder.join("zluda"))
    }

    fn disk_library(&self) -> String {
        let library = self.folder.join("libdisk.so");
        let mut cc = Command::new("cc");
        output(
            cc.args(["-shared", "-fPIC", "-o"]).args([&library, &environment::program("reliability/disk.c")]),
        );
        library.display().to_string()
    }
}

fn processes_fill_it_at_once(trial: &Trial) -> Result<(), Skip> {
    thread::scope(|scope| {
        let runs = [(); 4].map(|()| scope.spawn(|| trial.run(&[])));
        runs.into_iter().try_for_each(|run| run.join().unwrap().map(|outcome| _ = outcome.assert_success()))
    })?;
    assert_eq!(trial.files().len(), 1);
    trial.expect(&[], &[])
}

fn a_kill_in_mid_write_leaves_no_entry(trial: &Trial) -> Result<(), Skip> {
    let killed = trial.run(&[("LD_PRELOAD", &trial.disk_library()), ("DISK", "fatal")])?;
    assert_eq!(killed.status.signal(), Some(libc::SIGKILL), "{killed}");
    assert!(matches!(&trial.files()[..], [part] if part.metadata().unwrap().len() == 100));
    trial.expect(&[], COMPILED)?;
    trial.expect(&[], &[])
}

fn a_full_or_read_only_disk_only_costs_time(trial: &Trial) -> Result<(), Skip> {
    let library = trial.disk_library();
    let disk = |state| [("LD_PRELOAD", &*library), ("DISK", state)];
    trial.expect(&disk("read-only"), COMPILED)?;
    trial.expect(&disk("full"), COMPILED)?;
    // A write past this limit would end the program with a signal.
    trial.expect(&[("FILE_SIZE", "1000")], COMPILED)?;
    assert_eq!(trial.files(), [""; 0].map(PathBuf::from));
    trial.expect(&[], COMPILED)?;
    trial.expect(&disk("read-only"), &[])
}

fn other_builds_and_devices_get_their_own_code(trial: &Trial) -> Result<(), Skip> {
    trial.expect(&[], COMPILED)?;
    trial.expect(&[("OTHER", "nothing")], &[])?;
    trial.expect(&[("OTHER", "driver")], COMPILED)?;
    trial.expect(&[("OTHER", "device")], COMPILED)?;

    let (mut library, copy) = (fs::read(environment::libcuda()?).unwrap(), trial.folder.join("libcuda.so.1"));
    let id = ptx::BUILD_ID.as_bytes();
    let places: Vec<_> = memchr::memmem::find_iter(&library, id).collect();
    places.into_iter().for_each(|place| library[place..][..id.len()].reverse());
    fs::write(&copy, library).unwrap();
    trial.expect(&[("OTHER", "nothing"), ("ZLUDA_TEST_LIBCUDA", copy.to_str().unwrap())], COMPILED)
}
