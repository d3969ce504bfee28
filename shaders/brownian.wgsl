// A patch's integer Brownian matrix, from the output of `cell_sums.wgsl`. An item is one patch, whose
// matrix stays in registers. `shares.wgsl` or `bytes.wgsl` follows, and finishes it.
// Constants: PAIRED, SPAN (the cells along a patch), OWN_WORDS, CELL_WORDS, ENTRY_BITS.

@group(0) @binding(2) var<storage, read> input: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<u32>;

const ENTRIES = PAIRED * (PAIRED + 1u) / 2u;

// The upper triangle, and a zero.
var<private> entries: array<i32, ENTRIES + 1u>;

// The first word of one of the cells in a square.
fn cell_at(cells: Plane, corner: vec2<u32>, side: u32, cell: u32) -> u32 {
    return word_at(cells, vec2(corner.x + cell % side, (corner.y + cell / side) * CELL_WORDS), 1u);
}

fn half_of(word: u32, half: u32) -> u32 {
    return (word >> (16u * half)) & 0xffffu;
}

// Fills `entries` with the double-centred distances, cut to ENTRY_BITS. Returns the sum of the full matrix's squares.
fn centre(cells: Plane, corner: vec2<u32>) -> u32 {
    // A patch's sums still fit 16 bits.
    var sums: array<u32, CELL_WORDS>;
    for (var cell = 0u; cell < SPAN * SPAN; cell++) {
        let first = cell_at(cells, corner, SPAN, cell);
        for (var word = OWN_WORDS; word < CELL_WORDS; word++) { // unrolled
            sums[word] += input[first + word * cells.size.x];
        }
    }
    var rows: array<i32, PAIRED + 1u>;
    var total = 0;
    var largest = 0;
    var pair = 2u * OWN_WORDS;
    for (var k = 0u; k < PAIRED; k++) { // unrolled
        for (var l = k + 1u; l < PAIRED; l++) { // unrolled
            let distance = i32(half_of(sums[pair / 2u], pair % 2u));
            entries[triangle_entry(k, l, PAIRED)] = distance;
            rows[k] += distance;
            rows[l] += distance;
            pair++;
        }
        total += rows[k];
        largest = max(largest, rows[k]);
    }

    const N = i32(PAIRED);
    // Centred L1 distances are negative semidefinite, so the peak lies on the diagonal. It is lifted to
    // bit 30. The terms may wrap, as their sum fits.
    let lift = 1i << (u32(countLeadingZeros(max(2 * N * largest - total, 1))) - 1u);
    var energy = 0;
    for (var k = 0u; k < PAIRED; k++) { // unrolled
        let offset = lift * total - lift * N * rows[k];
        for (var l = k; l < PAIRED; l++) { // unrolled
            let at = triangle_entry(k, l, PAIRED);
            entries[at] = (lift * (N * N) * entries[at] - lift * N * rows[l] + offset) >> (31u - ENTRY_BITS);
            energy += select(2, 1, k == l) * entries[at] * entries[at];
        }
    }
    return u32(energy);
}
