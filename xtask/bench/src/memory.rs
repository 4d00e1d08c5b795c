//! The host's memory: pages for the twins, and the process's peak.

use std::fs;
use std::ops::{Deref, DerefMut};

use anyhow::{Context, Result};
use memmap2::{Advice, MmapMut};

/// Our CPU device asks for huge pages, and the OpenCL runtime's own buffers do not: the twins get them too.
pub struct HugePages(MmapMut);

impl HugePages {
    pub fn new(words: usize) -> Result<Self> {
        let memory = MmapMut::map_anon(words * size_of::<u32>())?;
        // Where the system has none, neither side gets them.
        let _ = memory.advise(Advice::HugePage);
        Ok(Self(memory))
    }
}

impl Deref for HugePages {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for HugePages {
    fn deref_mut(&mut self) -> &mut [u32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// How many bytes `work` adds to the resident memory, at its peak.
pub fn peak_growth<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    const RESET_PEAK: &str = "5";
    fs::write("/proc/self/clear_refs", RESET_PEAK)?;
    let before = peak()?;
    let result = work()?;
    Ok((result, peak()? - before))
}

fn peak() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
    Ok(kibibytes.context("/proc/self/status has no VmHWM")?.parse::<f64>()? * 1024.0)
}
