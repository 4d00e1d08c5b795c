//! Turning the work that streams are given into a graph.
//!
//! Whatever can be captured asks [`Stream::is_capturing`] first. All other work meets
//! [`Stream::check_not_capturing`] on its way to the device, so none runs by mistake.

mod rules;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ThreadId};

use cuda_sys::driver::{CUlaunchAttributeID, CUresult};
use parking_lot::Mutex;

pub(super) use self::rules::{check_instantiable, check_not_target};
pub use self::rules::{check_none_in, check_unrepeatable, exchange_mode};
use super::Graph;
use super::edge::{Dependencies, Dependency, EdgeData};
use super::work::{Kernel, Operation};
use crate::error::{Error, Result};
use crate::runtime::context::Context;
use crate::runtime::handle::Handle;
use crate::runtime::stream::{Lane, Role, Stream};
use crate::ze::Priority;

/// It is locked before any graph.
static CAPTURES: Mutex<Vec<Capture>> = Mutex::new(Vec::new());
/// Spares programs the lock while nothing is captured.
static ANY: AtomicBool = AtomicBool::new(false);

/// Which threads are kept from calls that a graph would not repeat.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Global,
    ThreadLocal,
    Relaxed,
}

struct Capture {
    id: u64,
    graph: Arc<Graph>,
    /// Whether the program gave the graph, and so keeps it whatever happens.
    borrowed: bool,
    mode: Mode,
    thread: ThreadId,
    invalidated: bool,
    /// The stream that began it is first.
    members: Vec<Member>,
    /// Nodes that the program has taken out of a stream's dependencies, which need not be joined.
    abandoned: Vec<Dependency>,
}

struct Member {
    lane: Arc<Lane>,
    context: u64,
    /// Those of its next node.
    dependencies: Dependencies,
    /// The same as two arrays, which the program gets pointers to.
    shown: (Vec<Handle>, Vec<EdgeData>),
}

/// What an event holds when it is recorded in a capture.
#[derive(Clone)]
pub struct Snapshot {
    capture: u64,
    dependencies: Dependencies,
}

pub enum Status<'a> {
    None,
    Invalidated,
    Active { id: u64, graph: Handle, nodes: &'a [Handle], data: &'a [EdgeData] },
}

fn with_captures<T>(access: impl FnOnce(&mut Vec<Capture>) -> T) -> T {
    let mut captures = CAPTURES.lock();
    // Nobody can end a capture whose stream is gone.
    captures
        .extract_if(.., |capture| capture.members[0].lane.closed.load(Ordering::Acquire))
        .for_each(Capture::discard);
    let outcome = access(&mut captures);
    ANY.store(!captures.is_empty(), Ordering::Release);
    outcome
}

fn any(test: impl Fn(&Capture) -> bool) -> bool {
    ANY.load(Ordering::Acquire) && with_captures(|captures| captures.iter().any(test))
}

impl Capture {
    fn position(&self, stream: &Stream) -> Option<usize> {
        self.members.iter().position(|member| member.lane.id == stream.lane.id)
    }

    /// Whether work in the stream would come after this capture's, without the program saying so.
    fn holds_up(&self, stream: &Stream) -> bool {
        let blocks =
            |member: &Member| member.lane.role == Role::Blocking && member.context == stream.context.id;
        stream.lane.role == Role::Legacy && self.members.iter().any(blocks)
    }

    fn invalidate(&mut self, code: CUresult, cause: &str) -> Error {
        self.invalidated = true;
        Error::new(code).because(cause)
    }

    fn check_valid(&self) -> Result {
        if self.invalidated { Err(CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED.into()) } else { Ok(()) }
    }

    fn check_joined(&self) -> Result {
        let ends = self.members[1..].iter().flat_map(|member| &member.dependencies);
        let mut ends = ends.peekable();
        if ends.peek().is_none() {
            return Ok(());
        }
        let joined =
            self.graph.lock().upstream(&[&self.members[0].dependencies[..], &self.abandoned].concat());
        if ends.all(|end| joined.contains(&end.node)) {
            return Ok(());
        }
        Err(Error::new(CUresult::CUDA_ERROR_STREAM_CAPTURE_UNJOINED).because(
            "work was captured in a stream that the first one does not wait for; join it with an event",
        ))
    }

    fn discard(self) {
        if !self.borrowed {
            self.graph.discard();
        }
    }
}

impl Member {
    fn new(stream: &Stream, dependencies: Dependencies) -> Self {
        Self {
            lane: stream.lane.clone(),
            context: stream.context.id,
            dependencies,
            shown: Default::default(),
        }
    }

    fn also_follow(&mut self, dependencies: &[Dependency]) {
        for new in dependencies {
            if self.dependencies.iter().all(|own| own.node != new.node) {
                self.dependencies.push(*new);
            }
        }
    }
}

fn find<'a>(captures: &'a mut [Capture], stream: &Stream) -> Option<(&'a mut Capture, usize)> {
    captures.iter_mut().find_map(|capture| capture.position(stream).map(|index| (capture, index)))
}

fn not_capturing() -> Error {
    Error::new(CUresult::CUDA_ERROR_ILLEGAL_STATE).because("the stream is not being captured")
}

