//! Builds warp operations from sub-group operations, for members that are running together.

use crate::ir::*;

/// Does what `Op::Warp(collective)` does with these arguments. Lanes with other masks may be running too.
pub fn build(builder: &mut Builder, collective: Collective, members: Value, args: &[Value]) -> Values {
    let result = match collective {
        Collective::Sync => return builder.emit(Op::Subgroup(collective), &[], &[]),
        Collective::Shuffle => builder.subgroup_shuffle(args[0], args[1]),
        Collective::Ballot => {
            let votes = builder.subgroup_ballot(args[0]);
            builder.and(votes, members)
        }
        Collective::Scan(_) => unreachable!("PTX has no scan"),
        Collective::Match => {
            let peers = by_class(builder, args[0], |_, _, lanes| lanes);
            builder.and(peers, members)
        }
        Collective::Reduce(op) => {
            let reduce = |builder: &mut Builder, value| {
                builder.emit(Op::Subgroup(collective), &[value], &[Type::I32])[0]
            };
            if builder.function.as_constant(members).is_some() {
                reduce(builder, args[0])
            } else {
                by_class(builder, members, |builder, is_in_class, _| {
                    let contribution = builder.select(is_in_class, args[0], u64::from(identity(op)));
                    reduce(builder, contribution)
                })
            }
        }
    };
    Values::from_slice(&[result])
}

/// Sorts the running lanes into classes of equal keys, and gives each lane what `compute` makes for its class.
/// All lanes run `compute` for every class, knowing whether they are in it, and which lanes are.
pub fn by_class(
    builder: &mut Builder,
    key: Value,
    compute: impl FnOnce(&mut Builder, Value, Value) -> Value,
) -> Value {
    let yes = builder.bool(true);
    let (running, zero) = (builder.subgroup_ballot(yes), builder.i32(0));
    let [_, result] = builder.repeat([running, zero], |builder, [unsorted, result]| {
        let leader = builder.highest_bit(unsorted);
        let leaders_key = builder.subgroup_shuffle(key, leader);
        let is_in_class = builder.equal(key, leaders_key);
        let class = builder.subgroup_ballot(is_in_class);
        let computed = compute(builder, is_in_class, class);
        let next = [builder.xor(unsorted, class), builder.select(is_in_class, computed, result)];
        (builder.not_equal(next[0], 0), next)
    });
    result
}

pub fn identity(op: Binary) -> u32 {
    match op {
        Binary::SMin => i32::MAX.cast_unsigned(),
        Binary::SMax => i32::MIN.cast_unsigned(),
        Binary::UMin | Binary::And => u32::MAX,
        _ => 0,
    }
}
