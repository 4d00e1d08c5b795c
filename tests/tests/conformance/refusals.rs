//! What the manual does not allow on an sm_86 is refused, with the reason, and not ignored.

use std::fs;
use std::process::Command;

use ptx::abi::Options;
use ptx::{Error, Program, Source};
use zluda_tests::conformance::HEADER;
use zluda_tests::cuda::{Buffer, Module, assert_status};
use zluda_tests::product::run;
use zluda_tests::{Case, case, environment, or_skip};

pub fn cases() -> Vec<Case> {
    vec![
        case!(each_has_its_reason),
        case!(ptxas_agrees),
        case!(an_unsupported_instruction_fails_only_its_own_kernel)
            .reports(&["`griddepcontrol` is not supported: it needs sm_90"]),
    ]
}

/// Statements, and a part of the message for each.
const REFUSED: &[(&str, &str)] = &[
    ("frobnicate.u32 a, {b, c}; add.u32 a, b, c", "frobnicate"),
    ("add.cc.u16 h, h, h", "a carry needs"),
    ("mad.wide.cc.u32 x, a, b, x", "a carry needs"),
    ("mad.lo.sat.s32 a, b, c, a", "`.sat`"),
    ("add.sat.u32 a, b, c", "`.sat`"),
    ("mad24.lo.cc.u32 a, b, c, a", "`.cc`"),
    ("mul.u32 a, b, c", "needs one of .lo .hi .wide"),
    ("mul.wide.u64 x, x, x", "`.u64`"),
    ("min.relu.s32 a, b, c", "`.relu`"),
    ("add.u32 a, b", "takes 3 operands"),
    ("add.u32 a, b, x", "`x` holds 64 bits"),
    ("lop3.b32 a, b, c, a, b", "integer constant"),
    ("lop3.or.b32 a, b, c, a, 25, p", "`d|p`"),
    ("szext.u32 a, b, c", "needs one of .clamp .wrap"),
    ("vadd.u32.u32.u32.add a.b0, b, c, a", "`.add`"),
    ("vadd.u32.u32.u32 a.b0, b, c", "takes 4 operands"),
    ("vadd.u32.u32.u32 a, b.h2, c", "selector"),
    ("vadd2.u32.u32.u32.sat.add a, b, c, a", "`.add`"),
    ("vadd4.u32.u32.u32 a.b01, b, c, a", "selector"),
    ("vadd4.u32.u32.u32 a, b.b0, c, a", "selector"),
    ("vset4.u32.u32.ne.max a, b, c, a", "`.max`"),
    ("vshl.u32.u32.s32.clamp a, b, c", "`.s32`"),
    ("vmad.s32.s32.s32 a, -b, c, -a", "only one of those"),
    ("mov.u64 x, {a, b}", "cannot have 2 components"),
    ("ld.global.u32 a, [b]", "64 bits"),
    ("ld.global.u32 a, [k]", "`.const` space"),
    ("ld.global.v4.u64 {x, x, x, x}, [x]", "128 bits"),
    ("ld.volatile.const.u32 a, [k]", "`.volatile`"),
    ("ld.relaxed.gpu.local.u32 a, [x]", "`.relaxed`"),
    ("ld.volatile.global.cg.u32 a, [x]", "`.cg`"),
    ("ld.relaxed.global.u32 a, [x]", "needs a scope"),
    ("ld.gpu.global.u32 a, [x]", "`.gpu`"),
    ("ld.release.gpu.u32 a, [x]", "`.release`"),
    ("ld.mmio.relaxed.gpu.u32 a, [x]", "`.mmio`"),
    ("ld.nc.u32 a, [x]", "`.nc`"),
    ("ld.global.wb.u32 a, [x]", "`.wb`"),
    ("ld.global.ca.L1::evict_last.u32 a, [x]", "`.ca`"),
    ("ld.shared.L1::evict_last.u32 a, [x]", "`.L1::evict_last`"),
    ("ld.global.L2::cache_hint.u32 a, [x]", "takes 3 operands"),
    ("ld.global.u32 a, [x], x", "takes 2 operands"),
    ("ld.shared::cluster.u32 a, [x]", "`.shared::cluster`"),
    ("ldu.shared.u32 a, [x]", "`.shared`"),
    ("st.const.u32 [k], a", "`.const`"),
    ("st.global.v2.u32 [x], {a, _}", "expected a register or a constant"),
    (
        "st.async.mbarrier::complete_tx::bytes.u32 [x], a, [x]",
        "`st` with `.async` is not supported: it needs sm_90",
    ),
    ("cvta.global.u64 x, k", "`.const` space"),
    ("atom.global.add.s64 x, [x], x", "`.s64`"),
    ("atom.global.add.f16 h, [x], h", ".noftz"),
    ("atom.global.add.noftz.bf16 h, [x], h", "`.bf16`"),
    ("atom.const.add.u32 a, [k], b", "`.const`"),
    ("atom.global.add.u32 a, [x], b, c", "takes 3 operands"),
    ("red.global.exch.b32 [x], b", "needs one of"),
    ("red.acquire.gpu.global.add.u32 [x], b", "`.acquire`"),
    ("cp.async.cg.shared.global [a], [x], 8", "must be one of [16]"),
    ("cp.async.ca.global.shared [x], [a], 4", "`.global`"),
    ("cp.async.wait_group a", "integer constant"),
    ("mbarrier.init.global.b64 [x], 1", "`.global`"),
    ("mbarrier.try_wait.b64 p, [x], x", "`mbarrier` with `.try_wait` is not supported: it needs sm_90"),
    ("membar.gpu", "needs one of .cta .gl .sys"),
    ("fence.gl", "needs a scope"),
    ("prefetch.shared.L1 [x]", "`.shared`"),
    ("discard.global.L2 [x], 64", "must be 128"),
    ("pmevent 16", "from 0 to 15"),
    ("alloca.u64 x, 16, 3", "power of two"),
    ("call f, (a, b)", "takes 1 arguments"),
    ("elect.sync a|p, -1", "`elect` is not supported: it needs sm_90"),
    ("mov.u32 a, %clusterid.x", "`%clusterid` is not supported: it needs sm_90"),
];

