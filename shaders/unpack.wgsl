// A frame's bytes into whole words: four channels to a word, and zeros after a pixel's last channel.
// An item is one word. The input's offset counts bytes.
// args: the channels, and the bytes from one pixel to the next, one row to the next, and one channel to the next.

@group(0) @binding(2) var<storage, read> input: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<u32>;

@compute @workgroup_size(GROUP.x, GROUP.y)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let item = item_of(workgroup, local);
    let task = item.task;
    if item.spare {
        return;
    }
    let words = (task.args.x + 3u) / 4u;
    let channels = item.at.x % words * 4u + vec4(0u, 1u, 2u, 3u);
    // A step back between channels, as in BGR, wraps to the right place.
    let at = task.input.offset + dot(vec2(item.at.x / words, item.at.y), task.args.yz) + min(channels, vec4(task.args.x - 1u)) * task.args.w;
    let bytes = (vec4(input[at.x / 4u], input[at.y / 4u], input[at.z / 4u], input[at.w / 4u]) >> (at % 4u * 8u)) & vec4(255u);
    output[task.output.offset + item.at.y * task.size.x + item.at.x] = word_of(select(vec4(0u), bytes, channels < vec4(task.args.x)));
}
