//! Makes a kernel from a seed.
//!
//! Each place in it has a [`Company`]: the threads that are sure to come there too, unless they exit. Warp
//! operations and barriers involve only those, which rules out deadlock.

use fastrand::Rng;

use super::conditions::Agreement;
use super::*;

const SHAPES: [[u32; 3]; 12] = [
    [32, 1, 1],
    [64, 1, 1],
    [96, 1, 1],
    [128, 1, 1],
    [7, 1, 1],
    [100, 1, 1],
    [32, 3, 1],
    [64, 2, 1],
    [16, 6, 1],
    [33, 3, 1],
    [8, 4, 3],
    [5, 3, 5],
];
/// From this seed on, kernels are larger, and take about four times as long.
const FIRST_LARGE_SEED: u64 = 1_000_000;
pub(super) const ALWAYS: Operand = Operand::Constant(1);

#[derive(Clone, Copy)]
pub(super) struct Company {
    pub has_block: bool,
    /// The lanes of the warp, if they are known.
    pub mask: Option<Operand>,
    /// The innermost loop's counter, which is the same for all of the company.
    pub iteration: Option<Operand>,
}

/// What a kernel may contain. With everything in every kernel, all would take the compiler's slowest form.
pub(super) struct Features {
    warps: bool,
    /// One warp operation or barrier in both arms of a branch.
    twins: bool,
    barriers: bool,
    /// Barriers outside the company of the block, which cannot deadlock if there are no warp operations.
    stray_barriers: bool,
    pub counting_barriers: bool,
    pub exits: bool,
    irreducible: bool,
    locks: bool,
    recursion: bool,
    /// The data starts alike in all threads, and comes to differ by the way that each takes.
    even_start: bool,
}

pub(super) struct Generator {
    pub random: Rng,
    pub kernel: Kernel,
    pub features: Features,
    /// The function that is being written.
    current: usize,
    labels: Label,
    statements_left: u32,
}

pub(super) fn kernel(seed: u64) -> Kernel {
    let mut random = Rng::with_seed(seed);
    let mut one_in = |count: u8| random.u8(0..count) == 0;
    let warps = !one_in(3);
    let barriers = !warps || one_in(2);
    let features = Features {
        warps,
        twins: one_in(3),
        barriers,
        stray_barriers: barriers && !warps && one_in(2),
        counting_barriers: one_in(4),
        exits: one_in(2),
        irreducible: one_in(6),
        locks: one_in(8),
        recursion: one_in(8),
        even_start: one_in(3),
    };
    let mail_is_global = one_in(4);
    let block = SHAPES[random.usize(..SHAPES.len())];
    let kernel = Kernel { seed, block, functions: vec![new_function()], mail_is_global };
    let statements_left = if seed < FIRST_LARGE_SEED { 5 } else { 14 };
    let mut generator = Generator { random, kernel, features, current: 0, labels: 0, statements_left };
    generator.entry_point();
    generator.kernel
}

fn new_function() -> Function {
    Function { steps: Vec::new(), registers: PASSED }
}

impl Generator {
    pub(super) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    pub(super) fn push(&mut self, step: Step) {
        self.kernel.functions[self.current].steps.push(step);
    }

    fn register(&mut self) -> Register {
        let registers = &mut self.kernel.functions[self.current].registers;
        *registers += 1;
        *registers - 1
    }

    fn label(&mut self) -> Label {
        self.labels += 1;
        self.labels
    }

    /// Pushes a step that writes a new register.
    pub(super) fn define(&mut self, step: impl FnOnce(Register) -> Step) -> Operand {
        let result = self.register();
        self.push(step(result));
        Operand::Register(result)
    }

    pub(super) fn compute(&mut self, operation: Operation, a: Operand, b: Operand) -> Operand {
        self.define(|result| Step::Compute(result, operation, a, b))
    }

