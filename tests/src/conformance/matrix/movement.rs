//! `ldmatrix` and `movmatrix`.

use fastrand::Rng;

use super::{Registers, Step};

pub fn steps() -> Vec<Step> {
    let loads =
        [1, 2, 4].into_iter().flat_map(|count| [false, true].map(|transposed| load(count, transposed)));
    loads.chain([transpose()]).collect()
}

/// Rows of eight elements.
fn random_rows(rng: &mut Rng) -> Vec<[u16; 8]> {
    (0..32).map(|_| [(); 8].map(|()| rng.u16(..))).collect()
}

/// Matrices that are made of eight rows each.
fn image(registers: Registers, rows: &[[u16; 8]], transposed: bool) -> Vec<u8> {
    registers.image(16, |lane, i| {
        let (matrix, row, column) = (&rows[i / 2 * 8..], lane / 4, lane % 4 * 2 + i % 2);
        if transposed { matrix[column][row] } else { matrix[row][column] }.into()
    })
}

/// The lanes name the rows in a shuffled order. Those whose addresses are not needed have none.
fn load(count: usize, transposed: bool) -> Step {
    let d = Registers::new('d', count, 32);
    let (space, address) = if count == 2 { ("", "generic") } else { (".shared", "address") };
    let code = format!(
        ".shared .align 16 .b8 rows[1024]; .reg .b32 first, address, word<4>; .reg .b64 generic; .reg .pred p; {}
         mad.wide.u32 generic, lane, 16, in; ld.global.v4.b32 {{word0, word1, word2, word3}}, [generic];
         mov.u32 first, rows; mad.lo.u32 first, warp, 512, first; mad.lo.u32 address, lane, 16, first;
         st.shared.v4.b32 [address], {{word0, word1, word2, word3}}; bar.warp.sync -1;
         mad.lo.u32 address, lane, 5, 3; and.b32 address, address, 31; mad.lo.u32 address, address, 16, first;
         setp.lt.u32 p, lane, {}; selp.b32 address, address, 0x7ffffff0, p;
         cvt.u64.u32 generic, address; cvta.shared.u64 generic, generic;
         ldmatrix.sync.aligned.m8n8.x{count}{}{space}.b16 {d}, [{address}]; {}",
        d.declare(),
        8 * count,
        if transposed { ".trans" } else { "" },
        d.store()
    );
    let trial = move |rng: &mut Rng| {
        let rows = random_rows(rng);
        let named: Vec<_> = (0..32).map(|lane| rows[(lane * 5 + 3) % 32]).collect();
        (bytemuck::cast_slice(&rows).into(), image(d, &named, transposed))
    };
    Step { code, trial: Box::new(trial) }
}

fn transpose() -> Step {
    let a = Registers::new('a', 1, 32);
    let trial = move |rng: &mut Rng| {
        let rows = random_rows(rng);
        (image(a, &rows, false), image(a, &rows, true))
    };
    let code = format!("{} movmatrix.sync.aligned.m8n8.trans.b16 a0, a0; {}", a.load(0), a.store());
    Step { code, trial: Box::new(trial) }
}
