//! What a kernel can reach, and what follows from it without compiling: its memory and its fingerprint.

use std::collections::{BTreeSet, HashSet};

use super::summary::{Allocation, Summary};
use super::{Function, FunctionId, Program, Storage, Symbol, Variable, VariableId};
use crate::syntax::ast::StateSpace;
use crate::{Error, Source};

/// The routine of ours that reads the grid's workspace.
const GRID_HANDLE: &str = "cudaCGGetIntrinsicHandle";

/// The memory that a kernel and the functions that it can call declare or name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    /// Static shared memory, for each block.
    pub shared_bytes: u64,
    /// Local memory, for each thread, with every function counted once.
    pub local_bytes: u64,
    /// Constant memory.
    pub constant_bytes: u64,
    /// Whether it asks for the [workspace](crate::abi::Service::GridWorkspace) with which a grid synchronises.
    pub grid_workspace: bool,
}

impl Resources {
    fn add(&mut self, Allocation { space, size, align }: Allocation) {
        let total = match space {
            StateSpace::Shared => &mut self.shared_bytes,
            StateSpace::Local => &mut self.local_bytes,
            StateSpace::Const => &mut self.constant_bytes,
            _ => return,
        };
        *total = total.checked_next_multiple_of(align.into()).unwrap_or(u64::MAX).saturating_add(size);
    }
}

impl Program {
    /// The device functions that an indirect call can reach, in ascending order: those that an initialiser
    /// or a body names other than to call them. The first use parses every body.
    pub fn address_taken(&self) -> &[FunctionId] {
        self.address_taken.get_or_init(|| self.taken(|function| !function.is_kernel))
    }

    /// The kernels that another can launch, in ascending order. The first use parses every body.
    pub fn launchable(&self) -> &[FunctionId] {
        self.launchable.get_or_init(|| self.taken(|function| function.is_kernel && function.is_defined()))
    }

    /// [`launchable`](Self::launchable), if that needs no parsing.
    pub fn known_launchable(&self) -> Option<&[FunctionId]> {
        self.launchable.get().map(Vec::as_slice)
    }

