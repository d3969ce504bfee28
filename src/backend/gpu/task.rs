//! The host's side of the structures in `shaders/common.wgsl`.

use crate::Size;
use crate::plan::Level;

/// With its header, a list of tasks fills 16 KiB of uniforms.
pub const MAX_TASKS: usize = 255;
pub const LIST_BYTES: usize = 16 << 10;
/// One axis of a dispatch ends here, so more workgroups are laid out in rows.
const LONGEST_DISPATCH: usize = 65_535;

/// A dense image within a buffer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Plane {
    pub size: Size,
    /// In words.
    pub offset: usize,
}

/// One rectangle of a kernel's work.
#[derive(Clone, Copy, Debug)]
pub struct Task {
    pub input: Plane,
    pub output: Plane,
    /// The items to compute.
    pub size: Size,
    pub args: [usize; 4],
}

impl Task {
    /// A task with an item for each of the output's.
    pub fn new(input: Plane, output: Plane) -> Self {
        Self { input, output, size: output.size, args: [0; 4] }
    }

    pub fn resize(octave: Plane, level: &Level, output: Plane) -> Self {
        let ([x, y], [x_fraction, y_fraction]) =
            (level.origin.map(|at| at >> 16), level.origin.map(|at| at & 0xffff));
        Self {
            args: [x, y, x_fraction | y_fraction << 16, level.step].map(|arg| arg as usize),
            ..Self::new(octave, output)
        }
    }
}

/// Appends a list of tasks to `words`, and returns the workgroups that it takes at `items` to each.
pub fn encode(tasks: &[Task], items: Size, words: &mut Vec<u32>) -> Size {
    let all: usize = tasks.iter().map(|task| task.size.zip(items, usize::div_ceil).area()).sum();
    let rows = all.div_ceil(LONGEST_DISPATCH);
    let dispatch = Size::new(all.div_ceil(rows), rows);
    words.extend([tasks.len() as u32, dispatch.width as u32, 0, 0]);
    let mut first_group = 0;
    for task in tasks {
        let groups = task.size.zip(items, usize::div_ceil);
        let [input, output] = [task.input, task.output]
            .map(|plane| [plane.size.width, plane.size.height, plane.offset, 0]);
        let work = [task.size.width, task.size.height, first_group, groups.width];
        words.extend(
            [input, output, work, task.args].as_flattened().iter().map(|&value| value as u32),
        );
        first_group += groups.area();
    }
    dispatch
}
