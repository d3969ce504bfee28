// Features for a linear classifier: each Brownian entry's share of its matrix.
// The output is (row, pair of entries, column). Constants: PAIRS, FEATURE_TOTAL.

@compute @workgroup_size(GROUP.x, GROUP.y)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let item = item_of(workgroup, local);
    let task = item.task;
    if item.spare {
        return;
    }
    let total = max(centre(task.input, item.at), 1u << 15u);
    // The shift that leaves the sum of squares 16 bits, and the reciprocal of what is left.
    let excess = firstLeadingBit(total) - 15u;
    let gain = (FEATURE_TOTAL << 16u) / (total >> excess);
    for (var pair = 0u; pair < PAIRS; pair++) { // unrolled
        let both = vec2(entries[2u * pair], entries[2u * pair + 1u]);
        let shares = ((vec2<u32>(both * both) >> vec2(excess)) * gain) >> vec2(16u);
        output[word_at(task.output, vec2(item.at.x, item.at.y * PAIRS + pair), 1u)] = shares.x | (shares.y << 16u);
    }
}
