// The built-in layers of RGB words that come with their halo. An item is one pixel, and an invocation makes
// a block of them, with the gradients around it in workgroup memory. `stored_layers.wgsl` or `cell_sums.wgsl`
// follows, to `take` each pixel's layers and to `finish` the block.
// Constants: BLOCK_WIDTH (at most 4), BLOCK_HEIGHT, WORDS, WANTS_GRADIENTS, WANTS_FILTERS, WANTS_LAB, those of
// src/layers/mod.rs, SIDE (of the square that contrast is taken over), and the function `chosen`, which picks the four layers of a word.
// args.x: where CIELAB's table starts.

@group(0) @binding(2) var<storage, read> input: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<u32>;

const BLOCK = vec2(BLOCK_WIDTH, BLOCK_HEIGHT);
const PADDED = GROUP * BLOCK + 2u * CONTRAST_RADIUS;
const BLOCKS_ACROSS = (PADDED.x + BLOCK_WIDTH - 1u) / BLOCK_WIDTH;

// From the lowest bit: a byte of |dx|, a byte of |dy|, whether their signs differ, and the magnitude.
var<workgroup> gradients: array<u32, BLOCK_WIDTH * BLOCKS_ACROSS * PADDED.y>;

// A row holds the first column of every block, then the second, so that neighbours read different banks.
fn gradient_at(at: vec2<u32>) -> u32 {
    return (at.y * BLOCK_WIDTH + at.x % BLOCK_WIDTH) * BLOCKS_ACROSS + at.x / BLOCK_WIDTH;
}

struct Layers {
    x: i32,
    y: i32,
    r: i32,
    g: i32,
    b: i32,
    luma: i32,
    u: i32,
    v: i32,
    hue: i32,
    saturation: i32,
    value: i32,
    lab_l: i32,
    lab_a: i32,
    lab_b: i32,
    magnitude: i32,
    o0: i32,
    o30: i32,
    o60: i32,
    o90: i32,
    o120: i32,
    o150: i32,
    zero: i32,
    // Of red, green, blue and luma.
    dx: vec4<i32>,
    dy: vec4<i32>,
    dxx: vec4<i32>,
    dyy: vec4<i32>,
    gradient: vec4<i32>,
    angle: vec4<i32>,
    lbp: vec4<i32>,
}

fn colour(image: Plane, at: vec2<u32>) -> vec3<i32> {
    return vec3<i32>(bytes_of(input[word_at(image, min(at, image.size - 1u), 1u)]).rgb);
}

fn luma(rgb: vec3<i32>) -> i32 {
    return (dot(rgb, vec3(77, 150, 29)) + 128) >> 8u;
}

fn magnitude(size: vec2<i32>) -> i32 {
    return max(4 * max(size.x, size.y) + min(size.x, size.y), 3 * (size.x + size.y)) >> 2u;
}

// The packed gradient in the middle of the 3×3 square at `corner`.
fn gradient(image: Plane, corner: vec2<u32>) -> u32 {
    let dx = colour(image, corner + vec2(2u, 1u)) - colour(image, corner + vec2(0u, 1u));
    let dy = colour(image, corner + vec2(1u, 2u)) - colour(image, corner + vec2(1u, 0u));
    let strength = abs(dx) + abs(dy);
    var best = select(vec2(dx.r, dy.r), vec2(dx.g, dy.g), strength.g > strength.r);
    best = select(best, vec2(dx.b, dy.b), strength.b > max(strength.r, strength.g));
    let size = abs(best);
    return u32(size.x | (size.y << 8u) | (i32((best.x ^ best.y) < 0) << 16u) | (magnitude(size) << 17u));
}

// The sums of SIDE magnitudes along a row, from each of a block's columns.
fn row_sums(at: vec2<u32>) -> vec4<u32> {
    let first = gradient_at(at);
    var sums = vec4(0u);
    for (var column = 0u; column < SIDE; column++) { // unrolled
        sums.x += gradients[first + gradient_at(vec2(column, 0u))] >> 17u;
    }
    for (var column = 1u; column < BLOCK_WIDTH; column++) { // unrolled
        let newest = gradients[first + gradient_at(vec2(column + SIDE - 1u, 0u))] >> 17u;
        sums[column] = sums[column - 1u] + newest - (gradients[first + gradient_at(vec2(column - 1u, 0u))] >> 17u);
    }
    return sums;
}

