//! The linker of builds under `zluda run`.
//!
//! nvcc's flags cannot reach a build that names `cudart_static` itself, as CMake's do. So `COMPILER_PATH`
//! leads the C compiler to links named `ld` that point at this command. It asks for the shared runtime in
//! place of the static one, and then becomes the real linker.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, io, mem};

use anyhow::{Context, Result, ensure};

use crate::run::path_list;

/// Response files may name others; a circle of them is the real linker's to report.
const DEEPEST_RESPONSE_FILE: usize = 16;

/// The linker's name, if this command was started under one.
pub fn invoked_as() -> Option<String> {
    let path = PathBuf::from(env::args_os().next()?);
    let name = path.file_name()?.to_str()?;
    (name == "ld" || name.starts_with("ld.")).then(|| name.to_owned())
}

pub fn run(name: &str) -> Result<ExitCode> {
    let mut command = Command::new(real_linker(name)?);
    let given: Vec<_> = env::args_os().skip(1).collect();
    let expanded = expand(given.clone(), DEEPEST_RESPONSE_FILE);
    match with_shared_runtime(&expanded) {
        rewritten if rewritten == expanded => command.args(given),
        rewritten if given == expanded => command.args(rewritten),
        rewritten => command.arg(response_file(&rewritten).context("cannot write the linker's arguments")?),
    };
    Ok(crate::exec::replace_process(&mut command))
}

/// gcc lists its own folders in `COMPILER_PATH` when it starts a linker, and turns to `PATH` after them.
fn real_linker(name: &str) -> Result<PathBuf> {
    // A wheel holds copies of the command in place of links.
    let is_ours =
        |file: &Path| file.ends_with("zluda") || file.with_file_name("").ends_with("lib/zluda/linker");
    let folders = path_list("COMPILER_PATH").into_iter().chain(path_list("PATH"));
    folders
        .map(|folder| folder.join(name))
        .find(|path| path.canonicalize().is_ok_and(|file| file.is_file() && !is_ours(&file)))
        .with_context(|| format!("there is no {name} on PATH; install binutils"))
}

fn with_shared_runtime(arguments: &[OsString]) -> Vec<OsString> {
    let takes_no_shared_library = |argument: &OsString| argument == "-r" || argument == "-static";
    if arguments.iter().any(takes_no_shared_library) {
        return arguments.to_vec();
    }
    let mut rewritten = Vec::new();
    let mut arguments = arguments.iter().peekable();
    while let Some(argument) = arguments.next() {
        let is_static = |name: &[u8]| name == b"cudart_static" || name == b":libcudart_static.a";
        let library = match argument.as_bytes() {
            // The operand of these is a name, not an input.
            b"-o" | b"--exclude-libs" => {
                rewritten.extend([argument].into_iter().chain(arguments.next()).cloned());
                continue;
            }
            b"-l" if arguments.next_if(|name| is_static(name.as_bytes())).is_some() => "-lcudart".into(),
            [b'-', b'l', name @ ..] if is_static(name) => "-lcudart".into(),
            _ if Path::new(argument).ends_with("libcudart_static.a") => {
                Path::new(argument).with_file_name("libcudart.so").into_os_string()
            }
            _ => {
                rewritten.push(argument.clone());
                continue;
            }
        };
        rewritten.extend(["--push-state".into(), "-Bdynamic".into(), library, "--pop-state".into()]);
    }
    rewritten
}

/// Replaces each `@file` with the arguments in it. As in GNU ld, one that cannot be read stays.
fn expand(arguments: Vec<OsString>, depth: usize) -> Vec<OsString> {
    let contents = |argument: &OsString| {
        let path = Path::new(OsStr::from_bytes(argument.as_bytes().strip_prefix(b"@")?));
        // Reading a pipe would leave nothing for the real linker.
        if depth > 0 && path.is_file() { fs::read(path).ok() } else { None }
    };
    let expand_one = |argument| match contents(&argument) {
        Some(text) => expand(split(&text), depth - 1),
        None => vec![argument],
    };
    arguments.into_iter().flat_map(expand_one).collect()
}

/// The words of a response file: split at white space, with quotes and backslashes as GNU tools read them.
fn split(text: &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        if quote.is_none() && byte.is_ascii_whitespace() {
            words.extend(mem::take(&mut word));
            continue;
        }
        let word = word.get_or_insert_default();
        match byte {
            b'\\' => word.extend(bytes.next()),
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            _ => word.push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

fn join(words: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for word in words {
        text.push(b'"');
        for &byte in word.as_bytes() {
            if matches!(byte, b'"' | b'\\') {
                text.push(b'\\');
            }
            text.push(byte);
        }
        text.extend(b"\"\n");
    }
    text
}

/// An `@file` argument for a file that lasts as long as the linker, since nobody is left to remove it.
fn response_file(arguments: &[OsString]) -> Result<String> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"arguments".as_ptr(), 0) };
    ensure!(descriptor >= 0, io::Error::last_os_error());
    // SAFETY: the descriptor is new, so nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(&join(arguments))?;
    Ok(format!("@/proc/self/fd/{}", file.into_raw_fd()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewrite(line: &str) -> String {
        with_shared_runtime(&split(line.as_bytes())).join(OsStr::new(" ")).into_string().unwrap()
    }

    #[test]
    fn each_spelling_of_the_static_runtime_becomes_the_shared_one() {
        for spelling in ["-lcudart_static", "-l cudart_static", "-l:libcudart_static.a"] {
            assert_eq!(
                rewrite(&format!("a.o {spelling} -lm")),
                "a.o --push-state -Bdynamic -lcudart --pop-state -lm"
            );
        }
        assert_eq!(rewrite("/x/libcudart_static.a"), "--push-state -Bdynamic /x/libcudart.so --pop-state");
    }

    #[test]
    fn other_links_are_left_alone() {
        for line in
            ["-l m a.o", "-r a.o -lcudart_static", "--exclude-libs libcudart_static.a", "xlibcudart_static.a"]
        {
            assert_eq!(rewrite(line), line);
        }
    }

    #[test]
    fn response_files_keep_every_word() {
        let words = split(br#" a\ b 'c "d"' "" "e\\f'" g"#);
        assert_eq!(words, ["a b", r#"c "d""#, "", r"e\f'", "g"]);
        assert_eq!(split(&join(&words)), words);
    }
}