impl Stream {
    pub fn begin_capture(&self, mode: Mode, into: Option<Arc<Graph>>, dependencies: &[Dependency]) -> Result {
        if self.lane.role == Role::Legacy {
            return Err(Error::new(CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
                .because("the legacy stream cannot be captured; create a stream"));
        }
        into.iter().try_for_each(|graph| graph.lock().check_dependencies(dependencies, true))?;
        with_captures(|captures| {
            if find(captures, self).is_some() {
                return Err(Error::new(CUresult::CUDA_ERROR_ILLEGAL_STATE)
                    .because("the stream is being captured already"));
            }
            captures.push(Capture {
                id: crate::runtime::unique_id(),
                borrowed: into.is_some(),
                graph: into.map_or_else(Graph::create, Ok)?,
                mode,
                thread: thread::current().id(),
                invalidated: false,
                members: vec![Member::new(self, dependencies.into())],
                abandoned: Vec::new(),
            });
            Ok(())
        })
    }

    /// Returns the graph.
    pub fn end_capture(&self) -> Result<Handle> {
        let capture = with_captures(|captures| {
            let index = captures
                .iter()
                .position(|capture| capture.position(self).is_some())
                .ok_or_else(not_capturing)?;
            let capture = &mut captures[index];
            if capture.position(self) != Some(0) {
                let cause = "a capture must end in the stream that began it";
                return Err(capture.invalidate(CUresult::CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, cause));
            }
            if capture.mode != Mode::Relaxed && capture.thread != thread::current().id() {
                let cause = "a capture must end on the thread that began it, unless its mode is relaxed";
                return Err(capture.invalidate(CUresult::CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, cause));
            }
            Ok(captures.swap_remove(index))
        })?;
        let graph = capture.graph.handle;
        capture.check_valid().and_then(|()| capture.check_joined()).inspect_err(|_| capture.discard())?;
        Ok(graph)
    }

    #[inline]
    pub fn is_capturing(&self) -> bool {
        any(|capture| capture.position(self).is_some())
    }

    fn with_capture<T>(&self, access: impl FnOnce(&mut Capture, usize) -> Result<T>) -> Result<T> {
        with_captures(|captures| {
            let (capture, index) = find(captures, self).ok_or_else(not_capturing)?;
            capture.check_valid()?;
            access(capture, index)
        })
    }

    pub fn capture(&self, operation: Operation) -> Result {
        self.capture_with(|graph, dependencies| Ok((graph.add(dependencies, operation.into())?, ())))
    }

    /// A kernel node takes the priority of its stream.
    pub fn capture_kernel(&self, mut kernel: Kernel) -> Result {
        if self.lane.priority == Priority::High {
            kernel
                .hints
                .insert(CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PRIORITY.0, (-1i32).to_ne_bytes().into());
        }
        self.capture(Operation::Kernel(Arc::new(kernel)))
    }

    /// Has `add` make the stream's next node.
    pub fn capture_with<T>(
        &self,
        add: impl FnOnce(&Arc<Graph>, &[Dependency]) -> Result<(Handle, T)>,
    ) -> Result<T> {
        self.with_capture(|capture, index| {
            let dependencies = &mut capture.members[index].dependencies;
            let (node, result) =
                add(&capture.graph, dependencies).inspect_err(|_| capture.invalidated = true)?;
            *dependencies = [node.into()].into_iter().collect();
            Ok(result)
        })
    }

    pub fn update_dependencies(&self, dependencies: &[Dependency], replace: bool) -> Result {
        self.with_capture(|capture, index| {
            capture.graph.lock().check_dependencies(dependencies, true)?;
            let member = &mut capture.members[index];
            if replace {
                capture.abandoned.extend(member.dependencies.drain(..));
            }
            member.also_follow(dependencies);
            Ok(())
        })
    }

    /// The arrays that `show` sees stay until the stream's dependencies have changed and are shown again.
    pub fn capture_status(&self, show: impl FnOnce(Status) -> Result) -> Result {
        if !ANY.load(Ordering::Acquire) {
            return show(Status::None);
        }
        with_captures(|captures| {
            if captures.iter().any(|capture| capture.holds_up(self)) {
                return Err(CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT.into());
            }
            let Some((capture, index)) = find(captures, self) else { return show(Status::None) };
            if capture.invalidated {
                return show(Status::Invalidated);
            }
            let Member { dependencies, shown, .. } = &mut capture.members[index];
            let current = dependencies.iter().map(|dependency| (dependency.node, dependency.data)).unzip();
            if *shown != current {
                *shown = current;
            }
            show(Status::Active {
                id: capture.id,
                graph: capture.graph.handle,
                nodes: &shown.0,
                data: &shown.1,
            })
        })
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        self.with_capture(|capture, index| {
            Ok(Snapshot { capture: capture.id, dependencies: capture.members[index].dependencies.clone() })
        })
    }
}

impl Snapshot {
    /// Makes the stream's next node follow these, which draws it into their capture.
    pub fn make_wait(&self, stream: &Stream) -> Result {
        with_captures(|captures| {
            let other = captures
                .iter()
                .position(|capture| capture.id != self.capture && capture.position(stream).is_some());
            let Some(index) = captures.iter().position(|capture| capture.id == self.capture) else {
                return Err(Error::INVALID_VALUE
                    .because("the event was last recorded in a capture that has ended; record it again"));
            };
            if let Some(other) = other {
                captures[other].invalidated = true;
                let cause = "the stream and the event are in different captures, which cannot be merged";
                return Err(captures[index].invalidate(CUresult::CUDA_ERROR_STREAM_CAPTURE_MERGE, cause));
            }
            let capture = &mut captures[index];
            capture.check_valid()?;
            match capture.position(stream) {
                Some(member) => capture.members[member].also_follow(&self.dependencies),
                None if stream.lane.role == Role::Legacy => {
                    let cause = "the legacy stream cannot join a capture; create a stream";
                    return Err(capture.invalidate(CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, cause));
                }
                None => capture.members.push(Member::new(stream, self.dependencies.clone())),
            }
            Ok(())
        })
    }
}

/// Ends the captures that began in a context that is going away.
pub fn abandon_all(context: &Context) {
    with_captures(|captures| {
        captures.extract_if(.., |capture| capture.members[0].context == context.id).for_each(Capture::discard)
    });
}
