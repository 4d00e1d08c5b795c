//! A context: the owner of streams, memory and modules, and what a kernel's failure takes down.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use cuda_sys::driver::{CUfunc_cache, CUlimit, CUresult};
use parking_lot::{Mutex, RwLock};

use super::command::Command;
use super::context_order::Awaited;
use super::copy::Transfer;
use super::device::Device;
use super::device_runtime::{DeviceRuntime, family};
use super::event::EVENTS;
use super::handle::{Handle, Kind, Table};
use super::health::Health;
use super::marker::{self, MarkerPool};
use super::output::Output;
use super::queue::Queue;
use super::scratch::ScratchPool;
use super::stream::{Lane, Role, STREAMS};
use super::{current, memory, module};
use crate::error::{Error, Result, require};
use crate::ze::{self, Priority};

pub static CONTEXTS: Table<Context> = Table::new(Kind::Context);

pub struct Context {
    pub handle: Handle,
    pub id: u64,
    pub device: &'static Device,
    pub settings: Mutex<Settings>,
    pub health: Arc<Health>,
    pub(super) stack_bytes: AtomicU32,
    /// How many kernels it has launched.
    pub(super) launches: AtomicU64,
    pub(super) legacy: Arc<Lane>,
    /// Every stream that is open or still has work, the legacy one included.
    pub(super) lanes: RwLock<Vec<Arc<Lane>>>,
    pub(super) awaited: Awaited,
    /// For our own transfers, which must not wait for the program's work.
    pub(super) service: Arc<Queue>,
    pub(super) markers: Arc<MarkerPool>,
    pub(super) scratch: Arc<ScratchPool>,
    pub(super) output: Arc<Output>,
    pub(super) device_runtime: DeviceRuntime,
    pub(super) claim: super::check::Claim,
    pub(super) descriptors: Arc<super::texture::pool::Pool>,
}

/// What the program can set and read back.
pub struct Settings {
    pub flags: u32,
    pub cache: CUfunc_cache,
    /// The calls of `cuCtxAttach` that no `cuCtxDetach` has undone.
    pub attachments: u64,
    /// The ids of the contexts whose memory this one has been given access to.
    peers: Vec<u64>,
    limits: [(CUlimit, usize); 4],
}

impl Context {
    const MAX_STACK_BYTES: usize = 512 << 10;

    pub(super) fn new(device: &'static Device, handle: Handle, flags: u32) -> Result<Self> {
        let (health, markers) = (Arc::new(Health::new(&device.ze)?), MarkerPool::new(device));
        let queue = || {
            Queue::new(ze::CommandList::new(&device.ze, Priority::Normal)?, markers.clone(), health.clone())
        };
        let (legacy, service) = (Lane::new(queue()?, Role::Legacy, Priority::Normal), queue()?);
        let settings = Settings {
            flags,
            cache: CUfunc_cache::CU_FUNC_CACHE_PREFER_NONE,
            attachments: 0,
            peers: Vec::new(),
            limits: [
                (CUlimit::CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH, 2),
                (CUlimit::CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT, family::DEFAULT_PENDING_LAUNCHES),
                (CUlimit::CU_LIMIT_MAX_L2_FETCH_GRANULARITY, 64),
                (CUlimit::CU_LIMIT_PERSISTING_L2_CACHE_SIZE, 0),
            ],
        };
        Ok(Self {
            handle,
            id: super::unique_id(),
            device,
            settings: Mutex::new(settings),
            health,
            launches: AtomicU64::new(0),
            stack_bytes: AtomicU32::new(ptx::abi::Options::default().stack_bytes),
            lanes: RwLock::new(vec![legacy.clone()]),
            legacy,
            awaited: Awaited::default(),
            service,
            markers,
            scratch: ScratchPool::new(device),
            output: Arc::default(),
            device_runtime: DeviceRuntime::default(),
            claim: Default::default(),
            descriptors: Arc::default(),
        })
    }

    /// Makes a context, and makes it the thread's current one.
    pub fn create(device: &'static Device, flags: u32) -> Result<Handle> {
        let context = CONTEXTS.insert_with(|handle| Self::new(device, handle, flags))?;
        current::push(context.handle);
        Ok(context.handle)
    }

    pub fn destroy(&self) -> Result {
        marker::check_may_wait()?;
        if self.device.is_primary(self.handle) {
            return Err(
                Error::INVALID_CONTEXT.because("a primary context cannot be destroyed; release or reset it")
            );
        }
        CONTEXTS.remove(self.handle)?.tear_down();
        if current::handle() == Some(self.handle) {
            current::pop();
        }
        Ok(())
    }

    /// Waits for the context's work, and frees all that it owns.
    pub(super) fn tear_down(&self) {
        // A failure of the context is no reason to keep it.
        let _ = self.settle(self.wait_for_lanes());
        super::graph::capture::abandon_all(self);
        STREAMS.remove_where(|stream| stream.context.id == self.id);
        EVENTS.remove_where(|event| event.context.id == self.id);
        module::unload_all(self);
        super::texture::forget_all(self);
        memory::free_all(self);
    }

    pub(super) fn check_same(&self, other: &Self, objects: &str) -> Result {
        if self.id == other.id {
            return Ok(());
        }
        Err(Error::INVALID_HANDLE
            .because(format_args!("the {objects} belong to different contexts; use one")))
    }

