//! A handle's own device memory, for partial sums and for numbers on their way to or from the host.

use cuda_sys::driver::{CUevent, CUevent_flags, CUstream, CUstreamCaptureStatus};

use crate::argument::Pointer;
use crate::error::{Error, Result};
use crate::handle::Handle;

/// The room for partial sums.
pub const TALLY_BYTES: usize = 32 << 10;
/// The room for each of a call's arrays on the host. The longest is five doubles.
const SLOT_BYTES: usize = 40;
const SLOTS: usize = 5;

pub struct Scratch {
    address: u64,
    /// Follows the last work that used the memory, which may have been in another stream.
    idle: CUevent,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let idle = driver!(|event| cuEventCreate(event, CUevent_flags::CU_EVENT_DISABLE_TIMING.0))?;
        let address = driver!(|address| cuMemAlloc_v2(address, TALLY_BYTES + SLOTS * SLOT_BYTES))
            .inspect_err(|_| _ = driver!(cuEventDestroy_v2(idle)))?;
        Ok(Self { address, idle })
    }

    pub fn free(&self) -> Result {
        // After a reset the address may be another allocation's, but the event is known to be gone.
        driver!(cuEventDestroy_v2(self.idle))?;
        driver!(cuMemFree_v2(self.address))
    }

    fn lend(&self, stream: CUstream, work: impl FnOnce(u64) -> Result) -> Result {
        driver!(cuStreamWaitEvent(stream, self.idle, 0))?;
        work(self.address).and(driver!(cuEventRecord(self.idle, stream)))
    }
}

/// A routine's numbers that lie where the pointer mode says: their name, their place and how many there are.
pub type Numbers = (&'static str, Pointer, usize);

impl Handle {
    /// Lends `work` [`TALLY_BYTES`] for launches in the handle's stream, if there are any to be had. A graph
    /// can run at any time, so it never gets the handle's own.
    pub fn with_tallies(&self, work: impl FnOnce(Option<u64>) -> Result) -> Result {
        match self.workspace {
            (address, TALLY_BYTES..) => work(Some(address)),
            _ if self.is_capturing()? => work(None),
            _ => self.scratch.lend(self.stream, |address| work(Some(address))),
        }
    }

    /// Gives `work` device addresses for `numbers`. If they are on the host, it waits for the stream and
    /// copies them back; and if `work` also `reads` them, it copies them to the device first.
    pub fn with_on_device<const N: usize>(
        &self,
        numbers: [Numbers; N],
        reads: bool,
        work: impl FnOnce([u64; N]) -> Result,
    ) -> Result {
        const { assert!(N <= SLOTS) };
        numbers.iter().try_for_each(|(name, place, _)| place.non_null(name).map(drop))?;
        if self.scalars_are_on_device() {
            return work(numbers.map(|(_, place, _)| place.address()));
        }
        if self.is_capturing()? {
            return Err(Error::unsupported(
                "a result on the host cannot be captured in a graph; use CUBLAS_POINTER_MODE_DEVICE",
            ));
        }
        let mut slots = [[0; SLOT_BYTES]; N];
        self.scratch.lend(self.stream, |address| {
            let first = address + TALLY_BYTES as u64;
            if reads {
                for ((name, place, count), slot) in numbers.iter().zip(&mut slots) {
                    place.read(name, &mut slot[..count * place.size()])?;
                }
                driver!(cuMemcpyHtoDAsync_v2(first, slots.as_ptr().cast(), N * SLOT_BYTES, self.stream))?;
            }
            work(std::array::from_fn(|index| first + (index * SLOT_BYTES) as u64))?;
            driver!(cuMemcpyDtoHAsync_v2(slots.as_mut_ptr().cast(), first, N * SLOT_BYTES, self.stream))?;
            driver!(cuStreamSynchronize(self.stream))
        })?;
        let mut outputs = numbers.iter().zip(&slots).filter(|((_, place, _), _)| place.is_writable);
        outputs.try_for_each(|((name, place, count), slot)| place.write(name, &slot[..count * place.size()]))
    }

    fn is_capturing(&self) -> Result<bool> {
        let status: CUstreamCaptureStatus = driver!(|status| cuStreamIsCapturing(self.stream, status))?;
        Ok(status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
    }
}
