//! The names under which programs ask for the libraries that we replace.

pub struct Library {
    pub soname: &'static str,
    stem: &'static str,
    /// The only major version that it can stand in for. The driver's files carry its release number.
    major: Option<&'static str>,
}

pub const LIBRARIES: [Library; 3] = [
    Library { soname: "libcuda.so.1", stem: "libcuda", major: None },
    Library { soname: "libcudart.so.12", stem: "libcudart", major: Some("12") },
    Library { soname: "libcudart.so.13", stem: "libcudart", major: Some("13") },
];

/// Which of [`LIBRARIES`] replaces the file at `path`, if any.
pub fn replacement(path: &[u8]) -> Option<usize> {
    let file = str::from_utf8(path.rsplit(|&byte| byte == b'/').next()?).ok()?;
    let (stem, version) = file.split_once(".so")?;
    let numbers: Vec<_> = match version {
        "" => Vec::new(),
        _ => version.strip_prefix('.')?.split('.').collect(),
    };
    if !numbers.iter().all(|number| number.parse::<u32>().is_ok()) {
        return None;
    }
    LIBRARIES.iter().position(|library| {
        library.stem == without_hash(stem) && library.major.zip(numbers.first()).is_none_or(|(a, b)| a == *b)
    })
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
        super::replacement(path.as_bytes()).map(|index| super::LIBRARIES[index].soname)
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
