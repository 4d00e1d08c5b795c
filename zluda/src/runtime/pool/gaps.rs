//! The unused parts of a pool's chunks.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use crate::runtime::marker::{Marker, Progress};

/// A free in a stream. Until it is reached, only that stream's later work can use the memory.
#[derive(Clone)]
pub struct Free {
    /// The stream's commands up to and including it.
    pub progress: Progress,
    /// It rises with each free of a pool.
    pub order: u64,
    pub marker: Arc<Marker>,
}

/// A part of a chunk.
#[derive(Clone)]
pub struct Piece {
    pub range: Range<u64>,
    /// The chunk's address. Chunks can be neighbours, and no piece spans two.
    pub chunk: u64,
    /// What ends its last use, unless that is known to be over.
    pub after: Option<Free>,
}

/// No lane has this id.
const IDLE: u64 = 0;

impl Piece {
    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn lane(&self) -> u64 {
        self.after.as_ref().map_or(IDLE, |free| free.progress.lane)
    }

    fn key(&self) -> (u64, u64, u64) {
        (self.lane(), self.size(), self.range.start)
    }

    fn can_join(&self, other: &Self) -> bool {
        let adjacent = self.range.end == other.range.start || other.range.end == self.range.start;
        let lanes = [self.lane(), other.lane()];
        adjacent && self.chunk == other.chunk && (lanes[0] == lanes[1] || lanes.contains(&IDLE))
    }

    fn join(self, other: Self) -> Self {
        let range = self.range.start.min(other.range.start)..self.range.end.max(other.range.end);
        let after = self.after.into_iter().chain(other.after).max_by_key(|free| free.order);
        Self { range, chunk: self.chunk, after }
    }
}

#[derive(Default)]
pub struct Gaps {
    by_start: BTreeMap<u64, Piece>,
    /// The lane, the size and the start of each.
    by_size: BTreeSet<(u64, u64, u64)>,
}

impl Gaps {
    /// Adds a gap, joined with each neighbour that waits for no other stream.
    pub fn insert(&mut self, mut gap: Piece) {
        let before = self.by_start.range(..gap.range.start).next_back().map(|(&start, _)| start);
        for start in before.into_iter().chain([gap.range.end]) {
            if self.by_start.get(&start).is_some_and(|neighbour| neighbour.can_join(&gap)) {
                gap = gap.join(self.remove(start));
            }
        }
        self.by_size.insert(gap.key());
        self.by_start.insert(gap.range.start, gap);
    }

    pub fn remove(&mut self, start: u64) -> Piece {
        let gap = self.by_start.remove(&start).expect("callers name a gap");
        self.by_size.remove(&gap.key());
        gap
    }

    /// Cuts `size` bytes from the front of the gap at `start`.
    pub fn take(&mut self, start: u64, size: u64) -> Piece {
        let gap = self.remove(start);
        if gap.size() > size {
            self.insert(Piece { range: start + size..gap.range.end, ..gap.clone() });
        }
        Piece { range: start..start + size, ..gap }
    }

    /// The start of the smallest gap of at least `size` bytes that a lane can use without waiting.
    pub fn best_fit(&self, lane: u64, size: u64) -> Option<u64> {
        let smallest = |lane| self.by_size.range((lane, size, 0)..(lane + 1, 0, 0)).next();
        [lane, IDLE].into_iter().filter_map(smallest).min_by_key(|key| key.1).map(|key| key.2)
    }

    /// Like [`best_fit`](Self::best_fit), among the gaps whose frees are part of `seen`.
    pub fn best_fit_after(&self, seen: Progress, size: u64) -> Option<u64> {
        let mut starts = self.by_size.range((seen.lane, size, 0)..(seen.lane + 1, 0, 0)).map(|key| key.2);
        starts.find(|start| {
            self.by_start[start].after.as_ref().is_some_and(|free| free.progress.commands <= seen.commands)
        })
    }

    /// The gaps whose frees have not been seen to end.
    pub fn pending(&self) -> impl Iterator<Item = (&Piece, &Free)> {
        let gaps = self.by_size.range((IDLE + 1, 0, 0)..).map(|(_, _, start)| &self.by_start[start]);
        gaps.filter_map(|gap| Some((gap, gap.after.as_ref()?)))
    }

    /// Whether `range` is one gap that no work uses.
    pub fn is_idle(&self, range: &Range<u64>) -> bool {
        self.by_size.contains(&(IDLE, range.end - range.start, range.start))
    }

    /// Opens the gaps whose frees have ended to all streams.
    pub fn retire(&mut self) {
        // A marker that fails belongs to a device that runs nothing more.
        let ended = self.pending().filter(|(_, free)| free.marker.is_reached().unwrap_or(true));
        let starts: Vec<_> = ended.map(|(gap, _)| gap.range.start).collect();
        let gaps: Vec<_> = starts.into_iter().map(|start| self.remove(start)).collect();
        gaps.into_iter().for_each(|gap| self.insert(Piece { after: None, ..gap }));
    }
}
