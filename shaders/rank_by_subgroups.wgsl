// The same as `rank.wgsl`, with one atomic for each subgroup, of any width. Every thread calls it.
fn rank(wanted: bool) -> u32 {
    let before = subgroupExclusiveAdd(u32(wanted));
    let count = subgroupAdd(u32(wanted));
    var first = 0u;
    if wanted && before == 0u {
        first = atomicAdd(&passed, count);
    }
    return subgroupMax(first) + before;
}
