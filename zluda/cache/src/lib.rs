//! The folder of compiled kernels, which libcuda fills and `zluda cache` shows.
//!
//! An entry is a file named after its key. It starts with a keyed checksum, so it is valid under that name only.
//! Processes share the folder without locks: an entry appears whole, by a rename, and may vanish at any time.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};
use std::{env, fmt};

use blake3::Hash;
use bytesize::ByteSize;

const DEFAULT_LIMIT: ByteSize = ByteSize::gib(2);
/// A process looks at the whole folder whenever it has written this part of the limit.
const PORTIONS: u64 = 16;
/// Starts the name of an entry that is being written, or whose writer was killed.
const UNFINISHED: &str = ".unfinished-";
/// An entry's time tells when it was last used, to within this.
const TIME_GRAIN: Duration = Duration::from_secs(3600);

#[derive(Debug)]
pub struct Cache {
    folder: PathBuf,
    limit: u64,
    /// The bytes that this process may write before it looks at the folder again.
    room: AtomicU64,
}

/// One of our files in the folder.
pub struct Entry {
    path: PathBuf,
    pub bytes: u64,
    pub last_used: SystemTime,
}

impl Cache {
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit, room: AtomicU64::new(0) }
    }

    /// The user's cache, unless the user has no home. `complain` is told of a limit that cannot be parsed.
    pub fn of_user(complain: impl FnOnce(fmt::Arguments)) -> Option<Self> {
        let limit = env::var_os("ZLUDA_CACHE_SIZE").filter(|size| !size.is_empty()).and_then(|size| {
            size.to_str().and_then(|size| size.trim().parse().ok()).or_else(|| {
                complain(format_args!("ignoring ZLUDA_CACHE_SIZE={size:?}; set it to a size such as 500MB"));
                None
            })
        });
        let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        let home = chosen.or_else(|| Some(env::home_dir()?.join(".cache")))?;
        Some(Self::new(home.join("zluda"), limit.unwrap_or(DEFAULT_LIMIT).as_u64()))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// An entry that is damaged, or that another user could have written, counts as absent.
    pub fn read(&self, key: &Hash) -> Option<Vec<u8>> {
        // Opening a named pipe would otherwise wait for its writer.
        let mut file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(self.path(key)).ok()?;
        let metadata = file.metadata().ok().filter(is_private)?;
        let (mut stored, mut body) = ([0; blake3::OUT_LEN], Vec::new());
        file.read_exact(&mut stored).and_then(|()| file.read_to_end(&mut body)).ok()?;
        if metadata.modified().ok()?.elapsed().is_ok_and(|age| age > TIME_GRAIN) {
            // It stays valid on a read-only disk.
            let _ = file.set_modified(SystemTime::now());
        }
        (checksum(key, &body) == stored).then_some(body)
    }

    /// Stores an entry, and removes those that were used longest ago if it would not fit.
    pub fn write(&self, key: &Hash, body: &[u8]) -> io::Result<()> {
        self.prepare(key, body)?.persist(self.path(key))?;
        Ok(())
    }

    /// Like [`write`](Self::write), but a valid entry stays. Of those who write at once, only one succeeds.
    pub fn write_first(&self, key: &Hash, body: &[u8]) -> io::Result<()> {
        match self.prepare(key, body)?.persist_noclobber(self.path(key)) {
            Err(refusal) if self.read(key).is_none() => refusal.file.persist(self.path(key))?,
            written => written?,
        };
        Ok(())
    }

    /// Makes room for an entry, and writes it under another name.
    fn prepare(&self, key: &Hash, body: &[u8]) -> io::Result<tempfile::NamedTempFile> {
        let bytes = (blake3::OUT_LEN + body.len()) as u64;
        if bytes > self.limit.min(largest_file()) {
            return Err(ErrorKind::FileTooLarge.into());
        }
        if self.room.try_update(Ordering::Relaxed, Ordering::Relaxed, |room| room.checked_sub(bytes)).is_err()
        {
            let portion = bytes.max(self.limit / PORTIONS);
            self.shrink_to(self.limit - portion)?;
            self.room.store(portion - bytes, Ordering::Relaxed);
        }
        let mut file = self.new_file()?;
        file.write_all(checksum(key, body).as_bytes())?;
        file.write_all(body)?;
        Ok(file)
    }

    /// Finds out why entries could not be written, if so.
    pub fn check_writable(&self) -> io::Result<()> {
        if largest_file() == 0 {
            Err(ErrorKind::FileTooLarge.into())
        } else {
            self.new_file()?.write_all(&[0])
        }
    }

    pub fn remove(&self, key: &Hash) -> io::Result<()> {
        remove_if_present(&self.path(key))
    }

    /// Removes every entry. Other files in the folder stay.
    pub fn clear(&self) -> io::Result<()> {
        self.entries()?.iter().try_for_each(|entry| remove_if_present(&entry.path))
    }

    pub fn entries(&self) -> io::Result<Vec<Entry>> {
        let files = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            files => files?.collect::<io::Result<Vec<_>>>()?,
        };
        let is_ours = |name: &str| name.starts_with(UNFINISHED) || Hash::from_hex(name).is_ok();
        let entry = |file: fs::DirEntry| {
            let metadata = file.metadata().ok().filter(|metadata| !metadata.is_dir())?;
            Some(Entry { path: file.path(), bytes: metadata.len(), last_used: metadata.modified().ok()? })
        };
        Ok(files
            .into_iter()
            .filter(|file| file.file_name().to_str().is_some_and(is_ours))
            .filter_map(entry)
            .collect())
    }

    fn shrink_to(&self, bytes: u64) -> io::Result<()> {
        let mut entries = self.entries()?;
        entries.sort_by_key(|entry| entry.last_used);
        let mut used: u64 = entries.iter().map(|entry| entry.bytes).sum();
        for entry in entries {
            if used <= bytes {
                break;
            }
            remove_if_present(&entry.path)?;
            used -= entry.bytes;
        }
        Ok(())
    }

    fn new_file(&self) -> io::Result<tempfile::NamedTempFile> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        tempfile::NamedTempFile::with_prefix_in(UNFINISHED, &self.folder)
    }

    fn path(&self, key: &Hash) -> PathBuf {
        self.folder.join(key.to_hex().as_str())
    }
}

fn checksum(key: &Hash, body: &[u8]) -> Hash {
    blake3::keyed_hash(key.as_bytes(), body)
}

/// The files hold code that we run, so nobody else may have written them.
fn is_private(file: &Metadata) -> bool {
    // SAFETY: `geteuid` has no preconditions.
    file.is_file() && file.uid() == unsafe { libc::geteuid() } && file.mode() & 0o022 == 0
}

/// A write past the process's limit (`ulimit -f`) would end it with a signal.
fn largest_file() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call only fills in the structure.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}

/// Another process may have come first.
fn remove_if_present(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