    pub(super) fn warp(&mut self, collective: Collective, mask: Operand, operands: [Operand; 2]) -> Operand {
        self.define(|result| Step::Warp { collective, mask, result, operands })
    }

    fn assign(&mut self, register: Register, value: Operand) {
        self.push(Step::Compute(register, Operation::Add, value, Operand::Constant(0)));
    }

    pub(super) fn increase(&mut self, register: Register, amount: i32) {
        let amount = Operand::Constant(amount.cast_unsigned());
        self.push(Step::Compute(register, Operation::Add, Operand::Register(register), amount));
    }

    pub(super) fn data(&mut self) -> Operand {
        Operand::Register(self.random.usize(..DATA))
    }

    /// Changes the data in a way that loses no bit of it, or of the value.
    pub(super) fn absorb(&mut self, value: Operand) {
        let (register, factor) = (self.random.usize(..DATA), Operand::Constant(self.random.u32(..) & !1));
        // The factor stays odd if the value is the register itself.
        let factor = if value == Operand::Register(register) {
            factor
        } else {
            self.compute(Operation::Or, factor, ALWAYS)
        };
        let scaled = self.compute(Operation::Mul, Operand::Register(register), factor);
        self.push(Step::Compute(register, Operation::Add, scaled, value));
    }

    fn entry_point(&mut self) {
        let own = if self.features.even_start { Operand::Block } else { Operand::Thread };
        for (register, start) in [own, Operand::Block, own].into_iter().enumerate() {
            let factor = Operand::Constant(self.random.u32(..));
            self.push(Step::Compute(register, Operation::Mul, start, factor));
        }
        if self.features.barriers {
            for half in [0, self.kernel.threads()] {
                let index = self.compute(Operation::Add, Operand::Thread, Operand::Constant(half));
                self.push(Step::Store(Memory::Mail, index, index));
            }
            self.push(Step::Barrier(None));
        }
        let mask = self.features.warps.then_some(Operand::Constant(u32::MAX));
        let company = Company { has_block: true, mask, iteration: None };
        if self.features.exits && self.random.bool() {
            self.statements_left -= 1;
            self.early_exit(company);
        }
        while self.statements_left > 0 {
            self.statement(company);
        }
        self.exit();
    }

    fn exit(&mut self) {
        let output = (1..DATA).fold(Operand::Register(0), |so_far, register| {
            let scaled = self.compute(Operation::Mul, so_far, Operand::Constant(0x9e37_79b1));
            self.compute(Operation::Add, scaled, Operand::Register(register))
        });
        self.push(Step::Exit(output));
    }

    /// A few statements, which leave a trace of having run.
    fn body(&mut self, company: Company) {
        let trace = Operand::Constant(self.random.u32(..));
        self.absorb(trace);
        for _ in 0..self.random.u32(1..4) {
            if self.statements_left > 0 {
                self.statement(company);
            }
        }
    }

    fn statement(&mut self, company: Company) {
        self.statements_left -= 1;
        let Features { twins, barriers, stray_barriers, exits, locks, .. } = self.features;
        let can_meet = barriers && (company.has_block || stray_barriers);
        loop {
            return match (self.random.u8(0..34), company.mask) {
                (0..4, _) => self.branch(company),
                (4..7, _) => self.repeat(company),
                (7, _) => self.tangle(company),
                (32..34, _) => self.switch_in_loops(company),
                (8, _) => self.call(company),
                (9..12, _) if exits => self.early_exit(company),
                (12..16, _) if can_meet => self.barrier(),
                (16, _) if barriers => self.use_mail(),
                (17..24, Some(mask)) => {
                    let collective = self.any_collective();
                    self.collective(collective, mask)
                }
                (24, Some(mask)) => {
                    let mask = Some(self.own_tile(mask));
                    self.body(Company { has_block: false, mask, ..company })
                }
                (25..28, Some(mask)) if twins => {
                    let collective = self.any_collective();
                    self.twins(company, |this| this.collective(collective, mask))
                }
                (28, _) if twins && can_meet => self.twins(company, Self::barrier),
                (29..31, _) if locks => self.contribute(),
                (31, _) => self.contribute(),
                _ => continue,
            };
        }
    }

