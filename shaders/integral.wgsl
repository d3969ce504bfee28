// Running sums along one axis, in place: once across and once down make the integral images.
// Cell (x, y) starts out at corner (x + 1, y + 1). An item is one channel of one row or column, so neighbouring
// invocations touch neighbouring words, and no workgroup waits for another. Its line is shared by a column
// of the workgroup, as one invocation alone would wait for memory at every step.
// Constants: RUN, the loads that go out before any of them is needed. args.x: the channels. args.y: 1 to sum down.

@group(0) @binding(3) var<storage, read_write> output: array<u32>;

var<workgroup> totals: array<u32, THREADS>;

@compute @workgroup_size(GROUP.x, GROUP.y)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let place = locate(workgroup);
    let task = place.task;
    let item = place.group * vec2(GROUP.x, 1u) + vec2(local.x, 0u);
    let channels = task.args.x;
    let down = task.args.y == 1u;
    let line = item.x / channels;
    let stride = select(1u, task.output.size.x, down) * channels;
    let first = word_at(task.output, select(vec2(0u, line), vec2(line, 0u), down), channels) + item.x % channels;
    let corners = select(0u, select(task.output.size.x, task.output.size.y, down), all(item < task.size));
    let share = (corners + GROUP.y - 1u) / GROUP.y;
    let start = local.y * share;
    let end = min(start + share, corners);

    var sum = 0u;
    for (var at = start; at < end; at += RUN) {
        for (var step = 0u; step < RUN; step++) { // unrolled
            sum += select(0u, output[first + min(at + step, end - 1u) * stride], at + step < end && at + step > 0u);
        }
    }
    totals[local.y * GROUP.x + local.x] = sum;
    workgroupBarrier();
    sum = 0u;
    for (var before = 0u; before < local.y; before++) {
        sum += totals[before * GROUP.x + local.x];
    }
    for (var at = start; at < end; at += RUN) {
        var cells: array<u32, RUN>;
        for (var step = 0u; step < RUN; step++) { // unrolled
            cells[step] = output[first + min(at + step, end - 1u) * stride];
        }
        for (var step = 0u; step < RUN; step++) { // unrolled
            sum += select(0u, cells[step], at + step > 0u);
            if at + step < end {
                output[first + (at + step) * stride] = sum;
            }
        }
    }
}
