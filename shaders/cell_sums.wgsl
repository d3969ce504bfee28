// A scan's pair sums. A block is one cell, whose layers go straight from registers to its sums.
// The output is (row, word, column), with two sums of 16 bits in a word: the layers' own, then the distances.
// Constants: LAYERS, PAIRED (the first layers, which have distances), OWN_WORDS, CELL_WORDS.

// Floats hold these sums exactly, and add them at twice the integer rate.
var<private> distances: array<f32, 2u * (CELL_WORDS - OWN_WORDS) + 1u>;
var<private> own: array<u32, OWN_WORDS>;

fn take(task: Task, pixel: vec2<u32>, layers: array<vec4<u32>, WORDS>) {
    for (var word = 0u; word < OWN_WORDS; word++) { // unrolled
        own[word] += layers[word / 2u][word % 2u * 2u] + (layers[word / 2u][word % 2u * 2u + 1u] << 16u);
    }
    var pair = 0u;
    for (var k = 0u; k < PAIRED; k++) { // unrolled
        let first = biased_floats(layers[k / 4u])[k % 4u];
        for (var l = k + 1u; l < PAIRED; l++) { // unrolled
            distances[pair] += abs(first - biased_floats(layers[l / 4u])[l % 4u]);
            pair++;
        }
    }
}

fn finish(task: Task, cell: vec2<u32>) {
    let first = word_at(task.output, vec2(cell.x, cell.y * CELL_WORDS), 1u);
    for (var word = 0u; word < OWN_WORDS; word++) { // unrolled
        output[first + word * task.output.size.x] = own[word];
    }
    for (var word = OWN_WORDS; word < CELL_WORDS; word++) { // unrolled
        let pair = 2u * (word - OWN_WORDS);
        output[first + word * task.output.size.x] = u32(distances[pair]) | (u32(distances[pair + 1u]) << 16u);
    }
}
