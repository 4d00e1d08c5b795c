//! CUDA's execution model: warps, barriers, and threads that wait for each other.

mod asynchronous;
mod barriers;
mod dead_recursion;
mod divergence;
mod index_sums;
mod local_fills;
mod narrow;
mod networks;
mod rolled;
mod shapes;
mod shifted_index;
mod switches;
mod unrolled;
mod waiting;
mod warps;
mod wrapping;

use std::sync::Arc;

use super::{Case, HEADER};
use crate::cuda::{Buffer, Module};
use crate::random::Kernel;

/// For the instructions that went with sm_70.
const OLD_HEADER: &str = ".version 6.0\n.target sm_60\n.address_size 64\n";
const BLOCKS: u32 = 2;

pub fn cases() -> Vec<Case> {
    [
        asynchronous::cases(),
        barriers::cases(),
        dead_recursion::cases(),
        divergence::cases(),
        index_sums::cases(),
        local_fills::cases(),
        narrow::cases(),
        networks::cases(),
        rolled::cases(),
        shapes::cases(),
        shifted_index::cases(),
        switches::cases(),
        unrolled::cases(),
        waiting::cases(),
        warps::cases(),
        wrapping::cases(),
        vec![random_sample()],
    ]
    .concat()
}

/// A few of the kernels of the `random` suite, for the checks that only conformance cases get.
fn random_sample() -> Case {
    let kernels = || (0..12).map(Kernel::new);
    let check = move |module| kernels().for_each(|kernel| assert_eq!(kernel.check(module), Ok(())));
    Case::generated("execution::random", move || kernels().map(|kernel| kernel.ptx()).collect(), check)
}

/// Where a thread stands. A probe's registers of the same names hold these.
#[derive(Clone, Copy, Debug)]
struct Thread {
    t: u32,
    threads: u32,
    lane: u32,
    warp: u32,
    shape: [u32; 3],
}

impl Thread {
    /// The indices of the threads in its warp.
    fn warp_threads(self) -> impl Iterator<Item = u32> + Clone {
        32 * self.warp..self.threads.min(32 * self.warp + 32)
    }

    /// The mask of those that are chosen.
    fn ballot(self, chosen: impl Fn(u32) -> bool) -> u32 {
        self.warp_threads().filter(|&t| chosen(t)).map(|t| 1 << (t % 32)).sum()
    }
}

/// A kernel, and the values that each thread must `keep`.
///
/// Besides the registers of [`Thread`], it has `a` to `e`, which start as zero, and the predicates `p` and `q`.
/// `cell` is the thread's word in the shared array `cells`, and `common` leads to zeroed global memory.
#[derive(Clone)]
struct Probe {
    name: &'static str,
    body: String,
    shapes: Vec<[u32; 3]>,
    expected: Arc<dyn Fn(Thread) -> Vec<u32> + Send + Sync>,
}

impl Probe {
    fn new<V: Into<Vec<u32>>>(
        name: &'static str,
        threads: u32,
        body: impl Into<String>,
        expected: impl Fn(Thread) -> V + Send + Sync + 'static,
    ) -> Self {
        let expected = Arc::new(move |thread| expected(thread).into());
        Self { name, body: body.into(), shapes: vec![[threads, 1, 1]], expected }
    }

    fn also(mut self, shapes: &[[u32; 3]]) -> Self {
        self.shapes.extend(shapes);
        self
    }

    fn check(&self, module: Module) {
        for &shape in &self.shapes {
            let threads = shape.iter().product();
            let thread = |t| Thread { t, threads, lane: t % 32, warp: t / 32, shape };
            let expected: Vec<_> = (0..threads).map(|t| (self.expected)(thread(t))).collect();
            // One more shows a thread that keeps too much.
            let room = expected.iter().map(Vec::len).max().unwrap_or(0) + 1;
            let kept = Buffer::from_slice(&vec![UNWRITTEN; (BLOCKS * threads) as usize * room]);
            let common = Buffer::<u32>::zeroed(4096);
            println!("{} in blocks of {shape:?}", self.name);
            module.kernel(self.name).run(BLOCKS, shape, &[&kept, &common, &(4 * room as u32)]);
            for (index, got) in kept.to_vec().chunks(room).enumerate() {
                let mut wanted = expected[index % expected.len()].clone();
                wanted.resize(room, UNWRITTEN);
                assert!(got == wanted, "thread {index} of the grid kept {got:x?}, not {wanted:x?}");
            }
        }
    }
}

const UNWRITTEN: u32 = 0xdead_dead;

fn kernel(name: &str, body: &str) -> String {
    let statements = body.split("keep ").enumerate().map(|(index, piece)| match piece.split_once(';') {
        Some((value, rest)) if index > 0 => {
            format!("st.global.u32 [out], {value}; add.u64 out, out, 4;{rest}")
        }
        _ => piece.to_owned(),
    });
    format!(
        ".entry {name}(.param .u64 out_, .param .u64 common_, .param .u32 room_) {{
.reg .b32 t, threads, lane, warp, cell, a, b, c, d, e; .reg .b64 out, common, address; .reg .pred p, q;
.shared .align 4 .b32 cells[1024];
mov.u32 t, %tid.z; mov.u32 a, %ntid.y; mov.u32 b, %tid.y; mad.lo.u32 t, t, a, b;
mov.u32 threads, %ntid.x; mov.u32 b, %tid.x; mad.lo.u32 t, t, threads, b;
mov.u32 b, %ntid.z; mul.lo.u32 a, a, b; mul.lo.u32 threads, threads, a;
and.b32 lane, t, 31; shr.u32 warp, t, 5; mov.u32 cell, cells; mad.lo.u32 cell, t, 4, cell;
mov.u32 a, %ctaid.x; mad.lo.u32 a, a, threads, t; ld.param.u32 b, [room_];
ld.param.u64 out, [out_]; mad.wide.u32 out, a, b, out; ld.param.u64 common, [common_];
mov.u32 a, 0; mov.u32 b, 0; mov.u32 c, 0; mov.u32 d, 0; mov.u32 e, 0;
{}
ret;
}}\n",
        statements.collect::<String>()
    )
}

/// `prelude` is the header and any declarations.
fn case_with(prelude: &str, name: &str, probes: Vec<Probe>) -> Case {
    let kernels: String = probes.iter().map(|probe| kernel(probe.name, &probe.body)).collect();
    Case::kernels(&format!("execution::{name}"), format!("{prelude}{kernels}"), move |module| {
        probes.iter().for_each(|probe| probe.check(module));
    })
}

fn case(name: &str, probes: Vec<Probe>) -> Case {
    case_with(HEADER, name, probes)
}
