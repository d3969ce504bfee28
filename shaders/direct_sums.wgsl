// The moments of pieces of float layers. An item is one piece and one block of the matrix: four layers
// against four. A piece's output is its layers' pivots, then their means less the pivots, then the pairs.
// Constants: LAYERS, WORDS (the vectors of a pixel), CHANNELS, PRODUCT.
// args.x: where the pieces start in the table, as x, y, width, height and two shifts each.
// args.yz: which layers are x and y.

@group(0) @binding(2) var<storage, read> input: array<vec4<f32>>;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;

const BLOCKS = WORDS * (WORDS + 1u) / 2u;

// Four layers of one piece.
struct Block {
    first_pixel: u32,
    row_stride: u32,
    shift: vec4<f32>,
}

fn block(task: Task, piece: u32, word: u32) -> Block {
    let layers = 4u * word + vec4(0u, 1u, 2u, 3u);
    let shifts = bitcast<vec2<f32>>(vec2(table[piece + 4u], table[piece + 5u]));
    let shift = shifts.x * vec4<f32>(layers == vec4(task.args.y)) + shifts.y * vec4<f32>(layers == vec4(task.args.z));
    return Block(word_at(task.input, vec2(table[piece], table[piece + 1u]), WORDS) + word, task.input.size.x * WORDS, shift);
}

fn value(layers: Block, x: u32, y: u32) -> vec4<f32> {
    return input[layers.first_pixel + y * layers.row_stride + x * WORDS] + layers.shift;
}

// Near the mean. It is found about the first pixel, so that a constant layer's is exactly its value.
fn pivot(layers: Block, size: vec2<u32>) -> vec4<f32> {
    let first = value(layers, 0u, 0u);
    var sum = vec4(0.0);
    for (var y = 0u; y < size.y; y++) {
        for (var x = 0u; x < size.x; x++) {
            sum += value(layers, x, y) - first;
        }
    }
    return first + sum / f32(size.x * size.y);
}

fn outer(a: vec4<f32>, b: vec4<f32>) -> mat4x4<f32> {
    return mat4x4(a.x * b, a.y * b, a.z * b, a.w * b);
}

@compute @workgroup_size(GROUP.x, GROUP.y)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let item = item_of(workgroup, local);
    let task = item.task;
    if item.spare {
        return;
    }
    let piece = task.args.x + 6u * (item.at.x / BLOCKS);
    let size = vec2(table[piece + 2u], table[piece + 3u]);
    let words = triangle_place(item.at.x % BLOCKS, WORDS);
    let rows = block(task, piece, words.x);
    let columns = block(task, piece, words.y);
    let row_pivot = pivot(rows, size);
    let column_pivot = pivot(columns, size);

    var sums = mat4x4<f32>();
    var row_rest = vec4(0.0);
    var column_rest = vec4(0.0);
    for (var y = 0u; y < size.y; y++) {
        // Each row starts afresh, which keeps rounding errors from piling up.
        var run = mat4x4<f32>();
        for (var x = 0u; x < size.x; x++) {
            let a = value(rows, x, y);
            let b = value(columns, x, y);
            row_rest += a - row_pivot;
            column_rest += b - column_pivot;
            if PRODUCT {
                run += outer(a - row_pivot, b - column_pivot);
            } else {
                run += mat4x4(abs(a.x - b), abs(a.y - b), abs(a.z - b), abs(a.w - b));
            }
        }
        sums += run;
    }
    let drift = row_rest / f32(size.x * size.y);
    if PRODUCT {
        sums -= outer(drift, column_rest);
    }

    let start = task.output.offset + item.at.x / BLOCKS * (LAYERS + CHANNELS);
    for (var k = 4u * words.x; k < min(4u * words.x + 4u, LAYERS); k++) {
        if words.x == words.y {
            output[start + k] = row_pivot[k % 4u];
            output[start + LAYERS + k] = drift[k % 4u];
        }
        for (var l = max(4u * words.y, k + u32(!PRODUCT)); l < min(4u * words.y + 4u, LAYERS); l++) {
            let channel = select(distance_channel(k, l, LAYERS), LAYERS + triangle_entry(k, l, LAYERS), PRODUCT);
            output[start + LAYERS + channel] = sums[k % 4u][l % 4u];
        }
    }
}
