// Arithmetic and nothing else, to measure how much of it the device can do. An item is one word.
// Constants: CHAINS, STEPS. args.x: the turns of the loop.

@group(0) @binding(3) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(GROUP.x, GROUP.y)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let item = item_of(workgroup, local);
    var values: array<f32, CHAINS>;
    for (var chain = 0u; chain < CHAINS; chain++) { // unrolled
        values[chain] = f32(item.at.x + chain);
    }
    for (var turn = 0u; turn < item.task.args.x; turn++) {
        for (var step = 0u; step < STEPS; step++) { // unrolled
            values[step % CHAINS] = abs(values[step % CHAINS]) - abs(values[(step + 1u) % CHAINS]);
        }
    }
    if !item.spare {
        output[item.at.x] = values[0];
    }
}
