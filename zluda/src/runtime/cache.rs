//! Results that outlive the process. An entry holds a value, then raw bytes.
//!
//! The cache only saves time, so any failure to read or write it counts as a miss.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::config::CONFIG;
use super::device::Device;

pub struct Key(blake3::Hash);

impl Key {
    /// Names what follows from `subject` on this kind of device, with this driver and this build of ours.
    pub fn new(device: &Device, subject: &impl Serialize) -> Self {
        let (device, driver) = (&device.ze, device.ze.driver);
        Self(digest(&(
            subject,
            ptx::BUILD_ID,
            &device.name,
            device.model,
            device.uuid,
            driver.version,
            driver.uuid,
        )))
    }

    pub fn load<T: DeserializeOwned>(&self) -> Option<(T, Vec<u8>)> {
        let body = CONFIG.cache.as_ref()?.read(&self.0)?;
        postcard::take_from_bytes(&body).ok().map(|(value, bytes)| (value, bytes.to_vec()))
    }

    pub fn store(&self, value: &impl Serialize, bytes: &[u8]) {
        let _ = CONFIG.cache.as_ref().map(|cache| cache.write(&self.0, &[&serialize(value), bytes].concat()));
    }

    /// Stores a value unless there is one, and returns that on which all processes then agree.
    pub fn settle<T: Serialize + DeserializeOwned>(&self, value: T) -> T {
        let _ = CONFIG.cache.as_ref().map(|cache| cache.write_first(&self.0, &serialize(&value)));
        self.load().map_or(value, |(first, _)| first)
    }

    pub fn remove(&self) {
        let _ = CONFIG.cache.as_ref().map(|cache| cache.remove(&self.0));
    }
}

pub fn digest(value: &impl Serialize) -> blake3::Hash {
    blake3::hash(&serialize(value))
}

fn serialize(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("plain data always serializes")
}
