// Bilinear interpolation of an octave, with weights in sixteenths. An item is one RGB word, and an
// invocation makes ROWS of them.
// args.xy: the whole part of the first pixel's position. args.z: both fractions. args.w: the step.

@group(0) @binding(2) var<storage, read> input: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<u32>;

// The two pixels that a position lies between along an axis, and the second one's weight.
fn tap(task: Task, axis: u32, index: u32) -> vec3<u32> {
    let sixteenths = (extractBits(task.args.z, 16u * axis, 16u) + index * task.args.w + 2048u) >> 12u;
    let near = bitcast<i32>(task.args[axis]) + i32(sixteenths >> 4u);
    return vec3(vec2<u32>(clamp(vec2(near, near + 1), vec2(0), vec2(i32(task.input.size[axis]) - 1))), sixteenths & 15u);
}

// Red and blue side by side in one word, and green in another, with 16 bits for each.
fn spread(pixel: u32) -> vec2<u32> {
    return vec2(pixel, pixel >> 8u) & vec2(0x00ff00ffu);
}

fn blend(near: vec2<u32>, far: vec2<u32>, weight: u32) -> vec2<u32> {
    return (16u - weight) * near + weight * far;
}

fn blend_across(octave: Plane, across: vec3<u32>, y: u32) -> vec2<u32> {
    let row = word_at(octave, vec2(0u, y), 1u);
    return blend(spread(input[row + across.x]), spread(input[row + across.y]), across.z);
}

@compute @workgroup_size(GROUP.x, GROUP.y)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let place = locate(workgroup);
    let task = place.task;
    let first = (place.group * GROUP + local.xy) * vec2(1u, ROWS);
    if any(first >= task.size) {
        return;
    }
    let across = tap(task, 0u, first.x);
    var sums: array<vec2<u32>, ROWS>;
    for (var row = 0u; row < ROWS; row++) { // unrolled
        let down = tap(task, 1u, first.y + row);
        sums[row] = blend(blend_across(task.input, across, down.x), blend_across(task.input, across, down.y), down.z) + 0x00800080u;
    }
    for (var row = 0u; row < ROWS; row++) { // unrolled
        if first.y + row < task.size.y {
            output[word_at(task.output, first + vec2(0u, row), 1u)] = ((sums[row].x >> 8u) & 0x00ff00ffu) | (sums[row].y & 0xff00u);
        }
    }
}