    fn contribute(&mut self) {
        let value = self.data();
        self.push(Step::Contribute { value, locked: self.features.locks });
    }

    fn either(&mut self, condition: Operand, mut arm: impl FnMut(&mut Self, usize)) {
        let (taken, join) = (self.label(), self.label());
        self.push(Step::JumpIf(condition, taken));
        arm(self, 1);
        self.push(Step::JumpIf(ALWAYS, join));
        self.push(Step::Label(taken));
        arm(self, 0);
        self.push(Step::Label(join));
    }

    fn any_agreement(&mut self) -> Agreement {
        self.pick(&[Agreement::Block, Agreement::Members, Agreement::Tile, Agreement::None, Agreement::None])
    }

    fn branch(&mut self, company: Company) {
        let least = self.any_agreement();
        let (condition, agreement) = self.condition(company, least);
        let (sides, has_both) = (self.split(company, condition, agreement), self.random.bool());
        self.either(condition, |this, side| {
            if side == 0 || has_both {
                this.body(sides[side]);
            }
        });
    }

    /// All threads do the operation equally often, but at different places.
    fn twins(&mut self, company: Company, operation: impl Fn(&mut Self)) {
        let (condition, _) = self.condition(company, Agreement::None);
        if self.random.u8(0..3) != 0 {
            return self.either(condition, |this, _| operation(this));
        }
        for (turn, between) in [self.random.u8(0..3), 0].into_iter().enumerate() {
            self.either(condition, |this, side| {
                if side == turn {
                    operation(this);
                }
            });
            (0..between).for_each(|_| operation(self));
        }
    }

    fn early_exit(&mut self, company: Company) {
        let (first, _) = self.condition(company, Agreement::None);
        let data = self.data();
        let second = self.random_bit(data);
        let condition =
            if self.random.u8(0..3) == 0 { first } else { self.compute(Operation::And, first, second) };
        self.either(condition, |this, side| {
            if side == 0 {
                this.exit();
            }
        });
    }

    /// The company for code whose branches have this agreement.
    fn staying_together(&mut self, company: Company) -> (Company, Agreement) {
        let agreement = self.any_agreement();
        let mask = match agreement {
            Agreement::Block | Agreement::Members => company.mask,
            Agreement::Tile => company.mask.map(|mask| self.own_tile(mask)),
            Agreement::None => None,
        };
        let counter = self.register();
        self.assign(counter, Operand::Constant(0));
        let has_block = company.has_block && agreement == Agreement::Block;
        (Company { has_block, mask, iteration: Some(Operand::Register(counter)) }, agreement)
    }

    /// Jumps if the counter has passed a limit.
    fn count(&mut self, company: Company, limit: u32, end: Label) {
        let Some(counter @ Operand::Register(register)) = company.iteration else { return };
        self.increase(register, 1);
        let is_over = self.compute(Operation::Less, Operand::Constant(limit), counter);
        self.push(Step::JumpIf(is_over, end));
    }

    /// A loop with `break` and `continue`. Lanes may also leave it one by one, and shrink the mask.
    fn repeat(&mut self, outer: Company) {
        let (mut company, agreement) = self.staying_together(outer);
        let shrinking =
            outer.mask.filter(|_| agreement == Agreement::None && self.random.bool()).map(|mask| {
                let register = self.register();
                self.assign(register, mask);
                company.mask = Some(Operand::Register(register));
                register
            });
        let (header, end, limit) = (self.label(), self.label(), self.random.u32(2..5));
        self.push(Step::Label(header));
        self.count(company, limit, end);
        self.body(company);
        let (leaves, _) = self.condition(company, agreement);
        if let Some(register) = shrinking {
            let stays = self.compute(Operation::Xor, leaves, ALWAYS);
            let remaining = self.warp(Collective::Ballot, Operand::Register(register), [stays, stays]);
            self.assign(register, remaining);
        }
        let target = if shrinking.is_some() { end } else { self.pick(&[header, end]) };
        self.push(Step::JumpIf(leaves, target));
        if self.random.bool() {
            self.body(company);
        }
        self.push(Step::JumpIf(ALWAYS, header));
        self.push(Step::Label(end));
    }

