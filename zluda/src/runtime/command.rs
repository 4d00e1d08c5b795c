//! Work for a stream, as a value that can be held back, or stored and submitted again.

use std::ops::Range;
use std::sync::Arc;

use super::cooperative::Workspace;
use super::copy::Transfer;
use super::fill::Fill;
use super::launch::Launch;
use super::marker::Marker;
use super::output::Writer;
use super::scratch::Scratch;
use super::snapshot::Snapshots;
use crate::error::Result;
use crate::ze;

#[derive(Clone)]
pub enum Command<'a> {
    /// With the buffer that it reads, if its source was staged.
    Copy(Transfer, Option<Arc<Scratch>>),
    Fill(Fill),
    /// Of managed memory, to the stream's device.
    Prefetch(Range<u64>),
    Launch(Launch<'a>),
    Signal(Arc<Marker>),
    Wait(Arc<Marker>),
    /// A step on the host, after all earlier commands and before any later one.
    Host(Arc<dyn Fn() + Send + Sync>),
}

/// What must live until the commands that use it have ended.
#[derive(Default)]
pub struct InUse {
    pub markers: Vec<Arc<Marker>>,
    pub buffers: Vec<Arc<Scratch>>,
    pub parameters: Vec<Scratch>,
    pub writer: Option<Writer>,
    pub snapshots: Snapshots,
    pub workspace: Workspace,
}

impl InUse {
    pub fn count(&self) -> usize {
        self.markers.len() + self.buffers.len() + self.parameters.len()
    }

    /// Lets go of everything but the workspace and the lists' own memory.
    pub fn cleared(mut self) -> Self {
        self.markers.clear();
        self.buffers.clear();
        self.parameters.clear();
        self.snapshots = Snapshots::default();
        self.writer = None;
        self
    }
}

impl Command<'_> {
    pub fn into_owned(self) -> Command<'static> {
        match self {
            Self::Copy(transfer, source) => Command::Copy(transfer, source),
            Self::Fill(fill) => Command::Fill(fill),
            Self::Prefetch(bytes) => Command::Prefetch(bytes),
            Self::Launch(launch) => Command::Launch(launch.into_owned()),
            Self::Signal(marker) => Command::Signal(marker),
            Self::Wait(marker) => Command::Wait(marker),
            Self::Host(step) => Command::Host(step),
        }
    }

    /// Whether the host has something to do, or to wait for, before the device can be given this command.
    pub(super) fn needs_host(&self) -> bool {
        match self {
            Self::Host(_) => true,
            Self::Launch(launch) => launch.is_parent(),
            Self::Wait(marker) => !marker.is_appended(),
            _ => false,
        }
    }

    /// Gives the device its part of the command.
    pub(super) fn append(&self, list: &mut ze::CommandList, in_use: &mut InUse) -> Result {
        match self {
            Self::Copy(transfer, source) => {
                in_use.buffers.extend(source.clone());
                transfer.append(list)
            }
            Self::Fill(fill) => fill.append(list),
            Self::Prefetch(bytes) => Ok(list.prefetch(bytes.start, (bytes.end - bytes.start) as usize)?),
            Self::Launch(launch) => launch.append(list, in_use),
            Self::Signal(marker) => marker.append_signal(list),
            Self::Wait(marker) => {
                in_use.markers.push(marker.clone());
                marker.append_wait(list)
            }
            Self::Host(_) => Ok(()),
        }
    }
}