fn module(statements: &str) -> String {
    format!(
        "{HEADER}.const .u32 k; .func f(.reg .u32 n) {{ }}
        .entry e() {{ .reg .b16 h; .reg .b32 a, b, c; .reg .b64 x; .reg .pred p;\n{statements}; }}"
    )
}

fn compile(text: String) -> Result<(), Error> {
    let program = Program::link(vec![Source::new("case.ptx", text)])?;
    ptx::compile(&program, program.kernel("e").expect("the kernel"), &Options::default()).map(drop)
}

fn each_has_its_reason() {
    for (statements, reason) in REFUSED {
        let message = compile(module(statements)).expect_err(statements).to_string();
        assert!(message.starts_with("case.ptx:6:") && message.contains(reason), "{statements}: {message}");
    }
}

fn ptxas_agrees() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let accepts = |statements| {
        fs::write(folder.path().join("case.ptx"), module(statements)).expect("a temporary file");
        let mut ptxas = Command::new(or_skip(environment::toolkit()).join("bin/ptxas"));
        run(ptxas.current_dir(&folder).args(["--gpu-name=sm_86", "case.ptx"])).status.success()
    };
    assert!(accepts("ret"));
    for (statements, _) in REFUSED {
        assert!(!accepts(statements), "ptxas accepts `{statements}`");
    }
}

fn an_unsupported_instruction_fails_only_its_own_kernel() {
    if environment::other_libcuda().is_some() {
        or_skip(Err(zluda_tests::Skip("this limit is our own".into())))
    }
    let good = ".entry good(.param .u64 out) { .reg .u64 p; ld.param.u64 p, [out]; st.u32 [p], 7; }";
    let module = Module::load(&(module("griddepcontrol.wait") + good));
    let out = Buffer::<u32>::zeroed(1);
    let status = module.kernel("e").try_launch(1, 32, &[]);
    assert_status(status, "CUDA_ERROR_NOT_SUPPORTED", "the launch");
    module.kernel("good").run(1, 1, &[&out]);
    assert_eq!(out.to_vec(), [7]);
}
