// Frobenius distances between triangles. An item is one pair. The input has the left side's triangles,
// and then the right side's transposed, so that neighbouring invocations read neighbouring words.
// args.x: where the table says how often each entry counts. args.y: the entries.

@group(0) @binding(2) var<storage, read> input: array<f32>;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(GROUP.x, GROUP.y)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let item = item_of(workgroup, local);
    let task = item.task;
    if item.spare {
        return;
    }
    let entries = task.args.y;
    var sum = 0.0;
    for (var entry = 0u; entry < entries; entry++) {
        let difference = input[item.at.y * entries + entry] - input[task.size.y * entries + entry * task.size.x + item.at.x];
        sum += bitcast<f32>(table[task.args.x + entry]) * difference * difference;
    }
    output[word_at(task.output, item.at, 1u)] = sqrt(sum);
}
