//! Special registers.

use cuda_sys::driver::CUdevice_attribute;

use super::Case;
use crate::cuda::{Buffer, Module, attribute};
use crate::environment::other_libcuda;

const GRID: [u32; 3] = [2, 3, 2];
const BLOCK: [u32; 3] = [5, 3, 4];

pub fn cases() -> Vec<Case> {
    vec![
        Case::generated("special::positions", || reader(&position_registers()), positions),
        Case::generated("special::constants", || reader(&CONSTANTS.map(String::from)), constants),
        Case::kernels("special::launches_are_numbered", GRID_ID, grid_ids),
        Case::kernels("special::time_passes", TIME, time),
    ]
}

/// A kernel in which each thread stores these 32-bit registers. It has 200 bytes of shared memory.
fn reader(registers: &[String]) -> String {
    let store = |(index, register)| format!("mov.u32 x, {register}; st.global.u32 [out+{}], x;\n", 4 * index);
    format!(
        ".entry read(.param .u64 out_) {{
            .shared .b8 bytes[200]; .reg .u64 out; .reg .u32 i, x; .reg .v4 .u32 t, n, b, g;
            mov.v4.u32 t, %tid; mov.v4.u32 n, %ntid; mov.v4.u32 b, %ctaid; mov.v4.u32 g, %nctaid;
            mad.lo.u32 i, b.z, g.y, b.y; mad.lo.u32 i, i, g.x, b.x;
            mad.lo.u32 i, i, n.z, t.z; mad.lo.u32 i, i, n.y, t.y; mad.lo.u32 i, i, n.x, t.x;
            st.volatile.shared.u8 [bytes+199], 0; ld.param.u64 out, [out_]; mad.wide.u32 out, i, {}, out;
            {}
        }}",
        4 * registers.len(),
        registers.iter().enumerate().map(store).collect::<String>()
    )
}

fn position_registers() -> Vec<String> {
    let vectors = ["tid", "ntid", "ctaid", "nctaid"]
        .into_iter()
        .flat_map(|name| ["x", "y", "z"].map(|axis| format!("%{name}.{axis}")));
    let masks = ["eq", "lt", "le", "gt", "ge"].map(|relation| format!("%lanemask_{relation}"));
    vectors.chain(["%tid.w", "%laneid"].map(String::from)).chain(masks).collect()
}

fn positions(module: Module) {
    let (threads, blocks) = (BLOCK.iter().product::<u32>(), GRID.iter().product::<u32>());
    let out = Buffer::<[u32; 19]>::zeroed((threads * blocks) as usize);
    module.kernel("read").run(GRID, BLOCK, &[&out]);
    let position = |index: u32, [x, y, _]: [u32; 3]| [index % x, index / x % y, index / x / y];
    for (index, got) in (0..).zip(out.to_vec()) {
        let (thread, lane) = (index % threads, index % threads % 32);
        let masks = [u32::eq, u32::lt, u32::le, u32::gt, u32::ge]
            .map(|relation| (0..32).filter(|other| relation(other, &lane)).map(|other| 1 << other).sum());
        let vectors = [position(thread, BLOCK), BLOCK, position(index / threads, GRID), GRID].concat();
        assert_eq!(got[..], [&vectors[..], &[0, lane], &masks].concat(), "thread {index}");
    }
}

const CONSTANTS: [&str; 14] = [
    "WARP_SZ",
    "%dynamic_smem_size",
    "%total_smem_size",
    "%warpid",
    "%nwarpid",
    "%smid",
    "%nsmid",
    "%reserved_smem_offset_begin",
    "%reserved_smem_offset_1",
    "%reserved_smem_offset_end",
    "%reserved_smem_offset_cap",
    "%envreg31",
    "%pm0",
    "%pm7",
];

