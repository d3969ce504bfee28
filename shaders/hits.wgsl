// The list of windows that a classifier keeps. `scores.wgsl` or `cascade.wgsl` follows.

struct Hit {
    // Counted by the task's output plane.
    window: u32,
    score: i32,
    // Four of 16 bits.
    offsets: vec2<u32>,
}

struct Hits {
    count: atomic<u32>,
    // The windows that a cascade's first dispatch has offered to its second.
    offered: atomic<u32>,
    // There is room for every window, and after that for those that are handed on.
    @align(16) list: array<Hit>,
}

@group(0) @binding(2) var<storage, read> input: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: Hits;

fn append(window: u32, score: i32, offsets: vec4<i32>) {
    let halves = bitcast<vec4<u32>>(offsets) & vec4(0xffffu);
    output.list[atomicAdd(&output.count, 1u)] = Hit(window, score, halves.xz | (halves.yw << vec2(16u)));
}
