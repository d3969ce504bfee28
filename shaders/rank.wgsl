// A place in the workgroup's list for each thread that wants one.
fn rank(wanted: bool) -> u32 {
    if wanted {
        return atomicAdd(&passed, 1u);
    }
    return 0u;
}
