// Geodesic distances from factored matrices. An item is one pair. The input has the left side's matrices
// and then the right side's, each as SIDE rows and a vector that starts with its exponent.
// Constants: COSINE, and those of jacobi.wgsl.

@group(0) @binding(2) var<storage, read> input: array<vec4<f32>>;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;

const STRIDE = SIDE * QUADS + 1u;

fn product_entry(whitener: u32, root_row: u32, column: u32) -> f32 {
    var sum = 0.0;
    for (var quad = 0u; quad < select(0u, QUADS, column < SIDE); quad++) {
        sum += dot(input[root_row + quad], input[whitener + column * QUADS + quad]);
    }
    return sum;
}

@compute @workgroup_size(GROUP.x, GROUP.y)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let place = locate(workgroup);
    let task = place.task;
    let own = thread / PAIRS;
    let item = place.group * vec2(MATRICES, 1u) + vec2(own, 0u);
    let whitener = min(item.y, task.size.y - 1u) * STRIDE;
    let root = (task.size.y + min(item.x, task.size.x - 1u)) * STRIDE;
    for (var index = thread % PAIRS; index < SIDE * QUADS; index += PAIRS) {
        let row = root + index / QUADS * QUADS;
        let column = index % QUADS * 4u;
        rows[row_start(own, 0u) + index] = vec4(
            product_entry(whitener, row, column),
            product_entry(whitener, row, column + 1u),
            product_entry(whitener, row, column + 2u),
            product_entry(whitener, row, column + 3u),
        );
    }
    orthogonalise(thread, COSINE);

    if thread % PAIRS == 0u && all(item < task.size) {
        let offset = input[root + STRIDE - 1u].x - input[whitener + STRIDE - 1u].x;
        var total = 0.0;
        for (var row = 0u; row < SIDE; row++) {
            let logarithm = log2(row_dot(row_start(own, row), row_start(own, row))) + offset;
            total += logarithm * logarithm;
        }
        output[word_at(task.output, item, 1u)] = sqrt(total) * log(2.0);
    }
}
