// Stores each pixel's layers, four to a word.

fn take(task: Task, pixel: vec2<u32>, layers: array<vec4<u32>, WORDS>) {
    if all(pixel < task.size) {
        for (var word = 0u; word < WORDS; word++) { // unrolled
            output[word_at(task.output, pixel, WORDS) + word] = word_of(layers[word]);
        }
    }
}

fn finish(task: Task, block: vec2<u32>) {}
