// Features for trees: zeros, the layers' means over squares of 1, 2 and more cells, and signed Brownian
// entries. The output is (row, plane, column), with four columns to a word.
// Constants: LAYERS, PLANES, SQUARES (how many sizes), ENTRY_SCALE, DOUBLED (a bit for each layer whose mean is).

const WORDS = (PLANES + 3u) / 4u;

// (word, thread), with four planes to a word. Neighbours swap their bytes through it.
var<workgroup> staged: array<u32, WORDS * THREADS>;
// The planes so far, which start with the zeros, and the word that they are filling.
var<private> planes = 1u;
var<private> filling = 0u;

fn add_plane(thread: u32, byte: u32) {
    filling |= byte << (8u * (planes % 4u));
    planes++;
    if planes % 4u == 0u || planes == PLANES {
        staged[(planes - 1u) / 4u * THREADS + thread] = filling;
        filling = 0u;
    }
}

fn add_means(cells: Plane, corner: vec2<u32>, thread: u32) {
    for (var power = 0u; power < SQUARES; power++) { // unrolled
        let side = 1u << power;
        var sums: array<u32, OWN_WORDS>;
        for (var cell = 0u; cell < side * side; cell++) {
            let first = cell_at(cells, corner + (SPAN - side) / 2u, side, cell);
            for (var word = 0u; word < OWN_WORDS; word++) { // unrolled
                sums[word] += input[first + word * cells.size.x];
            }
        }
        for (var layer = 0u; layer < LAYERS; layer++) { // unrolled
            add_plane(thread, min(half_of(sums[layer / 2u], layer % 2u) >> (4u + 2u * power - ((DOUBLED >> layer) & 1u)), 255u));
        }
    }
}

fn add_entries(cells: Plane, corner: vec2<u32>, thread: u32) {
    let square = centre(cells, corner) >> 6u;
    // A driver's root may be off by one either way.
    var norm = u32(sqrt(f32(square)));
    norm = norm + u32((norm + 1u) * (norm + 1u) <= square) - u32(norm * norm > square);
    let gain = i32((ENTRY_SCALE << 13u) / max(norm, 1u));
    for (var k = 0u; k < PAIRED; k++) { // unrolled
        for (var l = k; l < PAIRED; l++) { // unrolled
            add_plane(thread, u32(clamp(128 + ((entries[triangle_entry(k, l, PAIRED)] * gain) >> 16u), 0, 255)));
        }
    }
}

@compute @workgroup_size(GROUP.x, GROUP.y)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let item = item_of(workgroup, local);
    let task = item.task;
    let thread = local.y * GROUP.x + local.x;
    let corner = min(item.at, task.size - 1u);
    add_means(task.input, corner, thread);
    add_entries(task.input, corner, thread);
    workgroupBarrier();
    if item.at.y >= task.size.y {
        return;
    }
    // Of four neighbours, each stores every fourth plane for them all.
    for (var plane = thread % 4u; plane < PLANES; plane += 4u) {
        let first = plane / 4u * THREADS + thread / 4u * 4u;
        let words = vec4(staged[first], staged[first + 1u], staged[first + 2u], staged[first + 3u]);
        output[word_at(task.output, vec2(item.at.x / 4u, item.at.y * PLANES + plane), 1u)] = word_of((words >> vec4(8u * (plane % 4u))) & vec4(255u));
    }
}
