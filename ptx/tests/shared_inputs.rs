//! Which pointers the runtime is told that it may have to replace with copies.

use ptx::abi::{Options, SharedInput};
use ptx::{Program, Source};

/// The body sets `word`. It has `in`, and `own`, which is the block's place in that.
fn shared_inputs(body: &str) -> Vec<SharedInput> {
    let text = format!(
        ".version 8.4\n.target sm_86\n.address_size 64
        .entry kernel(.param .u64 in_, .param .u64 out_) {{
            .reg .b32 block, word; .reg .b64 in, own, out; .reg .pred p;
            ld.param.u64 in, [in_]; ld.param.u64 out, [out_]; mov.u32 block, %ctaid.x;
            mad.wide.u32 own, block, 4, in; mad.wide.u32 out, block, 4, out;
            {body}
            st.global.u32 [out], word;
        }}"
    );
    let program = Program::link(vec![Source::new("inputs.ptx", text)]).unwrap();
    let compiled = ptx::compile(&program, program.kernel("kernel").unwrap(), &Options::default());
    compiled.unwrap().interface.shared_inputs
}

fn along(axes: [bool; 3]) -> [SharedInput; 1] {
    [SharedInput { offset: 0, axes, outputs: vec![8] }]
}

#[test]
fn an_input_is_shared_along_the_axes_that_its_addresses_ignore() {
    assert_eq!(shared_inputs("ld.global.nc.u32 word, [in];"), along([true; 3]));
    assert_eq!(shared_inputs("ld.global.nc.u32 word, [own];"), along([false, true, true]));
    let search =
        "again: ld.global.nc.u32 word, [in]; add.u64 in, in, 4; setp.ne.u32 p, word, 7; @p bra again;";
    assert_eq!(shared_inputs(search), along([true; 3]));
}

#[test]
fn any_other_access_rules_a_copy_out() {
    for other in
        ["ld.global.u32 word, [own];", "st.global.u32 [own+4], word;", "red.global.add.u32 [in+4], 1;"]
    {
        assert_eq!(shared_inputs(&format!("ld.global.nc.u32 word, [in]; {other}")), [], "{other}");
    }
}
