// Window scores, and a list of those that reach the floor. An item is four windows, one patch apart
// down a column: each feature that it loads then meets four weights, which slide through a register.
// Constants: PAIRS, PATCH_COLUMNS, PATCH_ROWS, STEP (the cells from one patch to the next).
// args.x: the floor.

@group(0) @binding(4) var<storage, read> weights: array<u32>;

fn halves(word: u32) -> vec2<i32> {
    return bitcast<vec2<i32>>(vec2(word << 16u, word)) >> vec2(16u);
}

fn report(task: Task, window: vec2<u32>, score: i32) {
    if window.y < task.output.size.y && score >= bitcast<i32>(task.args.x) {
        append(word_at(task.output, window, 1u), score, vec4(0));
    }
}

@compute @workgroup_size(GROUP.x, GROUP.y)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let item = item_of(workgroup, local);
    let task = item.task;
    if item.spare {
        return;
    }
    let first = vec2(item.at.x, item.at.y / STEP * 4u * STEP + item.at.y % STEP);

    var scores = vec4(0);
    for (var line = 0u; line < PATCH_COLUMNS * PAIRS; line++) {
        let x = first.x + line / PAIRS * STEP;
        var even_weights = vec4(0);
        var odd_weights = vec4(0);
        for (var row = 0u; row < PATCH_ROWS + 3u; row++) { // unrolled
            let weight = halves(select(0u, weights[line * PATCH_ROWS + min(row, PATCH_ROWS - 1u)], row < PATCH_ROWS));
            even_weights = vec4(weight.x, even_weights.xyz);
            odd_weights = vec4(weight.y, odd_weights.xyz);
            let y = min(first.y + row * STEP, task.input.size.y - 1u);
            let feature = halves(input[word_at(task.input, vec2(x, y * PAIRS + line % PAIRS), 1u)]);
            scores += feature.x * even_weights + feature.y * odd_weights;
        }
    }
    report(task, first, scores.x);
    report(task, first + vec2(0u, STEP), scores.y);
    report(task, first + vec2(0u, 2u * STEP), scores.z);
    report(task, first + vec2(0u, 3u * STEP), scores.w);
}