    /// Blocks that jump to each other at random.
    fn tangle(&mut self, outer: Company) {
        let (company, agreement) = self.staying_together(outer);
        let labels = [(); 4].map(|()| self.label());
        let end = labels[labels.len() - 1];
        for (position, label) in labels.into_iter().enumerate().take(labels.len() - 1) {
            let target = self.pick(&labels[if self.features.irreducible { 0 } else { position + 1 }..]);
            let (condition, _) = self.condition(company, agreement);
            self.push(Step::JumpIf(condition, target));
            self.push(Step::Label(label));
            self.count(company, 5, end);
            self.body(company);
        }
        self.push(Step::Label(end));
    }

    /// A switch whose cases go on with either of two loops, or leave them.
    fn switch_in_loops(&mut self, outer: Company) {
        let (company, agreement) = self.staying_together(outer);
        let labels @ [outer_header, inner_header, first, second, end] = [(); 5].map(|()| self.label());
        for header in [outer_header, inner_header] {
            self.push(Step::Label(header));
            self.count(company, 6, end);
            self.body(company);
        }
        let source =
            if agreement == Agreement::None { self.data() } else { self.condition(company, agreement).0 };
        let factor = Operand::Constant(self.random.u32(..) | 1);
        let varied = self.compute(Operation::Add, source, company.iteration.expect("a loop counts"));
        let hash = self.compute(Operation::Mul, varied, factor);
        let selector = self.compute(Operation::Shr, hash, Operand::Constant(30));
        for case in 0..3 {
            let (is_case, target) =
                (self.compute(Operation::Equal, selector, Operand::Constant(case)), self.pick(&labels));
            self.push(Step::JumpIf(is_case, target));
        }
        for arm in [first, second] {
            self.push(Step::Label(arm));
            self.body(company);
            let target = self.pick(&[outer_header, inner_header, end]);
            self.push(Step::JumpIf(ALWAYS, target));
        }
        self.push(Step::Label(end));
    }

    fn call(&mut self, company: Company) {
        let saved = self.compute(Operation::Add, Operand::Register(MASK), Operand::Constant(0));
        let (caller, callee) = (self.current, self.kernel.functions.len());
        self.kernel.functions.push(new_function());
        company.mask.into_iter().for_each(|mask| self.assign(MASK, mask));
        (0..self.random.u8(1..3)).for_each(|_| self.push(Step::Call(callee)));
        self.assign(MASK, saved);

        self.current = callee;
        let mask =
            company.mask.map(|_| self.compute(Operation::Add, Operand::Register(MASK), Operand::Constant(0)));
        let company = Company { mask, iteration: None, ..company };
        if self.features.recursion {
            let is_shallow = self.compute(Operation::Less, Operand::Register(DEPTH), Operand::Constant(2));
            let is_alone = !company.has_block && mask.is_none();
            let (wanted, _) =
                self.condition(company, if is_alone { Agreement::None } else { Agreement::Block });
            let recurses = self.compute(Operation::And, is_shallow, wanted);
            self.either(recurses, |this, side| {
                if side == 0 {
                    this.increase(DEPTH, 1);
                    (0..this.random.u8(1..3)).for_each(|_| this.push(Step::Call(callee)));
                    this.increase(DEPTH, -1);
                }
            });
        }
        self.body(company);
        self.push(Step::Return);
        self.current = caller;
    }
}
