// One-sided Jacobi on a few matrices in workgroup memory: the start of geodesics.wgsl and logarithms.wgsl.
// A matrix has a thread for each pair of rows, and the pairs change as in a round-robin tournament.
// Constants: SIDE, MATRICES (in a workgroup).

const QUADS = (SIDE + 3u) / 4u;
const PAIRS = (SIDE + 1u) / 2u;
const LAST = 2u * PAIRS - 1u;
const MOST_SWEEPS = 20u;

// A row is QUADS vectors, with zeros after its last entry.
var<workgroup> rows: array<vec4<f32>, MATRICES * SIDE * QUADS>;
var<workgroup> rotations: atomic<u32>;
var<workgroup> rotations_seen: u32;

fn row_start(matrix_index: u32, row: u32) -> u32 {
    return (matrix_index * SIDE + row) * QUADS;
}

fn row_dot(first: u32, second: u32) -> f32 {
    var sum = 0.0;
    for (var quad = 0u; quad < QUADS; quad++) {
        sum += dot(rows[first + quad], rows[second + quad]);
    }
    return sum;
}

// Makes two rows orthogonal. Returns whether their cosine was past the tolerance.
fn rotate(first: u32, second: u32, tolerance: f32) -> bool {
    var dots = vec3(0.0);
    for (var quad = 0u; quad < QUADS; quad++) {
        let a = rows[first + quad];
        let b = rows[second + quad];
        dots += vec3(dot(a, a), dot(b, b), dot(a, b));
    }
    if dots.z * dots.z <= tolerance * tolerance * dots.x * dots.y {
        return false;
    }
    let gap = dots.y - dots.x;
    let tangent = select(-2.0, 2.0, gap >= 0.0) * dots.z / (abs(gap) + sqrt(gap * gap + 4.0 * dots.z * dots.z));
    // One step of Newton's method, as the error of `inverseSqrt` would stretch the rows at every turn.
    let estimate = inverseSqrt(1.0 + tangent * tangent);
    let cosine = estimate + 0.5 * estimate * (1.0 - estimate * estimate * (1.0 + tangent * tangent));
    for (var quad = 0u; quad < QUADS; quad++) {
        let a = rows[first + quad];
        let b = rows[second + quad];
        rows[first + quad] = cosine * (a - tangent * b);
        rows[second + quad] = cosine * (b + tangent * a);
    }
    return true;
}

// Every thread of the workgroup calls this, once it has written its rows.
fn orthogonalise(thread: u32, tolerance: f32) {
    let matrix_index = thread / PAIRS;
    let pair = thread % PAIRS;
    for (var sweep = 0u; sweep < MOST_SWEEPS; sweep++) {
        if thread == 0u {
            atomicStore(&rotations, 0u);
        }
        for (var turn = 0u; turn < LAST; turn++) {
            workgroupBarrier();
            let p = (turn + pair) % LAST;
            let q = select((turn + LAST - pair) % LAST, LAST, pair == 0u);
            if q < SIDE && rotate(row_start(matrix_index, p), row_start(matrix_index, q), tolerance) {
                atomicStore(&rotations, 1u);
            }
        }
        workgroupBarrier();
        if thread == 0u {
            rotations_seen = atomicLoad(&rotations);
        }
        if workgroupUniformLoad(&rotations_seen) == 0u {
            break;
        }
    }
}