fn set_gradient_layers(layers: ptr<function, Layers>, at: vec2<u32>, surroundings: u32) {
    let parts = bytes_of(gradients[gradient_at(at + CONTRAST_RADIUS)]);
    let size = vec2<i32>(min((parts.xy * (CONTRAST_GAIN / surroundings)) >> vec2(8u), vec2(GRADIENT_CEILING)));
    let opposed = (parts.z & 1u) == 1u;

    let past_30 = 7 * size.y - 4 * size.x;
    let short_of_60 = 7 * size.x - 4 * size.y;
    let shares = vec4(-past_30, min(short_of_60, 8 * size.y), min(past_30, 8 * size.x), -short_of_60) >> vec4(2u);
    (*layers).magnitude = magnitude(size);
    (*layers).o0 = shares.x;
    (*layers).o30 = select(shares.y, 0, opposed);
    (*layers).o60 = select(shares.z, 0, opposed);
    (*layers).o90 = shares.w;
    (*layers).o120 = select(0, shares.z, opposed);
    (*layers).o150 = select(0, shares.y, opposed);
}

fn channels(image: Plane, at: vec2<u32>) -> vec4<i32> {
    let rgb = colour(image, at);
    return vec4(rgb, luma(rgb));
}

// The whole part of the square root: a float estimate, corrected by one.
fn root(square: vec4<i32>) -> vec4<i32> {
    var guess = vec4<i32>(sqrt(vec4<f32>(square)));
    guess -= vec4<i32>(guess * guess > square);
    return guess + vec4<i32>((guess + 1) * (guess + 1) <= square);
}

fn angle(dx: vec4<i32>, dy: vec4<i32>) -> vec4<i32> {
    let slope = min(abs(dx), abs(dy)) * 256 / max(max(abs(dx), abs(dy)), vec4(1));
    let octant = (slope * (64 * 256 + 22 * (256 - slope)) + 32768) >> vec4(16u);
    let quadrant = select(octant, 128 - octant, abs(dy) > abs(dx));
    return select(quadrant, 256 - quadrant, (dx ^ dy) < vec4(0)) & vec4(255);
}

fn with_bit(code: vec4<i32>, neighbour: vec4<i32>, centre: vec4<i32>) -> vec4<i32> {
    return 2 * code + vec4<i32>(neighbour >= centre);
}

// The filters of the 3×3 square at `corner`.
fn set_filters(layers: ptr<function, Layers>, image: Plane, corner: vec2<u32>) {
    let centre = channels(image, corner + 1u);
    let above = channels(image, corner + vec2(1u, 0u));
    let left = channels(image, corner + vec2(0u, 1u));
    let right = channels(image, corner + vec2(2u, 1u));
    let below = channels(image, corner + vec2(1u, 2u));
    let dx = right - left;
    let dy = below - above;
    (*layers).dx = abs(dx);
    (*layers).dy = abs(dy);
    (*layers).dxx = abs(left - 2 * centre + right) >> vec4(1u);
    (*layers).dyy = abs(above - 2 * centre + below) >> vec4(1u);
    (*layers).gradient = root((dx * dx + dy * dy) >> vec4(1u));
    (*layers).angle = angle(dx, dy);
    var code = with_bit(with_bit(vec4(0), channels(image, corner), centre), above, centre);
    code = with_bit(with_bit(code, channels(image, corner + vec2(2u, 0u)), centre), right, centre);
    code = with_bit(with_bit(code, channels(image, corner + 2u), centre), below, centre);
    (*layers).lbp = with_bit(with_bit(code, channels(image, corner + vec2(0u, 2u)), centre), left, centre);
}

