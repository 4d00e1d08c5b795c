//! What no run on a CPU can show: that each ordering and scope of PTX becomes the right one of SPIR-V.

use ptx::abi::Options;
use ptx::{Program, Source};
use rspirv::dr::Operand;
use rspirv::spirv::{MemoryAccess, MemorySemantics, Op, Scope};

const SCOPES: [(&str, &str); 3] = [("cta", "Workgroup"), ("gpu", "Device"), ("sys", "CrossDevice")];

/// The atomics, fences and volatile accesses that the statement becomes, in order.
fn synchronisation(statement: &str) -> String {
    let text = format!(
        ".version 8.4 .target sm_86 .address_size 64
        .entry k(.param .u64 p_, .param .u32 a_) {{
            .shared .align 16 .b8 s[16]; .reg .u64 p; .reg .b32 a, b; .reg .b16 h;
            ld.param.u64 p, [p_]; ld.param.u32 a, [a_]; {statement}; st.global.u32 [p+32], a; st.global.u16 [p+36], h;
        }}"
    );
    let program = Program::link(vec![Source::new("test.ptx", text)]).unwrap();
    let compiled = ptx::compile(&program, program.kernel("k").unwrap(), &Options::default()).unwrap();
    let module = rspirv::dr::load_words(compiled.spirv).unwrap();
    let constant = |id| {
        let definition = module.types_global_values.iter().find(|inst| inst.result_id == Some(id)).unwrap();
        definition.operands[0].unwrap_literal_bit32()
    };
    let describe = |operand: &Operand| match *operand {
        Operand::IdScope(id) => Some(format!("{:?}", Scope::from_u32(constant(id)).unwrap())),
        Operand::IdMemorySemantics(id) => {
            Some(ordering(MemorySemantics::from_bits(constant(id)).unwrap()).into())
        }
        Operand::MemoryAccess(access) => access.contains(MemoryAccess::VOLATILE).then(|| "volatile".into()),
        _ => None,
    };
    let described = module.all_inst_iter().filter_map(|inst| {
        let (op, words): (Op, Vec<_>) =
            (inst.class.opcode, inst.operands.iter().filter_map(describe).collect());
        (!words.is_empty()).then(|| format!("{op:?} {}", words.join(" ")))
    });
    described.collect::<Vec<_>>().join("; ")
}

/// PTX orders all of memory, so an ordering must name both kinds.
fn ordering(semantics: MemorySemantics) -> &'static str {
    let storage = MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::CROSS_WORKGROUP_MEMORY;
    match semantics ^ storage {
        _ if semantics.is_empty() => "relaxed",
        MemorySemantics::ACQUIRE => "acquire",
        MemorySemantics::RELEASE => "release",
        MemorySemantics::ACQUIRE_RELEASE => "acq_rel",
        MemorySemantics::SEQUENTIALLY_CONSISTENT => "sc",
        _ => panic!("{semantics:?} is no ordering of all memory"),
    }
}

#[track_caller]
fn check(statement: &str, wanted: &str) {
    assert_eq!(synchronisation(statement), wanted, "{statement}");
}

#[test]
fn weak_accesses_cost_nothing() {
    for load in ["ld", "ld.weak.global", "ld.global.ca", "ld.global.cg.nc", "ld.L1::evict_last", "ldu.global"]
    {
        check(&format!("{load}.u32 a, [p]"), "");
    }
    check("st.weak.global.cs.u32 [p], a", "");
}

#[test]
fn volatile_and_uncached_accesses_reach_memory() {
    for load in ["ld.volatile.global", "ld.global.cv", "ld.global.cg", "ld.mmio.relaxed.sys.global"] {
        for ty in ["u32 a", "u16 h", "u8 h"] {
            check(&format!("{load}.{ty}, [p]"), "AtomicLoad CrossDevice relaxed");
        }
    }
    check("st.volatile.global.u32 [p], a", "AtomicStore CrossDevice relaxed");
    check("ld.volatile.shared.u32 a, [s]", "Load volatile");
    check("st.volatile.shared.u32 [s], a", "Store volatile");
}