    pub(super) fn add_lane(&self, role: Role, priority: Priority) -> Result<Arc<Lane>> {
        self.remove_finished_lanes();
        let list = ze::CommandList::new(&self.device.ze, priority)?;
        let lane = Lane::new(Queue::new(list, self.markers.clone(), self.health.clone())?, role, priority);
        self.lanes.write().push(lane.clone());
        self.awaited.hold_up(&lane)?;
        Ok(lane)
    }

    pub(super) fn remove_finished_lanes(&self) {
        let finished =
            |lane: &mut Arc<Lane>| lane.closed.load(Ordering::Acquire) && lane.queue.poll().unwrap_or(true);
        let removed: Vec<_> = self.lanes.write().extract_if(.., finished).collect();
        drop(removed);
    }

    pub fn synchronize(&self) -> Result {
        self.settle(self.wait_for_lanes())
    }

    pub(super) fn wait_for_lanes(&self) -> Result {
        let lanes: smallvec::SmallVec<[_; 8]> = self.lanes.read().iter().cloned().collect();
        lanes.iter().map(|lane| lane.queue.synchronize()).fold(Ok(()), Result::and)
    }

    /// Ends a wait: prints what kernels have printed, and notices whether one has failed.
    pub(super) fn settle(&self, waited: Result) -> Result {
        let fault = self.health.fault();
        let flushed = self.output.flush(self, fault.is_some());
        match fault.map_or(waited.and(flushed), Err) {
            Err(error) if error.code == CUresult::CUDA_ERROR_NOT_PERMITTED => Err(error),
            Err(error) => Err(self.health.poison(error)),
            Ok(()) => self.health.check(),
        }
    }

    /// Like [`settle`](Self::settle), for a query that may have found work still running.
    pub(super) fn settle_if(&self, finished: Result<bool>) -> Result<bool> {
        if matches!(finished, Ok(false)) { finished } else { self.settle(finished.map(drop)).map(|()| true) }
    }

    /// Runs a command of our own to its end.
    pub(super) fn run(&self, command: Command) -> Result {
        marker::check_may_wait()?;
        self.service.submit(command).inspect_err(|_| _ = self.service.drain())?;
        self.service.synchronize()
    }

    pub(super) fn upload(&self, to: u64, bytes: &[u8]) -> Result {
        self.run(Command::Copy(Transfer::linear(to, bytes.as_ptr() as u64, bytes.len()), None))
    }

    pub(super) fn download(&self, from: u64, size: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; size];
        self.run(Command::Copy(Transfer::linear(bytes.as_mut_ptr() as u64, from, size), None))?;
        Ok(bytes)
    }

    pub fn limit(&self, limit: CUlimit) -> Result<usize> {
        match limit {
            CUlimit::CU_LIMIT_STACK_SIZE => Ok(self.stack_bytes.load(Ordering::Relaxed) as usize),
            CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE => Ok(self.output.capacity() as usize),
            CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE => Ok(self.device_runtime.heap.capacity()),
            _ => self.settings.lock().limit(limit).copied(),
        }
    }

    pub fn set_limit(&self, limit: CUlimit, value: usize) -> Result {
        match limit {
            CUlimit::CU_LIMIT_STACK_SIZE => {
                require!(
                    value <= Self::MAX_STACK_BYTES,
                    "a thread's stack has at most {} bytes",
                    Self::MAX_STACK_BYTES
                );
                self.stack_bytes.store(value.next_multiple_of(16) as u32, Ordering::Relaxed);
                return Ok(());
            }
            CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE => return self.output.set_capacity(value),
            CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE => return self.device_runtime.heap.set_capacity(self, value),
            CUlimit::CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT
                if family::mailbox_capacity(value) as u64 > self.device.free_bytes() =>
            {
                return Err(Error::OUT_OF_MEMORY);
            }
            CUlimit::CU_LIMIT_MAX_L2_FETCH_GRANULARITY => {
                require!(value <= 128, "the granularity is at most 128")
            }
            _ => {}
        }
        self.settings.lock().limit(limit).map(|limit| *limit = value)
    }

    pub fn enable_peer(&self, peer: &Self) -> Result {
        if self.id == peer.id {
            return Err(Error::INVALID_CONTEXT);
        }
        if !self.device.has_peer(peer.device)? {
            return Err(CUresult::CUDA_ERROR_PEER_ACCESS_UNSUPPORTED.into());
        }
        let peers = &mut self.settings.lock().peers;
        if peers.contains(&peer.id) {
            return Err(CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED.into());
        }
        // Level Zero needs no set-up: a kernel reaches every allocation that its device can.
        peers.push(peer.id);
        Ok(())
    }

    pub fn disable_peer(&self, peer: &Self) -> Result {
        let peers = &mut self.settings.lock().peers;
        let index = peers.iter().position(|&id| id == peer.id);
        peers.swap_remove(index.ok_or(CUresult::CUDA_ERROR_PEER_ACCESS_NOT_ENABLED)?);
        Ok(())
    }
}

impl Settings {
    fn limit(&mut self, limit: CUlimit) -> Result<&mut usize> {
        let entry = self.limits.iter_mut().find(|(known, _)| *known == limit);
        entry.map(|(_, value)| value).ok_or(CUresult::CUDA_ERROR_UNSUPPORTED_LIMIT.into())
    }
}
