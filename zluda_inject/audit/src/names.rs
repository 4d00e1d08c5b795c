//! The names under which programs ask for the libraries that we replace.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

pub struct Library {
    pub soname: &'static str,
    stem: &'static str,
    /// The only major version that it can stand in for. The driver's files carry its release number.
    major: Option<&'static str>,
}

pub const LIBRARIES: [Library; 8] = [
    Library { soname: "libcuda.so.1", stem: "libcuda", major: None },
    Library { soname: "libcudart.so.12", stem: "libcudart", major: Some("12") },
    Library { soname: "libcudart.so.13", stem: "libcudart", major: Some("13") },
    Library { soname: "libcublas.so.12", stem: "libcublas", major: Some("12") },
    Library { soname: "libcublas.so.13", stem: "libcublas", major: Some("13") },
    Library { soname: "libcublasLt.so.12", stem: "libcublasLt", major: Some("12") },
    Library { soname: "libcublasLt.so.13", stem: "libcublasLt", major: Some("13") },
    Library { soname: "libnvidia-ml.so.1", stem: "libnvidia-ml", major: None },
];

/// NVIDIA's libraries that a program keeps, behind a shim.
pub const SHIMMED: &[Library] = &[
    Library { soname: "libnvrtc.so.12", stem: "libnvrtc", major: Some("12") },
    Library { soname: "libnvrtc.so.13", stem: "libnvrtc", major: Some("13") },
    Library { soname: "libnvJitLink.so.12", stem: "libnvJitLink", major: Some("12") },
    Library { soname: "libnvJitLink.so.13", stem: "libnvJitLink", major: Some("13") },
];

/// Which of [`LIBRARIES`] replaces the file at `path`, if any. A name without a version stands for the
/// version that it links to, else for one that `is_loaded`, else for the oldest.
pub fn replacement(path: &[u8], is_loaded: impl Fn(usize) -> bool) -> Option<usize> {
    let candidates = || matching(&LIBRARIES, path);
    let oldest = candidates().next()?;
    let linked = || {
        let file = fs::canonicalize(OsStr::from_bytes(path)).ok().filter(|_| path.contains(&b'/'))?;
        sole_match(&LIBRARIES, file.as_os_str().as_bytes())
    };
    sole_match(&LIBRARIES, path)
        .or_else(linked)
        .or_else(|| candidates().find(|&index| is_loaded(index)))
        .or(Some(oldest))
}

/// The indices of the libraries that the file at `path` could be, to judge by its name.
pub fn matching<'a>(libraries: &'a [Library], path: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    let name = stem_and_major(path);
    (0..libraries.len()).filter(move |&index| {
        let library = &libraries[index];
        name.is_some_and(|(stem, major)| {
            library.stem == stem && library.major.zip(major).is_none_or(|(a, b)| a == b)
        })
    })
}

pub fn sole_match(libraries: &[Library], path: &[u8]) -> Option<usize> {
    let mut matches = matching(libraries, path);
    matches.next().filter(|_| matches.next().is_none())
}

fn stem_and_major(path: &[u8]) -> Option<(&str, Option<&str>)> {
    let file = str::from_utf8(path.rsplit(|&byte| byte == b'/').next()?).ok()?;
    let (stem, version) = file.split_once(".so")?;
    let numbers: Vec<_> = match version {
        "" => Vec::new(),
        _ => version.strip_prefix('.')?.split('.').collect(),
    };
    let is_version = numbers.iter().all(|number| number.parse::<u32>().is_ok());
    is_version.then(|| (without_hash(stem), numbers.first().copied()))
}

/// Python wheels rename the libraries that they bundle: `libcudart-9335f6a2.so.12`.
fn without_hash(stem: &str) -> &str {
    match stem.split_once(['-', '.']) {
        Some((name, hash)) if hash.len() >= 8 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()) => name,
        _ => stem,
    }
}

#[cfg(test)]
mod tests {
    fn replacement(path: &str) -> Option<&'static str> {
        super::replacement(path.as_bytes(), |_| false).map(|index| super::LIBRARIES[index].soname)
    }

    #[test]
    fn every_name_of_a_library_leads_to_ours() {
        for name in ["libcuda.so", "libcuda.so.1", "/usr/lib/libcuda.so.550.54.15", "./libcuda.so"] {
            assert_eq!(replacement(name), Some("libcuda.so.1"), "{name}");
        }
        for name in [
            "libcudart.so",
            "/a.so/libcudart.so.12.4.127",
            "libcudart-9335f6a2.so.12",
            "libcudart.41118559.so.12",
        ] {
            assert_eq!(replacement(name), Some("libcudart.so.12"), "{name}");
        }
    }

    #[test]
    fn the_major_version_is_that_of_the_name_or_the_one_in_use() {
        assert_eq!(replacement("/wheel/libcudart.so.13.2.51"), Some("libcudart.so.13"));
        let soname = |index: usize| super::LIBRARIES[index].soname;
        let chosen = super::replacement(b"libcudart.so", |index| soname(index) == "libcudart.so.13");
        assert_eq!(chosen.map(soname), Some("libcudart.so.13"));
    }

    #[test]
    fn other_libraries_are_left_alone() {
        let others = [
            "libcudart.so.11.0",
            "libcudadebugger.so.1",
            "libcuda-helpers.so",
            "libcuda.so.debug",
            "libcuda.sock",
            "/libcuda.so/libm.so.6",
            "",
        ];
        for name in others {
            assert_eq!(replacement(name), None, "{name}");
        }
    }
}
