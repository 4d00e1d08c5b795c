use std::fs::{self, File};
use std::process::Command;
use std::thread;
use std::time::{Duration, SystemTime};

use blake3::Hash;
use zluda_cache::Cache;

const BODY: [u8; 968] = [7; _];
const ENTRY_BYTES: u64 = 1000;

fn key(number: u64) -> Hash {
    blake3::hash(&number.to_le_bytes())
}

fn used(cache: &Cache) -> u64 {
    cache.entries().unwrap().iter().map(|entry| entry.bytes).sum()
}

fn age(cache: &Cache, name: &str, days: u64) {
    let then = SystemTime::now() - Duration::from_secs(days * 86_400);
    File::open(cache.folder().join(name)).unwrap().set_modified(then).unwrap();
}

#[test]
fn it_never_grows_past_its_limit() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path().join("new"), 50 * ENTRY_BYTES);
    for number in 0..200 {
        cache.write(&key(number), &BODY).unwrap();
        assert_eq!(cache.read(&key(number)).unwrap(), BODY);
        assert!(used(&cache) <= cache.limit());
    }
    assert!(used(&cache) >= 45 * ENTRY_BYTES);
    assert!(cache.write(&key(0), &[0; 50_000]).is_err());
    assert!(used(&cache) >= 45 * ENTRY_BYTES);
}

#[test]
fn what_was_used_longest_ago_goes_first() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path().into(), 3 * ENTRY_BYTES);
    for number in 0..3 {
        cache.write(&key(number), &BODY).unwrap();
        age(&cache, &key(number).to_hex(), 9 - number);
    }
    cache.read(&key(0)).unwrap();
    cache.write(&key(3), &BODY).unwrap();
    assert_eq!([0, 1, 2, 3].map(|number| cache.read(&key(number)).is_some()), [true, false, true, true]);
}

#[test]
fn leftovers_of_killed_writers_go_and_other_files_stay() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path().into(), 2 * ENTRY_BYTES);
    for name in [".unfinished-a1b2c3", "notes.txt"] {
        fs::write(folder.path().join(name), [0; 1500]).unwrap();
        age(&cache, name, 1);
    }
    cache.write(&key(0), &BODY).unwrap();
    assert_eq!(used(&cache), ENTRY_BYTES);
    cache.clear().unwrap();
    let left: Vec<_> = fs::read_dir(&folder).unwrap().map(|file| file.unwrap().file_name()).collect();
    assert_eq!(left, ["notes.txt"]);
}

#[test]
fn the_first_of_several_writers_wins_unless_its_entry_is_damaged() {
    let folder = tempfile::tempdir().unwrap();
    let cache = &Cache::new(folder.path().into(), 1 << 20);
    let winners: Vec<_> = thread::scope(|scope| {
        let writers =
            [1, 2, 3, 4].map(|own| scope.spawn(move || cache.write_first(&key(0), &[own]).map(|()| own)));
        writers.into_iter().filter_map(|writer| writer.join().unwrap().ok()).collect()
    });
    assert_eq!(cache.read(&key(0)).unwrap(), winners);
    fs::write(folder.path().join(key(0).to_hex().as_str()), "damaged").unwrap();
    cache.write_first(&key(0), &BODY).unwrap();
    assert_eq!(cache.read(&key(0)).unwrap(), BODY);
}

#[test]
fn a_pipe_in_place_of_an_entry_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path().into(), 1 << 20);
    assert!(
        Command::new("mkfifo").arg(folder.path().join(key(0).to_hex().as_str())).status().unwrap().success()
    );
    assert_eq!(cache.read(&key(0)), None);
    cache.write(&key(0), &BODY).unwrap();
    assert_eq!(cache.read(&key(0)).unwrap(), BODY);
}

#[test]
fn writers_that_evict_each_other_never_show_a_wrong_entry() {
    let folder = tempfile::tempdir().unwrap();
    let work = |start: u64| {
        let cache = Cache::new(folder.path().into(), 20 * ENTRY_BYTES);
        let number = |step: u64| (start + step * 7) % 40;
        let body = |number: u64| [number as u8; 968];
        let hits = (0..300).filter(|&step| {
            // Another writer may have evicted the unfinished file.
            let _ = cache.write(&key(number(step)), &body(number(step)));
            let earlier = number(step.saturating_sub(1));
            cache.read(&key(earlier)).inspect(|found| assert_eq!(*found, body(earlier))).is_some()
        });
        assert!(hits.count() > 0);
    };
    thread::scope(|scope| (0..6).for_each(|start| _ = scope.spawn(move || work(start))));
}
