// Halves an octave several times, each into the words after the one before. An item is one pixel of the
// first half, and a workgroup halves its square of them until one pixel is left.
// Constants: HALVINGS, the most that it can make. args.x: how many are wanted.

@group(0) @binding(3) var<storage, read_write> output: array<u32>;

var<workgroup> square: array<u32, THREADS>;

fn mean(pixels: vec4<u32>) -> u32 {
    let red_and_blue = dot(pixels & vec4(0x00ff00ffu), vec4(1u)) + 0x00020002u;
    let green = dot(pixels & vec4(0xff00u), vec4(1u)) + 0x0200u;
    return ((red_and_blue >> 2u) & 0x00ff00ffu) | ((green >> 2u) & 0xff00u);
}

// The four pixels under one of the next octave, in rows of `pitch`. The last row and column may repeat.
fn four_under(at: vec2<u32>, size: vec2<u32>, pitch: u32) -> vec4<u32> {
    let near = min(2u * at, size - 1u);
    let far = min(2u * at + 1u, size - 1u);
    return vec4(near.y, near.y, far.y, far.y) * pitch + vec4(near.x, far.x, near.x, far.x);
}

@compute @workgroup_size(GROUP.x, GROUP.y)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let place = locate(workgroup);
    let task = place.task;
    let under = task.input.offset + four_under(place.group * GROUP + local.xy, task.input.size, task.input.size.x);
    var pixel = mean(vec4(output[under.x], output[under.y], output[under.z], output[under.w]));
    var octave = task.output;
    for (var halving = 0u; halving < HALVINGS; halving++) {
        let side = GROUP >> vec2(halving);
        let corner = min(place.group * side, octave.size);
        let size = min(octave.size - corner, side);
        if halving < task.args.x && all(local.xy < size) {
            output[word_at(octave, corner + local.xy, 1u)] = pixel;
        }
        square[local.y * GROUP.x + local.x] = pixel;
        workgroupBarrier();
        let four = four_under(local.xy, max(size, vec2(1u)), GROUP.x);
        pixel = mean(vec4(square[four.x], square[four.y], square[four.z], square[four.w]));
        workgroupBarrier();
        octave = Plane((octave.size + 1u) / 2u, octave.offset + octave.size.x * octave.size.y);
    }
}
