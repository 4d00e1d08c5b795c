//! A context's descriptors in device memory.
//!
//! Programs destroy textures that queued kernels still use. So a freed slot is used again only once the work that
//! was submitted before it was freed has ended. Nothing here waits for that.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;
use ptx::abi::texture::{DESCRIPTOR_BYTES, Descriptor};

use super::format::Format;
use super::resource::{Resource, Texels};
use crate::error::Result;
use crate::runtime::context::Context;
use crate::runtime::marker::Marker;
use crate::runtime::memory;

const CHUNK_BYTES: usize = 256 * DESCRIPTOR_BYTES;

#[derive(Default)]
pub struct Pool {
    /// A queue can drop a slot under its own lock, so this is never held while using a queue or allocating.
    state: Mutex<State>,
    srgb_table: Mutex<Option<u64>>,
}

#[derive(Default)]
struct State {
    free: Vec<u64>,
    /// Freed since the last batch.
    retired: Vec<u64>,
    /// Slots that are free once their markers have been reached.
    batches: VecDeque<(Vec<u64>, Vec<Arc<Marker>>)>,
}

/// A descriptor in device memory.
pub struct Slot {
    pub address: u64,
    pub mode: u32,
    pool: Arc<Pool>,
}

impl Slot {
    pub fn new(context: &Context, mut descriptor: Descriptor) -> Result<Self> {
        let pool = context.descriptors.clone();
        descriptor.srgb_table = pool.srgb_table(context)?;
        let slot = Self { address: pool.take(context)?, mode: descriptor.mode, pool };
        // SAFETY: a descriptor is plain numbers, without padding.
        let bytes = unsafe { mem::transmute::<Descriptor, [u8; size_of::<Descriptor>()]>(descriptor) };
        context.upload(slot.address, &bytes)?;
        Ok(slot)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.pool.state.lock().retired.push(self.address);
    }
}

impl Pool {
    fn take(&self, context: &Context) -> Result<u64> {
        let retired = {
            let mut state = self.state.lock();
            if let Some(address) = state.free.pop() {
                return Ok(address);
            }
            mem::take(&mut state.retired)
        };
        let lanes = if retired.is_empty() { Vec::new() } else { context.lanes.read().clone() };
        let markers = lanes.iter().filter_map(|lane| lane.queue.tail().transpose()).collect::<Result<_>>()?;

        let mut state = self.state.lock();
        state.batches.push_back((retired, markers));
        let has_ended =
            |markers: &[Arc<Marker>]| markers.iter().all(|marker| marker.is_reached().unwrap_or(false));
        while let Some((slots, _)) = state.batches.pop_front_if(|(_, markers)| has_ended(markers)) {
            state.free.extend(slots);
        }
        if let Some(address) = state.free.pop() {
            return Ok(address);
        }
        drop(state);
        let start = memory::allocate_device(context, CHUNK_BYTES)?;
        self.state.lock().free.extend((start..start + CHUNK_BYTES as u64).step_by(DESCRIPTOR_BYTES).skip(1));
        Ok(start)
    }

    /// No texels, at an address that can be read.
    pub(super) fn nothing(&self, context: &Context) -> Result<Texels> {
        Resource::Linear { address: self.srgb_table(context)?, format: Format::FLOAT, bytes: 0 }
            .texels(None, context.device)
    }

    fn srgb_table(&self, context: &Context) -> Result<u64> {
        let mut known = self.srgb_table.lock();
        if let Some(address) = *known {
            return Ok(address);
        }
        let intensity = |encoded: f64| {
            if encoded <= 0.04045 { encoded / 12.92 } else { ((encoded + 0.055) / 1.055).powf(2.4) }
        };
        let entry = |byte: u8| ((intensity(f64::from(byte) / 255.0) * 255.0) as f32).to_le_bytes();
        let table: Vec<_> = (0..=u8::MAX).flat_map(entry).collect();
        let address = memory::allocate_device(context, table.len())?;
        context.upload(address, &table)?;
        Ok(*known.insert(address))
    }
}
