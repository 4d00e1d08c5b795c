//! The error log.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use cuda_sys::driver::*;
use zluda_tests::api::support::c_path;
use zluda_tests::{Case, case, cu, fails, get, ok};

pub fn cases() -> Vec<Case> {
    vec![
        case!(dumps_advance_their_iterator).reports(&["0x1 is no flag", "0x2 is no flag"]),
        case!(the_newest_messages_are_kept).reports(&["0x1 is no flag", "0x2 is no flag"]),
        case!(callbacks_hear_each_message).reports(&["0x1 is no flag"]),
    ]
}

/// Fails a call, and returns the line that it logs.
fn provoke(flags: u32) -> String {
    fails!(INVALID_VALUE, cuInit(flags));
    format!("cuInit: {flags:#x} is no flag of this function\n")
}

fn dump(iterator: *mut CUlogIterator, room: usize) -> Option<String> {
    let (mut buffer, mut size) = (vec![0xffu8; room], room);
    if cu!(cuLogsDumpToMemory(iterator, buffer.as_mut_ptr().cast(), &mut size, 0)) != CUresult::CUDA_SUCCESS {
        assert_eq!(size, 0);
        return None;
    }
    let text = CStr::from_bytes_until_nul(&buffer).unwrap().to_str().unwrap();
    assert_eq!(text.len(), size);
    Some(text.into())
}

fn dumps_advance_their_iterator() {
    let first = provoke(1);
    let mut iterator = get!(|iterator| cuLogsCurrent(iterator, 0));
    assert_eq!(dump(&mut iterator, 100).unwrap(), "");
    let second = provoke(2);
    assert_eq!(dump(&mut iterator, second.len()), None);
    assert_eq!(dump(&mut iterator, second.len() + 1).unwrap(), second);
    assert_eq!(dump(&mut iterator, 100).unwrap(), "");

    let file = tempfile::NamedTempFile::new().unwrap();
    ok!(cuLogsDumpToFile(null_mut(), c_path(file.path()).as_ptr(), 0));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), first + &second);
    fails!(INVALID_VALUE, cuLogsDumpToFile(null_mut(), c"/nonexistent/log".as_ptr(), 0));
    fails!(INVALID_VALUE, cuLogsCurrent(&mut iterator, 1));
    fails!(INVALID_VALUE, cuLogsDumpToMemory(null_mut(), null_mut(), &mut 100, 0));
    fails!(INVALID_VALUE, cuLogsDumpToMemory(null_mut(), &mut 0, null_mut(), 0));
}

fn the_newest_messages_are_kept() {
    (0..1000).for_each(|_| drop(provoke(1)));
    let last = provoke(2);
    let [all, short] = [1 << 20, 200].map(|room| dump(null_mut(), room).unwrap());
    assert!((25_000..25_600).contains(&all.len()));
    for text in [all, short] {
        assert!(
            text.starts_with("(earlier messages are left out)\ncuInit") && text.ends_with(&last),
            "{text}"
        );
    }
}

fn callbacks_hear_each_message() {
    unsafe extern "C" fn hear(heard: *mut c_void, level: CUlogLevel, message: *mut c_char, length: usize) {
        // SAFETY: the data is the string below, and the driver passes a C string.
        let (heard, message) = unsafe { (&mut *heard.cast::<String>(), CStr::from_ptr(message)) };
        assert_eq!((level, length), (CUlogLevel::CU_LOG_LEVEL_ERROR, message.count_bytes()));
        heard.push_str(message.to_str().unwrap());
    }
    let mut heard = String::new();
    let handle = get!(|handle| cuLogsRegisterCallback(Some(hear), (&raw mut heard).cast(), handle));
    let expected = provoke(1) + &provoke(1);
    ok!(cuLogsUnregisterCallback(handle));
    provoke(1);
    assert_eq!(heard, expected);
    fails!(INVALID_VALUE, cuLogsUnregisterCallback(handle));
    fails!(INVALID_VALUE, cuLogsRegisterCallback(None, null_mut(), null_mut()));
}
