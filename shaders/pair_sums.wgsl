// The sums of layers and pairs of layers over cells. An item is one cell and one block of the matrix:
// the four layers of one word against the four of another, so its 16 sums stay in registers.
// Constants: LAYERS, WORDS, CHANNELS, PRODUCT, PACKED.
// args.xy: where the x and y cuts start in the table. The first cut of each is the input's corner.

@group(0) @binding(2) var<storage, read> input: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<u32>;

const BLOCKS = WORDS * (WORDS + 1u) / 2u;

var<private> own: vec4<u32>;
var<private> pairs: array<vec4<u32>, 4>;
// A cell's distances stay below 2²⁴, so floats hold them exactly, and add them at twice the integer rate.
var<private> distances: array<vec4<f32>, 4>;

fn add_pixel(first: u32, second: u32) {
    let a = bytes_of(first);
    let b = bytes_of(second);
    own += a;
    for (var k = 0u; k < 4u; k++) { // unrolled
        if PRODUCT {
            pairs[k] += a[k] * b;
        } else {
            distances[k] += abs(biased_floats(a)[k] - biased_floats(b));
        }
    }
}

// Four words of a layer each, from four of a pixel each.
fn by_layer(pixels: vec4<u32>) -> vec4<u32> {
    const EVEN = vec2(0x00ff00ffu);
    let even = (pixels.xz & EVEN) | ((pixels.yw & EVEN) << vec2(8u));
    let odd = ((pixels.xz >> vec2(8u)) & EVEN) | (pixels.yw & ~EVEN);
    let near = vec2(even.x, odd.x);
    let far = vec2(even.y, odd.y);
    return vec4((near & vec2(0xffffu)) | (far << vec2(16u)), (near >> vec2(16u)) | (far & vec2(0xffff0000u)));
}

// |a − b| in each byte.
fn byte_distances(a: u32, b: u32) -> u32 {
    const TOPS = 0x80808080u;
    let at_least = ((a & ~b) | (~(a ^ b) & ((a | TOPS) - (b & ~TOPS)))) & TOPS;
    let swap = (a ^ b) & ((at_least >> 7u) * 255u);
    return (b ^ swap) - (a ^ swap);
}

// Takes four pixels at once, as packed bytes.
fn add_quad(first: vec4<u32>, second: vec4<u32>) {
    const ONES = 0x01010101u;
    let a = by_layer(first);
    let b = by_layer(second);
    for (var k = 0u; k < 4u; k++) { // unrolled
        own[k] += dot4U8Packed(a[k], ONES);
        for (var l = 0u; l < 4u; l++) { // unrolled
            pairs[k][l] += dot4U8Packed(select(byte_distances(a[k], b[l]), a[k], PRODUCT), select(ONES, b[l], PRODUCT));
        }
    }
}

fn quad(word: u32) -> vec4<u32> {
    return vec4(input[word], input[word + WORDS], input[word + 2u * WORDS], input[word + 3u * WORDS]);
}

// Stores what layer `k` has with the four layers from `first` on.
fn write_row(cell: u32, k: u32, first: u32, sums: vec4<u32>) {
    write_pair(cell, k, first, sums.x);
    write_pair(cell, k, first + 1u, sums.y);
    write_pair(cell, k, first + 2u, sums.z);
    write_pair(cell, k, first + 3u, sums.w);
}

fn write_pair(cell: u32, k: u32, l: u32, sum: u32) {
    if PRODUCT && k <= l && l < LAYERS {
        output[cell + LAYERS + triangle_entry(k, l, LAYERS)] = sum;
    } else if k < l && l < LAYERS {
        output[cell + distance_channel(k, l, LAYERS)] = sum;
    }
}

@compute @workgroup_size(GROUP.x, GROUP.y)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let item = item_of(workgroup, local);
    let task = item.task;
    if item.spare {
        return;
    }
    let at = vec2(item.at.x / BLOCKS, item.at.y);
    let words = triangle_place(item.at.x % BLOCKS, WORDS);
    let corner = vec2(table[task.args.x], table[task.args.y]);
    let start = vec2(table[task.args.x + at.x], table[task.args.y + at.y]) - corner;
    let end = vec2(table[task.args.x + at.x + 1u], table[task.args.y + at.y + 1u]) - corner;

    for (var y = start.y; y < end.y; y++) {
        var x = start.x;
        for (; x + 4u <= end.x; x += 4u) {
            let pixel = word_at(task.input, vec2(x, y), WORDS);
            let first = quad(pixel + words.x);
            let second = quad(pixel + words.y);
            if PACKED {
                add_quad(first, second);
            } else {
                for (var lane = 0u; lane < 4u; lane++) { // unrolled
                    add_pixel(first[lane], second[lane]);
                }
            }
        }
        for (; x < end.x; x++) {
            let pixel = word_at(task.input, vec2(x, y), WORDS);
            add_pixel(input[pixel + words.x], input[pixel + words.y]);
        }
    }

    let cell = word_at(task.output, at, CHANNELS);
    let first = 4u * words;
    for (var k = 0u; k < 4u; k++) { // unrolled
        write_row(cell, first.x + k, first.y, pairs[k] + vec4<u32>(distances[k]));
        if words.x == words.y && first.x + k < LAYERS {
            output[cell + first.x + k] = own[k];
        }
    }
}
