//! Runs a random kernel by the PTX manual's rules: each thread on its own, until it has to wait.
//!
//! It panics where the manual would leave the result undefined, which is a fault of the generator.

use std::collections::HashMap;

use super::*;

/// The output of one block: a word from each thread, and the total.
pub(super) fn block(kernel: &Kernel, index: u32) -> Vec<u32> {
    let new_thread = |thread| Thread {
        place: Place { thread, block: index, shape: kernel.block },
        frames: vec![Frame::new(kernel, 0)],
        output: None,
    };
    let threads = (0..kernel.threads()).map(new_thread).collect();
    let mut block = Block { kernel, threads, memory: HashMap::new(), total: 0 };
    loop {
        (0..block.threads.len()).for_each(|thread| block.run_until_waiting(thread));
        if let Some(outputs) = block.threads.iter().map(|thread| thread.output).collect::<Option<Vec<_>>>() {
            return [outputs, vec![block.total]].concat();
        }
        let served = block.threads.chunks_mut(32).filter_map(serve_warp).count();
        if served == 0 {
            pass_barrier(&mut block.threads);
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub thread: u32,
    pub block: u32,
    pub shape: [u32; 3],
}

impl Place {
    pub(super) fn read(self, operand: Operand, registers: &[u32]) -> u32 {
        match operand {
            Operand::Register(register) => registers[register],
            Operand::Constant(value) => value,
            Operand::Thread => self.thread,
            Operand::ThreadAxis(axis) => {
                self.thread / self.shape[..axis].iter().product::<u32>() % self.shape[axis]
            }
            Operand::Block => self.block,
        }
    }
}

impl Operation {
    pub(super) fn apply(self, a: u32, b: u32) -> u32 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Mul => a.wrapping_mul(b),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a.unbounded_shl(b),
            Self::Shr => a.unbounded_shr(b),
            Self::Less => (a < b).into(),
            Self::Equal => (a == b).into(),
        }
    }
}

struct Block<'k> {
    kernel: &'k Kernel,
    threads: Vec<Thread<'k>>,
    memory: HashMap<(Memory, u32), u32>,
    total: u32,
}

struct Thread<'k> {
    place: Place,
    frames: Vec<Frame<'k>>,
    /// Set when it exits.
    output: Option<u32>,
}

struct Frame<'k> {
    steps: &'k [Step],
    next: usize,
    registers: Vec<u32>,
}

impl<'k> Frame<'k> {
    fn new(kernel: &'k Kernel, function: usize) -> Self {
        let Function { steps, registers } = &kernel.functions[function];
        Self { steps, next: 0, registers: vec![0; *registers] }
    }
}

impl<'k> Thread<'k> {
    fn frame(&mut self) -> &mut Frame<'k> {
        self.frames.last_mut().expect("the entry point's frame")
    }

    fn step(&self) -> Option<&'k Step> {
        self.frames.last().filter(|_| self.output.is_none()).map(|frame| &frame.steps[frame.next])
    }

    fn read(&self, operand: Operand) -> u32 {
        self.place.read(operand, &self.frames[self.frames.len() - 1].registers)
    }

    fn finish_step(&mut self, result: Option<(Register, u32)>) {
        let frame = self.frame();
        frame.next += 1;
        if let Some((register, value)) = result {
            frame.registers[register] = value;
        }
    }

    fn request(&self) -> Option<Request> {
        let &Step::Warp { collective, mask, result, operands } = self.step()? else { return None };
        Some(Request {
            collective,
            mask: self.read(mask),
            result,
            operands: operands.map(|operand| self.read(operand)),
        })
    }
}

