//! Results that outlive the process, a file each.
//!
//! A file holds a checksum, which is keyed so that the file is valid under one name only, then a value, then
//! raw bytes. The cache only saves time, so any failure to read or write it counts as a miss.

use std::fmt;
use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::config::CONFIG;
use super::device::Device;
use crate::os;

pub struct Key(blake3::Hash);

impl Key {
    /// Names what follows from `subject` on this kind of device, with this driver and this build of ours.
    pub fn new(device: &Device, subject: &impl Serialize) -> Self {
        let (device, driver) = (&device.ze, device.ze.driver);
        let all =
            (subject, ptx::BUILD_ID, &device.name, device.model, device.uuid, driver.version, driver.uuid);
        Self(blake3::hash(&serialize(&all)))
    }

    pub fn load<T: DeserializeOwned>(&self) -> Option<(T, Vec<u8>)> {
        let mut file = File::open(CONFIG.cache.as_ref()?.join(self.to_string())).ok()?;
        let mut contents = Vec::new();
        file.metadata().ok().filter(is_private)?;
        file.read_to_end(&mut contents).ok()?;
        let (checksum, body) = contents.split_first_chunk()?;
        let (value, bytes) =
            postcard::take_from_bytes((self.checksum(body) == *checksum).then_some(body)?).ok()?;
        Some((value, bytes.to_vec()))
    }

    pub fn store(&self, value: &impl Serialize, bytes: &[u8]) {
        if let Some(folder) = &CONFIG.cache {
            let _ = self.write(folder, &[&serialize(value), bytes].concat());
        }
    }

    pub fn remove(&self) {
        let _ = CONFIG.cache.as_ref().map(|folder| fs::remove_file(folder.join(self.to_string())));
    }

    /// Other processes see the whole file or none of it.
    fn write(&self, folder: &Path, body: &[u8]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(self.checksum(body).as_bytes())?;
        file.write_all(body)?;
        file.persist(folder.join(self.to_string()))?;
        Ok(())
    }

    fn checksum(&self, body: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.0.as_bytes(), body)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The files hold code that we run, so nobody else may have written them.
fn is_private(file: &Metadata) -> bool {
    file.is_file() && file.uid() == os::user_id() && file.mode() & 0o022 == 0
}

fn serialize(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("plain data always serializes")
}
