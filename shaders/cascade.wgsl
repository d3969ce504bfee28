// Boosted trees in a soft cascade. Before each gate, a workgroup shares its survivors' trees out among all
// its threads; after it, it compacts them. So the threads stay busy whether it has every window left or one.
//
// Survivors crowd around objects, and would keep a few workgroups long after the rest. So the first dispatch,
// whose items are windows, hands them on at a gate, as far as there is room. The LATE one takes them in batches.
// Constants: PLANES, DEPTH, LATE, BATCH, and the function `rank`.
// args: where the gates start in the table, the gate to hand on at, where that list starts, and its room.

// A tree is a node for each leaf, the last one spare. A node has a word for each byte that it compares: from the
// lowest bit, the byte's line in 16 bits and its column in 8. Above those are the node's threshold, and a leaf.
@group(0) @binding(4) var<storage, read> nodes: array<vec2<u32>>;

const LEAVES = 1u << DEPTH;

// Where a window's features start, and how long their lines are, in bytes; and the thread that owns it.
var<workgroup> survivors: array<vec2<u32>, THREADS>;
var<workgroup> owners: array<u32, THREADS>;
var<workgroup> survivor_count: u32;
var<workgroup> passed: atomic<u32>;
// For each thread's window: four offsets, then its score.
var<workgroup> sums: array<atomic<i32>, 5u * THREADS>;

fn feature(window: vec2<u32>, address: u32) -> i32 {
    let byte = window.x + (address & 0xffffu) * window.y + ((address >> 16u) & 255u);
    return i32((input[byte / 4u] >> (byte % 4u * 8u)) & 255u);
}

fn leaf(window: vec2<u32>, tree: u32) -> i32 {
    var at = 0u;
    for (var level = 0u; level < DEPTH; level++) { // unrolled
        let node = nodes[tree * LEAVES + at];
        at = 2u * at + 1u + u32(feature(window, node.x) - feature(window, node.y) > i32(node.x >> 24u));
    }
    return bitcast<i32>(nodes[tree * LEAVES + at + 1u - LEAVES].y) >> 24u;
}

// Adds every `step`th tree of a range to one of the survivors' sums.
fn add_trees(thread: u32, count: u32, trees: vec2<u32>, step: u32, sum: u32) {
    let helpers = THREADS / count;
    if thread < helpers * count {
        let window = survivors[thread % count];
        var total = 0;
        for (var tree = trees.x + thread / count * step; tree < trees.y; tree += helpers * step) {
            total += leaf(window, tree);
        }
        atomicAdd(&sums[sum * THREADS + owners[thread % count]], total);
    }
}

// Lists the windows that their threads keep, and returns how many they are. Every thread calls it.
fn compact(thread: u32, window: vec2<u32>, keep: bool) -> u32 {
    let place = rank(keep);
    if keep {
        survivors[place] = window;
        owners[place] = thread;
    }
    workgroupBarrier();
    if thread == 0u {
        survivor_count = atomicExchange(&passed, 0u);
    }
    return workgroupUniformLoad(&survivor_count);
}

fn sum_of(thread: u32, sum: u32) -> i32 {
    return atomicLoad(&sums[sum * THREADS + thread]);
}

// Whether the second dispatch takes a window over. Its `offsets` say where its features are.
fn hand_on(task: Task, window: Hit) -> bool {
    let place = atomicAdd(&output.offered, 1u);
    if place < task.args.w {
        output.list[task.args.z + place] = window;
    }
    return place < task.args.w;
}

@compute @workgroup_size(GROUP.x, GROUP.y)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let place = locate(workgroup);
    let task = place.task;
    var own: Hit;
    var alive: bool;
    if LATE {
        let index = (place.group.y * task.groups_across + place.group.x) * BATCH + thread;
        alive = thread < BATCH && index < min(atomicLoad(&output.offered), task.args.w);
        if alive {
            own = output.list[task.args.z + index];
        }
    } else {
        let at = place.group * GROUP + vec2(thread % GROUP.x, thread / GROUP.x);
        let start = 4u * word_at(task.input, vec2(0u, at.y * PLANES), 1u) + at.x;
        own = Hit(word_at(task.output, at, 1u), 0, vec2(start, 4u * task.input.size.x));
        alive = all(at < task.size);
    }
    for (var sum = 0u; sum < 5u; sum++) { // unrolled
        atomicStore(&sums[sum * THREADS + thread], select(0, own.score, sum == 4u));
    }
    if thread == 0u {
        atomicStore(&passed, 0u);
    }
    workgroupBarrier();

    // The table has the numbers of gates and of trees; then a first tree, and each gate's floor and next tree.
    let gates = table[task.args.x];
    let ends = task.args.x + 2u;
    var count = compact(thread, own.offsets, alive);
    for (var gate = select(0u, task.args.y, LATE); gate < gates && count > 0u; gate++) {
        add_trees(thread, count, vec2(table[ends + 2u * gate], table[ends + 2u * gate + 2u]), 1u, 4u);
        workgroupBarrier();
        own.score = sum_of(thread, 4u);
        alive = alive && own.score >= bitcast<i32>(table[ends + 2u * gate + 1u]);
        if !LATE && alive && gate + 1u == task.args.y {
            alive = !hand_on(task, own);
        }
        count = compact(thread, own.offsets, alive);
    }
    for (var axis = 0u; axis < 4u && count > 0u; axis++) {
        add_trees(thread, count, vec2(table[ends + 2u * gates] + axis, table[task.args.x + 1u]), 4u, axis);
    }
    workgroupBarrier();
    if alive {
        append(own.window, own.score, vec4(sum_of(thread, 0u), sum_of(thread, 1u), sum_of(thread, 2u), sum_of(thread, 3u)));
    }
}
