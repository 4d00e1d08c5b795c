//! `cargo xtask install` and `cargo xtask dist`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use zluda_tests::product::{files, output, run};
use zluda_tests::{Case, case, environment, or_skip};

use crate::{assert_computes, squares};

pub fn cases() -> Vec<Case> {
    vec![case!(an_installation_needs_nothing_outside_itself), case!(the_wheel_and_the_tarball_run_programs)]
}

fn an_installation_needs_nothing_outside_itself() {
    let scratch = tempfile::tempdir().unwrap();
    let scratch = scratch.path().canonicalize().unwrap();
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let stage = or_skip(environment::stage());
    let opencl = stage.join("lib/zluda/opencl").canonicalize().unwrap();

    let (first, moved) = (scratch.join("first"), scratch.join("moved-'here'"));
    let mut install = Command::new(env!("CARGO"));
    output(install.current_dir(checkout).args(["xtask", "install", "--from"]).args([&stage, &first]));
    fs::rename(&first, &moved).unwrap();
    assert_links_stay_inside(&moved, &moved);
    fs::copy(squares(), scratch.join("squares")).unwrap();

    let bare = |mut command: Command| {
        command.env_clear().env("HOME", &scratch).env("ZLUDA_DEVICE", "cpu").current_dir(&scratch);
        command.args(["run", "./squares"]);
        command
    };
    let zluda = moved.join("bin/zluda");
    assert_computes(&mut bare(Command::new(&zluda)));
    let loaded = run(bare(Command::new(&zluda)).env("LD_DEBUG", "files")).stderr;
    assert!(loaded.contains("moved-'here'/lib/zluda/opencl/"), "{loaded}");
    for outside in [checkout, &opencl] {
        assert!(!loaded.contains(outside.to_str().unwrap()), "{loaded}");
    }

    // Where users may have mounts of their own, the checkout and the tool cache can really be taken away.
    if run(Command::new("sh").args(["-c", "unshare -rm mount -t tmpfs none /tmp"])).status.success() {
        fs::remove_dir_all(scratch.join(".cache")).unwrap();
        let hide = r#"mount -t tmpfs none "$1" && mount -t tmpfs none "$2" && shift 2 && exec "$@""#;
        let mut hidden = Command::new("unshare");
        hidden.args(["-rm", "sh", "-c", hide, "sh"]).args([checkout, &opencl, &zluda]);
        assert_computes(&mut bare(hidden));
    }

    let mut place = moved;
    for (name, advice) in [("a:b", &["a:b…move zluda"]), ("a b", &["a b…without spaces"])] {
        fs::rename(&place, scratch.join(name)).unwrap();
        place = scratch.join(name);
        let refused = run(&mut bare(Command::new(place.join("bin/zluda"))));
        assert_eq!(refused.assert_reports(advice).status.code(), Some(1));
    }

    // Only Intel's runtime minds a space, as in a checkout whose tool cache lies elsewhere.
    fs::rename(place.join("lib/zluda/opencl"), scratch.join("opencl")).unwrap();
    symlink(scratch.join("opencl"), place.join("lib/zluda/opencl")).unwrap();
    assert_computes(&mut bare(Command::new(place.join("bin/zluda"))));
}

fn the_wheel_and_the_tarball_run_programs() {
    let scratch = tempfile::tempdir().unwrap();
    let here = |program: &str| {
        let mut command =
            Command::new(if program.contains('/') { scratch.path().join(program) } else { program.into() });
        command.current_dir(&scratch);
        command
    };
    let mut dist = Command::new(env!("CARGO"));
    dist.current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(["xtask", "dist", "--from"])
        .arg(or_skip(environment::stage()));
    output(dist.arg("--out-dir").arg(scratch.path()));
    let [wheel, tarball] = files(scratch.path()).try_into().unwrap();
    let contents = output(here("python3").args(["-m", "zipfile", "--list"]).arg(&wheel))
        + &output(here("tar").arg("-xvf").arg(tarball));
    assert!(
        !["libintelocl", "libtbb", "opencl/", "libimf", "libnvrtc-builtins"]
            .iter()
            .any(|part| contents.contains(part)),
        "{contents}"
    );

    output(here("python3").args(["-m", "venv", "--without-pip", "venv"]));
    let install = ["-m", "pip", "--python", "venv/bin/python", "install", "--no-compile"];
    output(here("python3").args(install).arg(format!("{}[cpu]", wheel.display())));
    let source = environment::program("launcher/squares.cu");
    output(here("venv/bin/zluda").args(["run", "nvcc", "-arch=sm_80", "-lcudart_static"]).arg(source));
    let assert_runs = |zluda: &str| {
        let variables = [("HOME", scratch.path().as_os_str()), ("ZLUDA_DEVICE", "cpu".as_ref())];
        assert_computes(here(zluda).env_clear().envs(variables).args(["run", "./a.out"]));
    };
    assert_runs("venv/bin/zluda");

    let unpacked = concat!("zluda-", env!("CARGO_PKG_VERSION"));
    let without_runtime = run(here(&format!("{unpacked}/bin/zluda")).arg("doctor"));
    assert!(without_runtime.stdout.contains("remedy: run `pip install"), "{without_runtime}");
    symlink(scratch.path().join("venv/lib"), scratch.path().join(unpacked).join("lib/zluda/opencl")).unwrap();
    assert_runs(&format!("{unpacked}/bin/zluda"));
}

fn assert_links_stay_inside(folder: &Path, root: &Path) {
    for file in files(folder) {
        assert!(file.canonicalize().unwrap().starts_with(root), "{} leads outside", file.display());
        if file.is_dir() {
            assert_links_stay_inside(&file, root);
        }
    }
}
