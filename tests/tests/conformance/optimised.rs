//! The cases that are written for an optimisation do get it, and their near misses do not.

use ptx::abi::{Options, Processor};
use ptx::{Program, Source};
use zluda_tests::{Case, case, conformance};

pub fn cases() -> Vec<Case> {
    vec![
        case!(shuffles_become_reductions_and_scans),
        case!(threads_take_turns_after_remainders),
        case!(only_true_copies_are_rolled_up),
        case!(loops_that_could_wrap_around_are_rolled_only_within_a_bound),
    ]
}

/// The kernels of a case whose IR a pass changes.
fn changed_by(pass: &str, case: &str, processor: Processor) -> Vec<String> {
    changed_with(pass, case, Options { processor, bounded_indices: true, ..Options::default() })
}

fn changed_with(pass: &str, case: &str, options: Options) -> Vec<String> {
    let case = conformance::cases().into_iter().find(|found| found.name == case).expect("the case");
    let program = Program::link(vec![Source::new("case.ptx", case.ptx())]).expect("valid PTX");
    let options = Options { block: Some([64, 1, 1]), ..options };
    let is_changed = |&kernel: &_| {
        let mut stages = Vec::new();
        ptx::compile_traced(&program, kernel, &options, |stage| stages.push(stage))
            .expect("a kernel that compiles");
        stages.windows(2).any(|pair| pair[1].pass == pass && pair[0].ir != pair[1].ir)
    };
    program.kernels().filter(is_changed).map(|kernel| program[kernel].name.to_string()).collect()
}

fn shuffles_become_reductions_and_scans() {
    assert_eq!(
        changed_by("reductions", "execution::shuffle_networks", Processor::Gpu),
        [
            "butterfly",
            "down_to_the_first_lane",
            "sums",
            "sums_by_the_shuffles_predicate",
            "maxima",
            "finished_in_a_branch",
            "least_float",
            "greatest_float"
        ]
    );
}

fn only_true_copies_are_rolled_up() {
    for processor in [Processor::Cpu, Processor::Gpu] {
        assert_eq!(
            changed_by("roll", "execution::rolled_loops", processor),
            ["remainder_first", "remainder_last", "peeled", "branching", "clamped"]
        );
    }
}

fn loops_that_could_wrap_around_are_rolled_only_within_a_bound() {
    for processor in [Processor::Cpu, Processor::Gpu] {
        for kernel in ["counter", "index"] {
            let case = format!("execution::wrapping_{kernel}");
            assert_eq!(changed_by("roll", &case, processor), [kernel]);
            assert_eq!(changed_with("roll", &case, Options { processor, ..Options::default() }), [""; 0]);
        }
    }
}

fn threads_take_turns_after_remainders() {
    assert_eq!(
        changed_by("remainders", "execution::unrolled_loops", Processor::Cpu),
        [
            "constant_stride",
            "pointer_from_the_remainder",
            "unknown_stride",
            "stride_within_a_warp",
            "in_warps",
            "without_guards"
        ]
    );
}