impl Block<'_> {
    fn run_until_waiting(&mut self, index: usize) {
        let thread = &mut self.threads[index];
        while let Some(step) = thread.step() {
            let mut result = None;
            match *step {
                Step::Barrier(_) | Step::Warp { .. } => return,
                Step::Compute(register, operation, a, b) => {
                    result = Some((register, operation.apply(thread.read(a), thread.read(b))));
                }
                Step::Select(register, [condition, a, b]) => {
                    result = Some((register, thread.read(if thread.read(condition) != 0 { a } else { b })));
                }
                Step::JumpIf(condition, label) if thread.read(condition) != 0 => {
                    let is_target = |step: &Step| matches!(*step, Step::Label(found) if found == label);
                    thread.frame().next = thread.frame().steps.iter().position(is_target).expect("the label");
                }
                Step::Label(_) | Step::JumpIf(..) => {}
                Step::Load(register, memory, index) => {
                    result = Some((register, self.memory[&(memory, thread.read(index))]));
                }
                Step::Store(memory, index, value) => {
                    _ = self.memory.insert((memory, thread.read(index)), thread.read(value))
                }
                Step::Contribute { value, .. } => self.total = self.total.wrapping_add(thread.read(value)),
                Step::Call(callee) => {
                    let mut frame = Frame::new(self.kernel, callee);
                    frame.registers[..PASSED].copy_from_slice(&thread.frame().registers[..PASSED]);
                    thread.frames.push(frame);
                    continue;
                }
                Step::Return => {
                    let callee = thread.frames.pop().expect("the function's frame");
                    thread.frame().registers[..PASSED].copy_from_slice(&callee.registers[..PASSED]);
                }
                Step::Exit(value) => thread.output = Some(thread.read(value)),
            }
            thread.finish_step(result);
        }
    }
}

/// The warp operation at which a lane waits.
#[derive(Clone, Copy)]
struct Request {
    collective: Collective,
    mask: u32,
    result: Register,
    operands: [u32; 2],
}

/// Does one operation whose members have all arrived or exited, if there is one.
fn serve_warp(warp: &mut [Thread]) -> Option<()> {
    let requests: Vec<_> = warp.iter().map(Thread::request).collect();
    let members: Vec<(usize, Request)> = requests.iter().enumerate().find_map(|(own, request)| {
        let Request { collective, mask, .. } = (*request)?;
        assert!(mask >> own & 1 == 1, "a lane is not in its own mask");
        let lanes = (0..warp.len()).filter(|&lane| mask >> lane & 1 == 1 && warp[lane].output.is_none());
        let matching =
            |lane: usize| requests[lane].filter(|other| (other.collective, other.mask) == (collective, mask));
        lanes.map(|lane| Some((lane, matching(lane)?))).collect()
    })?;

    let values = || members.iter().map(|(_, request)| request.operands[0]);
    let lanes_where = |holds: &dyn Fn(u32) -> bool| {
        members.iter().filter(|(_, request)| holds(request.operands[0])).map(|(lane, _)| 1 << lane).sum()
    };
    let value_of = |source: u32| {
        let member = members.iter().find(|&&(lane, _)| lane as u32 == source % 32);
        member.expect("a shuffle reads a lane that takes part").1.operands[0]
    };
    for &(lane, Request { collective, result, operands: [value, choice], .. }) in &members {
        let computed = match collective {
            Collective::Sync => None,
            Collective::Ballot => Some(lanes_where(&|other| other != 0)),
            Collective::ShuffleIndex => Some(value_of(choice)),
            Collective::ShuffleButterfly => Some(value_of(lane as u32 ^ choice)),
            Collective::Sum => values().reduce(u32::wrapping_add),
            Collective::Maximum => values().max(),
            Collective::Match => Some(lanes_where(&|other| other == value)),
        };
        warp[lane].finish_step(computed.map(|computed| (result, computed)));
    }
    Some(())
}

fn pass_barrier(threads: &mut [Thread]) {
    let reduction = |thread: &Thread| match thread.step()? {
        Step::Barrier(reduction) => *reduction,
        step => panic!("deadlock at {step:?}"),
    };
    let count = threads
        .iter()
        .filter(|thread| reduction(thread).is_some_and(|(_, vote)| thread.read(vote) != 0))
        .count();
    for thread in threads.iter_mut().filter(|thread| thread.output.is_none()) {
        thread.finish_step(reduction(thread).map(|(register, _)| (register, count as u32)));
    }
}