#[test]
fn loads_and_stores_keep_their_ordering_and_scope() {
    for (scope, level) in SCOPES {
        for (space, address) in [("", "[p]"), (".global", "[p]"), (".shared", "[s]")] {
            for (load, store) in [("relaxed", "relaxed"), ("acquire", "release")] {
                for data in ["u32 a", "v2.u32 {a, b}"].map(|data| data.split_once(' ').unwrap()) {
                    let (ty, registers) = data;
                    check(
                        &format!("ld.{load}.{scope}{space}.{ty} {registers}, {address}"),
                        &format!("AtomicLoad {level} {load}"),
                    );
                    check(
                        &format!("st.{store}.{scope}{space}.{ty} {address}, {registers}"),
                        &format!("AtomicStore {level} {store}"),
                    );
                }
            }
        }
    }
}

#[test]
fn sizes_without_atomics_are_fenced_on_the_right_side() {
    for (scope, level) in SCOPES {
        let [acquire, release] = ["acquire", "release"].map(|order| format!("MemoryBarrier {level} {order}"));
        // Beyond the block, the access itself has to get past the cache.
        let (drop_stale, send_on) = if scope == "cta" {
            Default::default()
        } else {
            (format!("{acquire}; "), format!("; {release}"))
        };
        let load = |order| format!("ld.{order}.{scope}.global.v4.u32 {{a, b, _, _}}, [p]");
        check(&load("relaxed"), &format!("{drop_stale}Load volatile"));
        check(&load("acquire"), &format!("{drop_stale}Load volatile; {acquire}"));
        for store in ["v4.u32 [p], {a, a, a, a}", "u8 [p], a"] {
            check(&format!("st.relaxed.{scope}.global.{store}"), &format!("Store volatile{send_on}"));
            check(
                &format!("st.release.{scope}.global.{store}"),
                &format!("{release}; Store volatile{send_on}"),
            );
        }
    }
}

#[test]
fn atomics_keep_their_ordering_and_scope() {
    check("atom.global.add.u32 a, [p], a", "AtomicIAdd Device relaxed");
    check("red.release.sys.shared.or.b32 [s], a", "AtomicOr Workgroup release");
    let orderings =
        [("relaxed", "relaxed"), ("acquire", "acquire"), ("release", "relaxed"), ("acq_rel", "acquire")];
    for (scope, level) in SCOPES {
        for (order, on_failure) in orderings {
            let (atom, exchange) = (
                format!("atom.{order}.{scope}"),
                format!("AtomicCompareExchange {level} {order} {on_failure}"),
            );
            check(&format!("{atom}.exch.b32 a, [p], a"), &format!("AtomicExchange {level} {order}"));
            check(&format!("{atom}.add.f32 a, [p], 1.0"), &format!("AtomicFAddEXT {level} {order}"));
            check(&format!("{atom}.cas.b32 a, [p], a, 1"), &exchange);
            for looped in ["inc.u32 a, [p], a", "cas.b16 h, [p], 1, 2"] {
                check(&format!("{atom}.{looped}"), &format!("AtomicLoad Device relaxed; {exchange}"));
            }
        }
    }
}

#[test]
fn fences_keep_their_ordering_and_scope() {
    for ((scope, level), old_scope) in SCOPES.into_iter().zip(["cta", "gl", "sys"]) {
        check(&format!("fence.{scope}"), &format!("MemoryBarrier {level} acq_rel"));
        check(&format!("fence.acq_rel.{scope}"), &format!("MemoryBarrier {level} acq_rel"));
        check(&format!("fence.sc.{scope}"), &format!("MemoryBarrier {level} sc"));
        check(&format!("membar.{old_scope}"), &format!("MemoryBarrier {level} sc"));
    }
}
