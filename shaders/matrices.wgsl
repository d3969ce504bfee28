// Float matrices from integral images. An item is one patch, and a workgroup shares out the channels,
// rows and entries of PATCHES of them.
// Constants: LAYERS, CHANNELS, PATCHES, BROWNIAN, CORRELATION.
// args.xy: where each axis starts in the table, as its cuts and then its stops. args.z: the pieces
// along a side of a patch. args.w: the pixels of a patch.

@group(0) @binding(2) var<storage, read> input: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;

const ENTRIES = LAYERS * (LAYERS + 1u) / 2u;

// Each channel's total. Products, and the layers' sums beside them, are about the whole `means`.
var<workgroup> totals: array<f32, PATCHES * CHANNELS>;
// Of each layer for a covariance, and of each row of distances for a Brownian matrix.
var<workgroup> means: array<f32, PATCHES * LAYERS>;
var<workgroup> row_energies: array<f32, PATCHES * LAYERS>;
var<workgroup> grand_means: array<f32, PATCHES>;
var<workgroup> scales: array<f32, PATCHES>;

// `stops` is left, top, right and bottom, in cuts.
fn box_sum(integrals: Plane, stops: vec4<u32>, channel: u32) -> u32 {
    return input[word_at(integrals, stops.zw, CHANNELS) + channel] - input[word_at(integrals, stops.xw, CHANNELS) + channel]
        - input[word_at(integrals, stops.zy, CHANNELS) + channel] + input[word_at(integrals, stops.xy, CHANNELS) + channel];
}

// A piece's sum, about the means of the patch in `slot`. Wrapping is harmless, as the result fits.
fn centred_sum(task: Task, stops: vec4<u32>, channel: u32, slot: u32) -> u32 {
    let area = (table[task.args.x + stops.z] - table[task.args.x + stops.x]) * (table[task.args.y + stops.w] - table[task.args.y + stops.y]);
    if channel < LAYERS {
        return box_sum(task.input, stops, channel) - u32(means[slot * LAYERS + channel]) * area;
    }
    let pair = triangle_place(channel - LAYERS, LAYERS);
    let mean = vec2(u32(means[slot * LAYERS + pair.x]), u32(means[slot * LAYERS + pair.y]));
    let rest = box_sum(task.input, stops, pair.x) - mean.x * area;
    return box_sum(task.input, stops, channel) - mean.x * box_sum(task.input, stops, pair.y) - mean.y * rest;
}

// A channel's total over the pieces of a patch, exact until it becomes a float.
fn total(task: Task, first_patch: vec2<u32>, slot: u32, channel: u32, centred: bool) -> f32 {
    let pieces = task.args.z;
    let first_stop = task.args.xy + task.input.size + min(first_patch + vec2(slot, 0u), task.size - 1u) * (pieces + 1u);
    var high = 0;
    var low = 0;
    for (var piece = 0u; piece < pieces * pieces; piece++) {
        let at = first_stop + vec2(piece % pieces, piece / pieces);
        let stops = vec4(table[at.x], table[at.y], table[at.x + 1u], table[at.y + 1u]);
        var sum: i32;
        if centred {
            sum = bitcast<i32>(centred_sum(task, stops, channel, slot));
        } else {
            sum = bitcast<i32>(box_sum(task.input, stops, channel));
        }
        low += sum & 0xffff;
        high += (sum >> 16u) + (low >> 16u);
        low &= 0xffff;
    }
    return f32(high) * 65536.0 + f32(low);
}

fn layer_distance(slot: u32, k: u32, l: u32) -> f32 {
    if k == l {
        return 0.0;
    }
    return totals[slot * CHANNELS + distance_channel(min(k, l), max(k, l), LAYERS)];
}

fn centred_square(slot: u32, k: u32, l: u32) -> f32 {
    let centred = layer_distance(slot, k, l) - means[slot * LAYERS + l] + (grand_means[slot] - means[slot * LAYERS + k]);
    return centred * centred;
}

// Leaves the means and the scale of each Brownian matrix.
fn double_centre(thread: u32) {
    let slot = thread / LAYERS;
    let k = thread % LAYERS;
    if slot < PATCHES {
        var sum = 0.0;
        for (var l = 0u; l < LAYERS; l++) {
            sum += layer_distance(slot, k, l);
        }
        means[thread] = sum / f32(LAYERS);
    }
    workgroupBarrier();
    if thread < PATCHES {
        var sum = 0.0;
        for (var l = 0u; l < LAYERS; l++) {
            sum += means[thread * LAYERS + l];
        }
        grand_means[thread] = sum / f32(LAYERS);
    }
    workgroupBarrier();
    if slot < PATCHES {
        var sum = 0.0;
        for (var l = 0u; l < LAYERS; l++) {
            sum += centred_square(slot, k, l);
        }
        row_energies[thread] = sum;
    }
    workgroupBarrier();
    if thread < PATCHES {
        var sum = 0.0;
        for (var l = 0u; l < LAYERS; l++) {
            sum += row_energies[thread * LAYERS + l];
        }
        // The energy is 0, and every entry with it, or else far above this.
        scales[thread] = f32(LAYERS * LAYERS) / max(sum, 1e-12);
    }
    workgroupBarrier();
}

fn covariance(slot: u32, k: u32, l: u32, pixels: u32) -> f32 {
    let first = slot * CHANNELS;
    let product = totals[first + LAYERS + triangle_entry(k, l, LAYERS)];
    return (product - totals[first + k] * totals[first + l] / f32(pixels)) / f32(max(pixels - 1u, 1u));
}

fn matrix_entry(slot: u32, k: u32, l: u32, pixels: u32) -> f32 {
    if BROWNIAN {
        return centred_square(slot, k, l) * scales[slot];
    }
    if !CORRELATION {
        return covariance(slot, k, l, pixels);
    }
    let variances = covariance(slot, k, k, pixels) * covariance(slot, l, l, pixels);
    if variances <= 0.0 {
        return 0.0;
    }
    return clamp(covariance(slot, k, l, pixels) * inverseSqrt(variances), -1.0, 1.0);
}

@compute @workgroup_size(GROUP.x, GROUP.y)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let place = locate(workgroup);
    let task = place.task;
    let first_patch = place.group * vec2(PATCHES, 1u);
    let pixels = task.args.w;
    if !BROWNIAN {
        if thread < PATCHES * LAYERS {
            means[thread] = round(total(task, first_patch, thread / LAYERS, thread % LAYERS, false) / f32(pixels));
        }
        workgroupBarrier();
    }
    for (var index = thread; index < PATCHES * CHANNELS; index += THREADS) {
        totals[index] = total(task, first_patch, index / CHANNELS, index % CHANNELS, !BROWNIAN);
    }
    workgroupBarrier();
    if BROWNIAN {
        double_centre(thread);
    }
    if first_patch.y >= task.size.y {
        return;
    }
    for (var index = thread; index < min(PATCHES, task.size.x - first_patch.x) * ENTRIES; index += THREADS) {
        let entry = triangle_place(index % ENTRIES, LAYERS);
        output[word_at(task.output, first_patch, ENTRIES) + index] = matrix_entry(index / ENTRIES, entry.x, entry.y, pixels);
    }
}
