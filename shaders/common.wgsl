// What every stage starts with. The host puts constants in front: GROUP, the shape of a workgroup,
// and those that each stage lists. It also writes out the loops that are marked `// unrolled`, so that the
// arrays which they index stay in registers.

// A dense image within a buffer. `offset` counts words; `size` counts pixels, cells or patches.
struct Plane {
    size: vec2<u32>,
    offset: u32,
}

// One rectangle of work. A dispatch runs a list of them, so all the levels of a pyramid go at once.
struct Task {
    input: Plane,
    @align(16) output: Plane,
    // The items to compute.
    @align(16) size: vec2<u32>,
    first_group: u32,
    groups_across: u32,
    // Each stage says what these mean.
    args: vec4<u32>,
}

struct Tasks {
    count: u32,
    dispatch_width: u32,
    @align(16) list: array<Task, MAX_TASKS>,
}

@group(0) @binding(0) var<uniform> tasks: Tasks;
// Cuts, stops and gates, at offsets that a task's arguments give.
@group(0) @binding(1) var<storage, read> table: array<u32>;

const THREADS = GROUP.x * GROUP.y;

// A workgroup's task, and its column and row among that task's workgroups.
struct Place {
    task: Task,
    group: vec2<u32>,
}

// Spare workgroups at the end of a dispatch land below the last task's last row.
fn locate(workgroup: vec3<u32>) -> Place {
    let index = workgroup.y * tasks.dispatch_width + workgroup.x;
    var low = 0u;
    var high = tasks.count;
    while high - low > 1u {
        let middle = (low + high) / 2u;
        if tasks.list[middle].first_group <= index {
            low = middle;
        } else {
            high = middle;
        }
    }
    let task = tasks.list[low];
    let within = index - task.first_group;
    return Place(task, vec2(within % task.groups_across, within / task.groups_across));
}

// An invocation's place in a stage that gives each of them one item.
struct Item {
    task: Task,
    at: vec2<u32>,
    spare: bool,
}

fn item_of(workgroup: vec3<u32>, local: vec3<u32>) -> Item {
    let place = locate(workgroup);
    let at = place.group * GROUP + local.xy;
    return Item(place.task, at, any(at >= place.task.size));
}

// The first word of an item that is `depth` words long.
fn word_at(plane: Plane, at: vec2<u32>, depth: u32) -> u32 {
    return plane.offset + (at.y * plane.size.x + at.x) * depth;
}

fn bytes_of(word: u32) -> vec4<u32> {
    return (vec4(word) >> vec4(0u, 8u, 16u, 24u)) & vec4(255u);
}

fn word_of(bytes: vec4<u32>) -> u32 {
    return bytes.x | (bytes.y << 8u) | (bytes.z << 16u) | (bytes.w << 24u);
}

// Bytes plus 2²³, whose differences are exact, with no conversion instruction.
fn biased_floats(bytes: vec4<u32>) -> vec4<f32> {
    return bitcast<vec4<f32>>(bytes | vec4(0x4b000000u));
}

// The row and column of an entry of an upper triangle with `n` rows.
fn triangle_place(entry: u32, n: u32) -> vec2<u32> {
    let from_end = n * (n + 1u) / 2u - 1u - entry;
    // Rows change where 8·from_end + 1 is a square. Adding 4 more keeps clear of a root's rounding.
    let row = (u32(sqrt(f32(8u * from_end + 5u))) - 1u) / 2u;
    return vec2(n - 1u - row, n - 1u - (from_end - row * (row + 1u) / 2u));
}

// The entry at row `k` and column `l`, for k ≤ l.
fn triangle_entry(k: u32, l: u32, n: u32) -> u32 {
    return k * n - k * (k + 1u) / 2u + l;
}

// The channel of |L_k − L_l|, for k < l. The layers' own sums come first.
fn distance_channel(k: u32, l: u32, n: u32) -> u32 {
    return n + triangle_entry(k, l, n) - k - 1u;
}