fn set_hsv(layers: ptr<function, Layers>, rgb: vec3<i32>) {
    let value = max(max(rgb.r, rgb.g), rgb.b);
    let spread = value - min(min(rgb.r, rgb.g), rgb.b);
    let by_largest = vec3(6, 2, 4) * spread + rgb.gbr - rgb.brg;
    let sixths = select(select(by_largest.b, by_largest.g, value == rgb.g), by_largest.r, value == rgb.r);
    (*layers).hue = ((256 * sixths + 3 * spread) / max(6 * spread, 1)) & 255;
    (*layers).saturation = (255 * spread + (value >> 1u)) / max(value, 1);
    (*layers).value = value;
}

fn set_lab(layers: ptr<function, Layers>, rgb: vec3<i32>, start: u32) {
    let light = vec3(table[start + u32(rgb.r)], table[start + u32(rgb.g)], table[start + u32(rgb.b)]);
    let xyz = vec3(dot(light, vec3(1777u, 1541u, 778u)), dot(light, vec3(871u, 2929u, 296u)), dot(light, vec3(73u, 448u, 3575u)));
    let at = start + 256u + ((xyz + 2048u) >> vec3(12u));
    let roots = vec3<i32>(vec3(table[at.x], table[at.y], table[at.z]));
    (*layers).lab_l = (4733 * roots.y - 653 * 32768 + 262144) >> 19u;
    (*layers).lab_a = 128 + ((500 * (roots.x - roots.y) + 16384) >> 15u);
    (*layers).lab_b = 128 + ((200 * (roots.y - roots.z) + 16384) >> 15u);
}

fn layers_at(task: Task, item: vec2<u32>, in_group: vec2<u32>, surroundings: u32) -> array<vec4<u32>, WORDS> {
    var layers: Layers;
    let rgb = colour(task.input, item + HALO);
    layers.r = rgb.r;
    layers.g = rgb.g;
    layers.b = rgb.b;
    layers.luma = luma(rgb);
    layers.u = 128 + rgb.b - layers.luma;
    layers.v = 128 + rgb.r - layers.luma;
    set_hsv(&layers, rgb);
    if WANTS_LAB {
        set_lab(&layers, rgb, task.args.x);
    }
    if WANTS_FILTERS {
        set_filters(&layers, task.input, item + HALO - 1u);
    }
    if WANTS_GRADIENTS {
        set_gradient_layers(&layers, in_group, surroundings);
    }
    var bytes: array<vec4<u32>, WORDS>;
    for (var word = 0u; word < WORDS; word++) { // unrolled
        bytes[word] = vec4<u32>(clamp(chosen(layers, word), vec4(0), vec4(255)));
    }
    return bytes;
}

@compute @workgroup_size(GROUP.x, GROUP.y)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let place = locate(workgroup);
    let task = place.task;
    let corner = place.group * GROUP * BLOCK;
    if WANTS_GRADIENTS {
        for (var index = thread; index < PADDED.x * PADDED.y; index += THREADS) {
            let at = vec2(index % PADDED.x, index / PADDED.x);
            gradients[gradient_at(at)] = gradient(task.input, corner + at);
        }
        workgroupBarrier();
    }
    let block = vec2(thread % GROUP.x, thread / GROUP.x) * BLOCK;
    if any(corner + block >= task.size) {
        return;
    }
    var surroundings = vec4(CONTRAST_FLOOR);
    for (var row = 0u; WANTS_GRADIENTS && row < SIDE - 1u; row++) {
        surroundings += row_sums(block + vec2(0u, row));
    }
    for (var row = 0u; row < BLOCK_HEIGHT; row++) {
        if WANTS_GRADIENTS {
            surroundings += row_sums(block + vec2(0u, row + SIDE - 1u));
        }
        for (var column = 0u; column < BLOCK_WIDTH; column++) { // unrolled
            let at = block + vec2(column, row);
            take(task, corner + at, layers_at(task, corner + at, at, surroundings[column]));
        }
        if WANTS_GRADIENTS && row + 1u < BLOCK_HEIGHT {
            surroundings -= row_sums(block + vec2(0u, row));
        }
    }
    finish(task, (corner + block) / BLOCK);
}
