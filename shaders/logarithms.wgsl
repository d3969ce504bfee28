// Matrix logarithms. An item is one matrix A, given as the SIDE rows of a root G with
// GᵀG = A / scale + shift·I, and then the vector (shift, absolute floor, ln scale, relative floor).
// The eigenvalues of A / scale are raised to both floors.
// Constants: COSINE, and those of jacobi.wgsl.

@group(0) @binding(2) var<storage, read> input: array<vec4<f32>>;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;

const STRIDE = SIDE * QUADS + 1u;
const ENTRIES = SIDE * (SIDE + 1u) / 2u;

// Each row's squared length, and then the weight of its outer product.
var<workgroup> weights: array<f32, MATRICES * SIDE>;
// Taken about the middle of their range, the logarithms multiply the rows' errors least.
var<workgroup> middles: array<f32, MATRICES>;

@compute @workgroup_size(GROUP.x, GROUP.y)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let place = locate(workgroup);
    let task = place.task;
    let own = thread / PAIRS;
    let item = place.group * vec2(MATRICES, 1u) + vec2(own, 0u);
    let root = min(item.x, task.size.x - 1u) * STRIDE;
    for (var index = thread % PAIRS; index < SIDE * QUADS; index += PAIRS) {
        rows[row_start(own, 0u) + index] = input[root + index];
    }
    orthogonalise(thread, COSINE);

    let shift = input[root + STRIDE - 1u].x;
    if thread % PAIRS == 0u {
        var extremes = vec2(3e38, 0.0);
        for (var row = 0u; row < SIDE; row++) {
            let squared = row_dot(row_start(own, row), row_start(own, row));
            weights[own * SIDE + row] = squared;
            extremes = vec2(min(extremes.x, squared), max(extremes.y, squared));
        }
        let least = max(input[root + STRIDE - 1u].y, input[root + STRIDE - 1u].w * (extremes.y - shift));
        let middle = sqrt(max(extremes.x - shift, least) * max(extremes.y - shift, least));
        for (var row = own * SIDE; row < (own + 1u) * SIDE; row++) {
            weights[row] = log(max(weights[row] - shift, least) / middle) / weights[row];
        }
        middles[own] = log(middle) + input[root + STRIDE - 1u].z;
    }
    workgroupBarrier();
    if any(item >= task.size) {
        return;
    }
    for (var entry = thread % PAIRS; entry < ENTRIES; entry += PAIRS) {
        let at = triangle_place(entry, SIDE);
        var sum = 0.0;
        for (var row = 0u; row < SIDE; row++) {
            let start = row_start(own, row);
            sum += weights[own * SIDE + row] * rows[start + at.x / 4u][at.x % 4u] * rows[start + at.y / 4u][at.y % 4u];
        }
        output[word_at(task.output, item, ENTRIES) + entry] = sum + select(0.0, middles[own], at.x == at.y);
    }
}