/// The manual gives the last three no value.
fn constants(module: Module) {
    let out = Buffer::<[u32; CONSTANTS.len()]>::zeroed(3 * 96);
    module.kernel("read").shared(100).run(3, 96, &[&out]);
    for [size, dynamic, total, warp, warps, processor, processors, begin, inside, end, capacity, ..] in
        out.to_vec()
    {
        assert_eq!([size, dynamic, total], [32, 100, 384]);
        assert!(warp < warps && processor < processors, "{warp} of {warps}, on {processor} of {processors}");
        assert!(
            begin <= inside && inside <= end && end - begin <= capacity,
            "{begin}, {inside}, {end}, {capacity}"
        );
    }
}

const GRID_ID: &str = "
.entry number(.param .u64 out_) {
    .reg .u64 out, x; .reg .u32 b;
    mov.u32 b, %ctaid.x; ld.param.u64 out, [out_]; mad.wide.u32 out, b, 24, out;
    mov.u64 x, %gridid; st.global.u64 [out], x; mov.u32 b, %gridid; st.global.u32 [out+8], b;
    mov.u64 x, %current_graph_exec; st.global.u64 [out+16], x; mov.u64 x, %pm3_64;
}";

fn grid_ids(module: Module) {
    let out = Buffer::<[u64; 3]>::zeroed(2);
    let ids = [(); 3].map(|()| {
        module.kernel("number").run(2, 1, &[&out]);
        let id = out.to_vec()[0][0];
        assert_eq!(out.to_vec(), [[id, id % (1 << 32), 0]; 2]);
        id
    });
    assert!(ids.is_sorted_by(|a, b| a < b), "{ids:?}");
}

/// Waits until `%globaltimer` has advanced by so much. Stores ticks around its two readings, those readings,
/// both counters as halves, and ticks between the readings.
const TIME: &str = "
.entry wait(.param .u64 out_, .param .u64 nanoseconds) {
    .reg .u64 out, start, now, end, first, last; .reg .u32 low, high; .reg .pred more;
    ld.param.u64 out, [out_]; ld.param.u64 end, [nanoseconds];
    mov.u64 first, %clock64; st.u64 [out], first; mov.u64 start, %globaltimer; add.u64 end, end, start;
    mov.u64 first, %clock64; st.u64 [out+48], first;
    mov.u32 low, %clock; mov.u32 high, %clock_hi; st.v2.u32 [out+32], {low, high};
    mov.u32 low, %globaltimer_lo; mov.u32 high, %globaltimer_hi; st.v2.u32 [out+40], {low, high};
again:
    mov.u64 last, %clock64; mov.u64 now, %globaltimer; setp.lt.u64 more, now, end; @more bra again;
    st.u64 [out+56], last; mov.u64 last, %clock64; st.u64 [out+8], last; st.v2.u64 [out+16], {start, now};
}";

fn time(module: Module) {
    let out = Buffer::<[u64; 2]>::zeroed(4);
    module.kernel("wait").run(1, 1, &[&out, &2_000_000_u64]);
    let [outer, nanoseconds, halves, inner] = out.to_vec()[..] else { unreachable!("four rows") };
    for ([first, last], halves) in [outer, nanoseconds].into_iter().zip(halves) {
        assert!(
            first < last && (first >> 32..=last >> 32).contains(&(halves >> 32)),
            "{first}, {halves}, {last}"
        );
        assert!(
            u64::from((halves as u32).wrapping_sub(first as u32)) <= last - first,
            "{first}, {halves}, {last}"
        );
    }
    // The readings are nested, so a busy host cannot upset this. NVIDIA's GPUs vary their rate.
    let slack = if other_libcuda().is_some() { 10.0 } else { 1.001 };
    let kilohertz = f64::from(attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE));
    let [least, passed, most] = [inner, nanoseconds, outer].map(|[first, last]| (last - first) as f64);
    let ticks = passed * kilohertz / 1e6;
    assert!(
        (least / slack..=most * slack).contains(&ticks),
        "{passed} ns in {least} to {most} ticks at {kilohertz} kHz"
    );
}
