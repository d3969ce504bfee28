// Integral images at every pixel, each word written once. Two coarse sets come first: one cut at every SQUARE-th
// column, which gives a square of corners its left edge, and one at every SQUARE-th row, which gives its top.
// An item is one channel of one square, and walks down it with a row of sums in registers.
// Constants: LAYERS, WORDS, CHANNELS, PRODUCT, SQUARE, STAGED (when a workgroup has whole squares).
// args: where the left edges start, the corners in a row of them, and where the tops start.

@group(0) @binding(2) var<storage, read> input: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<u32>;
@group(0) @binding(4) var<storage, read> edges: array<u32>;

const ROW = SQUARE * CHANNELS;

// A row of the workgroup's squares, which few channels would otherwise store in scraps. A gap after each square
// keeps them in different banks.
var<workgroup> staged: array<u32, (SQUARE + 1u) * THREADS>;

// The two layers of a channel. A layer's own sum names it twice.
fn layers_of(channel: u32) -> vec2<u32> {
    if channel < LAYERS {
        return vec2(channel);
    }
    return triangle_place(channel - LAYERS, LAYERS - u32(!PRODUCT)) + vec2(0u, u32(!PRODUCT));
}

fn term(pixel: u32, layers: vec2<u32>, own: bool) -> u32 {
    let words = select(layers / 4u, vec2(0u), WORDS == 1u);
    let both = (vec2(input[pixel + words.x], input[pixel + words.y]) >> (layers % 4u * 8u)) & vec2(255u, select(255u, 0u, own));
    if PRODUCT {
        return both.x * (both.y + u32(own));
    }
    return max(both.x, both.y) - min(both.x, both.y);
}

@compute @workgroup_size(GROUP.x, GROUP.y)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let item = item_of(workgroup, local);
    let task = item.task;
    let pixels = task.input.size;
    let square = min(vec2(item.at.x / CHANNELS, item.at.y), pixels / SQUARE);
    let corner = square * SQUARE;
    let channel = item.at.x % CHANNELS;
    let layers = layers_of(channel);
    let lefts = Plane(vec2(task.args.y, 0u), task.args.x + channel);
    let tops = Plane(task.output.size, task.args.z + channel);

    // What each corner has beyond the one on the left edge.
    var sums: array<u32, SQUARE>;
    for (var x = 1u; x < SQUARE; x++) { // unrolled
        sums[x] = edges[word_at(tops, vec2(min(corner.x + x, pixels.x), square.y), CHANNELS)] - edges[word_at(tops, vec2(corner.x, square.y), CHANNELS)];
    }
    for (var row = 0u; row < SQUARE; row++) {
        let y = item.at.y * SQUARE + row;
        let left = edges[word_at(lefts, vec2(square.x, min(y, pixels.y)), CHANNELS)];
        let first_word = word_at(task.output, vec2(0u, y), CHANNELS);
        let row_words = select(0u, task.output.size.x * CHANNELS, y <= pixels.y);
        if STAGED {
            for (var x = 0u; x < SQUARE; x++) { // unrolled
                staged[local.x / CHANNELS * (ROW + CHANNELS) + x * CHANNELS + channel] = left + sums[x];
            }
            workgroupBarrier();
            for (var x = 0u; x < SQUARE; x++) { // unrolled
                let index = x * THREADS + local.x;
                let word = (item.at.x - local.x) * SQUARE + index;
                if word < row_words {
                    output[first_word + word] = staged[index + index / ROW * CHANNELS];
                }
            }
            workgroupBarrier();
        } else {
            for (var x = 0u; x < SQUARE; x++) { // unrolled
                let word = item.at.x / CHANNELS * ROW + x * CHANNELS + channel;
                if word < row_words {
                    output[first_word + word] = left + sums[x];
                }
            }
        }
        let first_pixel = word_at(task.input, vec2(0u, min(y, pixels.y - 1u)), WORDS);
        var along = 0u;
        for (var x = 1u; x < SQUARE; x++) { // unrolled
            along += term(first_pixel + min(corner.x + x - 1u, pixels.x - 1u) * WORDS, layers, channel < LAYERS);
            sums[x] += along;
        }
    }
}