    fn taken(&self, is_wanted: impl Fn(&Function) -> bool) -> Vec<FunctionId> {
        // A body that does not parse never runs, so it takes no address.
        let summaries = self.functions().filter_map(|id| self.summary(id).ok());
        let stored = self.functions_in_data.iter().map(|(_, id)| id);
        let taken = summaries.flat_map(|summary| &summary.taken).chain(stored);
        taken.copied().filter(|&id| is_wanted(&self[id])).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The kernel and the functions that it can call, in a fixed order.
    pub(super) fn reachable(&self, kernel: FunctionId) -> Result<Vec<(FunctionId, &Summary)>, Error> {
        let (mut reached, mut seen, mut queue) = (Vec::new(), HashSet::new(), vec![kernel]);
        let mut called_indirectly = false;
        while let Some(id) = queue.pop() {
            if seen.insert(id) {
                let summary = self.summary(id)?;
                queue.extend(&summary.callees);
                if summary.calls_indirectly && !std::mem::replace(&mut called_indirectly, true) {
                    queue.extend(self.address_taken());
                }
                reached.push((id, summary));
            }
        }
        Ok(reached)
    }

    /// The memory that a kernel needs before the compiler adds its own.
    pub fn resources(&self, kernel: FunctionId) -> Result<Resources, Error> {
        let reached = self.reachable(kernel)?;
        let uses = reached.iter().flat_map(|(_, summary)| &summary.uses);
        let variables: BTreeSet<_> = uses.filter_map(|symbol| symbol.variable()).collect();
        let grid_workspace =
            reached.iter().any(|&(id, summary)| summary.reads_grid_workspace || self[id].name == GRID_HANDLE);
        let mut resources = Resources { grid_workspace, ..Resources::default() };
        for &Variable { space, storage, size, align, .. } in variables.into_iter().map(|id| &self[id]) {
            if matches!(storage, Storage::Data | Storage::Shared | Storage::Local) {
                resources.add(Allocation { space, size, align });
            }
        }
        for &allocation in reached.iter().flat_map(|(_, summary)| &summary.allocations) {
            resources.add(allocation);
        }
        Ok(resources)
    }

    /// The texture and surface references that a kernel uses, in ascending order. A launch appends the handle that
    /// each is bound to to its parameter block, from the next multiple of 8 bytes.
    pub fn references(&self, kernel: FunctionId) -> Result<Vec<VariableId>, Error> {
        let uses = self.reachable(kernel)?.into_iter().flat_map(|(_, summary)| &summary.uses);
        let variables = uses.filter_map(|symbol| symbol.variable());
        let references: BTreeSet<_> =
            variables.filter(|&id| self[id].storage == Storage::Reference).collect();
        Ok(references.into_iter().collect())
    }

    /// Whether a kernel can gain from [`Options::textures`](crate::abi::Options::textures).
    pub fn fetches_textures(&self, kernel: FunctionId) -> Result<bool, Error> {
        Ok(self.reachable(kernel)?.iter().any(|(_, summary)| summary.fetches_textures))
    }

    /// A hash of all that compiling a kernel can depend on: the text of the functions that it reaches, and
    /// the handles and places of what they name. Initial values are no part of it, as the host can change them.
    pub fn fingerprint(&self, kernel: FunctionId) -> Result<[u8; 32], Error> {
        let mut hasher = blake3::Hasher::new();
        let mut add = |text: &str| {
            hasher.update(&text.len().to_le_bytes()).update(text.as_bytes());
        };
        let reached = self.reachable(kernel)?;
        let mut described = HashSet::new();
        for &(id, summary) in &reached {
            let Function { name, signature, is_kernel, target, version, source, body, .. } = &self[id];
            let header =
                format!("{id} {name} {is_kernel} {target} {version:?} {signature} {:?}", summary.uses);
            add(&header);
            add(body.map_or("", |body| self.sources[*source].slice(body.span)));
            for id in summary.uses.iter().filter_map(|symbol| Symbol::variable(*symbol)) {
                if described.insert(id) {
                    let Variable { space, ty, storage, offset, size, align, managed, name: _, span: _ } =
                        &self[id];
                    add(&format!("{space} {ty} {storage:?} {offset} {size} {align} {managed}"));
                    if *managed {
                        add(&self.data.managed.start.to_string());
                    }
                }
            }
        }
        if reached.iter().any(|(_, summary)| summary.calls_indirectly) {
            add(&format!("{:?}", self.address_taken()));
        }
        if reached.iter().any(|(_, summary)| summary.tests_spaces) {
            add(&format!("{:?}", self.data.constants()));
        }
        Ok(hasher.finalize().into())
    }

    /// Each source, with a `trap` for every body that the kernel cannot reach: small, and the same to compile.
    pub fn excerpts(&self, kernel: FunctionId) -> Vec<String> {
        let Ok(reached) = self.reachable(kernel) else {
            return self.sources.iter().map(|source| source.text().into()).collect();
        };
        let mut needed: HashSet<_> = reached.iter().map(|&(id, _)| id).collect();
        if reached.iter().any(|(_, summary)| summary.calls_indirectly) {
            // Any body may take the address of a target.
            needed
                .extend(self.functions().filter(|&id| self.summary(id).is_ok_and(|it| !it.taken.is_empty())));
        }
        let excerpt = |(index, source): (usize, &Source)| {
            let unused = self.functions().filter(|id| self[*id].source == index && !needed.contains(id));
            let mut bodies: Vec<_> = unused.filter_map(|id| Some(self[id].body?.span.range())).collect();
            bodies.sort_by_key(|body| body.start);
            let (mut text, mut kept_from) = (String::new(), 0);
            for body in bodies {
                text.extend([&source.text()[kept_from..body.start], "{ trap; }"]);
                kept_from = body.end;
            }
            text + &source.text()[kept_from..]
        };
        self.sources.iter().enumerate().map(excerpt).collect()
    }
}
