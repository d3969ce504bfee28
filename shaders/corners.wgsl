// The integral images at chosen corners. An item is one channel of one corner.
// args.x: where the corners start in the table, as a row and a column each. args.y: the channels.

@group(0) @binding(2) var<storage, read> input: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<u32>;

@compute @workgroup_size(GROUP.x, GROUP.y)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let item = item_of(workgroup, local);
    let task = item.task;
    if item.spare {
        return;
    }
    let channels = task.args.y;
    let corner = task.args.x + 2u * (item.at.x / channels);
    let at = vec2(table[corner + 1u], table[corner]);
    output[task.output.offset + item.at.x] = input[word_at(task.input, at, channels) + item.at.x % channels];
}
