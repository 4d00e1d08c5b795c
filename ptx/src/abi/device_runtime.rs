//! How a grid asks for child launches, and what it is told about the device. Every field is a `u64`.
//!
//! A grid has a *mailbox* to itself: a [`Header`], and then the [`Request`]s that its threads leave for the host
//! to carry out once the grid has ended. `builtins/device_runtime.h` has the device's view.

use std::ffi::CStr;

const WORD: usize = size_of::<u64>();

/// What the host tells a grid.
#[derive(Clone, Debug, Default)]
pub struct Header {
    /// The bytes that requests can take, a multiple of 64.
    pub capacity: u64,
    /// How many requests the grid may make.
    pub room: u64,
    /// How many of them may be for the tail stream.
    pub tail_room: u64,
    /// How many grids are waiting for this one.
    pub depth: u64,
    /// The address of a list of the [`Kernel`]s that it can launch, and their count.
    pub kernels: (u64, u64),
    /// The largest grid.
    pub max_grid: [u32; 3],
    /// The largest block.
    pub max_block: [u32; 3],
    /// The context's limits, by their numbers in CUDA.
    pub limits: [u64; 7],
    /// The context's cache configuration.
    pub cache_config: u64,
    /// What `cudaRuntimeGetVersion` gives.
    pub runtime_version: u64,
}

impl Header {
    /// Its size.
    pub const BYTES: usize = 256;

    /// The start of an empty mailbox.
    pub fn to_bytes(&self) -> Vec<u8> {
        let counters = [0; 5];
        let scalars = [self.capacity, self.room, self.tail_room, self.depth, self.kernels.0, self.kernels.1];
        let shapes = self.max_grid.into_iter().chain(self.max_block).map(u64::from);
        let settings = self.limits.into_iter().chain([self.cache_config, self.runtime_version]);
        let mut bytes = to_bytes(counters.into_iter().chain(scalars).chain(shapes).chain(settings));
        bytes.resize(Self::BYTES, 0);
        bytes
    }
}

/// What a grid's threads have counted in the header.
#[derive(Clone, Copy, Debug)]
pub struct Counts {
    /// The bytes that they have asked for, which can pass the capacity.
    pub used: u64,
    /// The requests that there was no room for.
    pub refused: u64,
}

impl Counts {
    /// Reads the start of a mailbox.
    pub fn read(header: &[u8]) -> Option<Self> {
        words(header).map(|[used, _, _, refused]| Self { used, refused })
    }
}

/// A kernel that a grid can name.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    /// The value of a pointer to it.
    pub address: u64,
    /// The size of its parameter block.
    pub parameter_bytes: u64,
    /// Its attributes, by their numbers in the driver API.
    pub attributes: [i32; 10],
}

impl Kernel {
    /// Its entry in the list.
    pub fn to_bytes(&self) -> Vec<u8> {
        to_bytes(
            [self.address, self.parameter_bytes].into_iter().chain(self.attributes.map(|value| value as u64)),
        )
    }
}

/// An address, and the distances between rows and between slices.
pub type Region = [u64; 3];

/// What a thread asks for. Extents are bytes, rows and slices.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are those of CUDA's calls")]
pub enum Work {
    Launch { kernel: u64, grid: [u32; 3], block: [u32; 3], dynamic_shared: u32, parameters: Vec<u8> },
    Copy { to: Region, from: Region, extent: [u64; 3] },
    Fill { to: Region, value: u8, extent: [u64; 3] },
}

/// A record in a mailbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// Whether it must follow all others of its grid that are not for the tail stream.
    pub is_tail: bool,
    /// Its place among the grid's calls.
    pub order: u64,
    /// What to do.
    pub work: Work,
}

impl Request {
    /// The size of a record, without the parameters that follow that of a launch.
    const BYTES: usize = 128;

    /// The requests in the used part of a mailbox, in an order in which to carry them out. `None` if a kernel
    /// has overwritten them.
    pub fn read_all(mut bytes: &[u8]) -> Option<Vec<Self>> {
        let mut requests = Vec::new();
        // The last record may be one that did not fit.
        while let Some(record) = words(bytes).and_then(|[size]| bytes.split_off(..size as usize)) {
            let [_, kind, is_tail, order, a, b, c, d, e, f, g, h, i, _, _, _] = words(record)?;
            let work = match kind {
                // A parameter buffer that was never launched.
                0 => continue,
                1 => Work::Launch {
                    kernel: a,
                    grid: [b, c, d].map(|size| size as u32),
                    block: [e, f, g].map(|size| size as u32),
                    dynamic_shared: h as u32,
                    parameters: record[Self::BYTES..].to_vec(),
                },
                2 => Work::Copy { to: [a, b, c], from: [d, e, f], extent: [g, h, i] },
                3 => Work::Fill { to: [a, b, c], value: d as u8, extent: [g, h, i] },
                _ => return None,
            };
            requests.push(Self { is_tail: is_tail != 0, order, work });
        }
        requests.sort_unstable_by_key(|request| (request.is_tail, request.order));
        Some(requests)
    }
}

/// What never changes, for `cudaDeviceGetAttribute` and the like.
#[derive(Clone, Debug)]
pub struct Facts<'a> {
    /// The device's ordinal.
    pub device: u64,
    /// How many devices there are.
    pub device_count: u64,
    /// The device's attributes, from number 1 on.
    pub attributes: Vec<i32>,
    /// Each error's code, name and description. The last stands for any other code.
    pub errors: Vec<(u32, &'a CStr, &'a CStr)>,
}

impl Facts<'_> {
    const MAX_ATTRIBUTES: usize = 256;

    /// Their image in memory at `address`. Its size does not depend on that.
    pub fn to_bytes(&self, address: u64) -> Vec<u8> {
        let counts =
            [self.attributes.len().min(Self::MAX_ATTRIBUTES), self.errors.len()].map(|count| count as u64);
        let mut words = [[self.device, self.device_count], counts].concat();
        let attributes = self.attributes.iter().map(|&value| value as u64);
        words.extend(attributes.chain(std::iter::repeat(0)).take(Self::MAX_ATTRIBUTES));

        let (texts_start, mut texts) =
            (address + ((words.len() + 3 * self.errors.len()) * WORD) as u64, Vec::new());
        for &(code, name, description) in &self.errors {
            words.push(code.into());
            for text in [name, description] {
                words.push(texts_start + texts.len() as u64);
                texts.extend(text.to_bytes_with_nul());
            }
        }
        [to_bytes(words), texts].concat()
    }
}

fn to_bytes(words: impl IntoIterator<Item = u64>) -> Vec<u8> {
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}

/// The first words, if there are so many.
fn words<const N: usize>(bytes: &[u8]) -> Option<[u64; N]> {
    bytes.as_chunks::<WORD>().0.first_chunk().map(|words| words.map(u64::from_le_bytes))
}
