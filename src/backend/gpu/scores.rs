//! Scores the windows of a batch of tiles, and reads back those that a classifier keeps.

use ndarray::ArrayView3;

use super::kernel::Kernel;
use super::recording::Recording;
use super::task::{Plane, Task};
use super::workspace::Slot;
use crate::plan::{Cascade, Features, Hit, LEAVES, MAP_PITCH, ScanPlan, Scorer, Tile, Tree};
use crate::{Result, Size};

/// The length of a hit in `shaders/hits.wgsl`, and of the counts before the first.
const HIT_WORDS: usize = 4;
/// The hits that the first read brings, unless the last scan had many.
const USUAL_HITS: usize = 4096;
/// The trees that a cascade's first dispatch goes through, about.
const EARLY_TREES: usize = 48;
/// Its second has room for one window in so many.
const LATE_SHARE: usize = 16;

impl Recording<'_> {
    pub fn read_hits(
        &mut self,
        pixels: ArrayView3<'_, u8>,
        plan: &ScanPlan<'_>,
        scorer: &Scorer,
    ) -> Result<Vec<Hit>> {
        let mut hits = Vec::new();
        self.for_each_batch(
            pixels,
            plan.features,
            self.tiles(plan),
            &mut |recording, tiles, maps| {
                recording.score(tiles, maps, plan.features, scorer).map(|found| hits.extend(found))
            },
        )?;
        Ok(hits)
    }

    pub fn score(
        &mut self,
        tiles: &[Tile],
        maps: &[Plane],
        features: &Features,
        scorer: &Scorer,
    ) -> Result<Vec<Hit>> {
        self.send_model(scorer)?;
        let (mut windows, mut tasks) = (0, Vec::new());
        for (tile, &input) in tiles.iter().zip(maps) {
            tasks.push(Task::new(input, Plane { size: tile.windows.size, offset: windows }));
            windows += tile.windows.size.area();
        }
        self.plane(Slot::Hits, Size::new(1 + windows, 1), HIT_WORDS);
        self.fill(Slot::Hits, HIT_WORDS, |encoder, hits| {
            encoder.clear_buffer(hits, 0, Some(4 * HIT_WORDS as u64))
        });
        match scorer {
            Scorer::Linear(weights) => self.linear(&mut tasks, features, weights.floor),
            Scorer::Boosted(cascade) => self.cascade(&mut tasks, windows, features, cascade),
        }

        let decode = |&[window, score, offsets @ ..]: &[u32; HIT_WORDS]| {
            let place = tasks.partition_point(|task| task.output.offset <= window as usize) - 1;
            let (within, width) =
                (window as usize - tasks[place].output.offset, tasks[place].output.size.width);
            let hit = tiles[place].hit(within % width, within / width, score as i32);
            Hit { offsets: bytemuck::cast(offsets), ..hit }
        };
        // The next frame may have many more hits, and should need no new buffer for them.
        self.buffer(Slot::ReadBack, (1 + windows.min(16 * USUAL_HITS)) * HIT_WORDS)?;
        // One read brings the count and, nearly always, every hit. If not, a second brings them all.
        let mut expected =
            (2 * self.workspace.last_hits).max(USUAL_HITS).next_power_of_two().min(windows);
        loop {
            let (count, hits) = self.read(Slot::Hits, (1 + expected) * HIT_WORDS, |words| {
                let count = words[0] as usize;
                (count, Vec::from_iter(words.as_chunks().0[1..].iter().take(count).map(decode)))
            })?;
            if count <= expected {
                self.workspace.last_hits = count;
                return Ok(hits);
            }
            expected = count;
        }
    }

    fn send_model(&mut self, scorer: &Scorer) -> Result<()> {
        if self.workspace.scorer.as_ref() != Some(scorer) {
            let words: Vec<u32> = match scorer {
                Scorer::Linear(weights) => {
                    weights.pairs.iter().copied().map(bytemuck::cast).collect()
                }
                Scorer::Boosted(cascade) => cascade.trees.iter().flat_map(nodes).collect(),
            };
            self.upload_words(Slot::Model, &words)?;
            self.workspace.scorer = Some(scorer.clone());
        }
        Ok(())
    }

    fn linear(&mut self, tasks: &mut [Task], features: &Features, floor: i32) {
        let step = features.stride / features.step();
        for task in &mut *tasks {
            task.size.height = task.size.height.div_ceil(4 * step) * step;
            task.args[0] = floor as usize;
        }
        self.dispatch(Kernel::scores(features), [Slot::Results, Slot::Hits], tasks);
    }

    fn cascade(
        &mut self,
        tasks: &mut [Task],
        windows: usize,
        features: &Features,
        cascade: &Cascade,
    ) {
        let Cascade { trees, gates } = cascade;
        let start = self.table([gates.len() as u32, trees.len() as u32, 0]);
        self.table(gates.iter().flat_map(|gate| [gate.floor as u32, gate.end as u32]));
        let early = gates.partition_point(|gate| gate.end <= EARLY_TREES).max(1);
        let handed = self.plane(Slot::Hits, Size::new(windows.div_ceil(LATE_SHARE), 1), HIT_WORDS);
        let args = [start, early, windows, handed.size.width];
        tasks.iter_mut().for_each(|task| task.args = args);
        let kernel = |late| Kernel::Cascade { planes: features.lines(), late };
        self.dispatch(kernel(false), [Slot::Results, Slot::Hits], tasks);
        let late = Task { args, ..Task::new(handed, handed) };
        self.dispatch(kernel(true), [Slot::Results, Slot::Hits], &[late]);
    }
}

/// A tree as `shaders/cascade.wgsl` has it.
fn nodes(tree: &Tree) -> impl Iterator<Item = u32> {
    let word = |address: u32, top: u8| {
        let (line, column) = (address / MAP_PITCH as u32, address % MAP_PITCH as u32);
        line | column << 16 | u32::from(top) << 24
    };
    (0..LEAVES).flat_map(move |node| {
        let [plus, minus] = tree.addresses.get(node).copied().unwrap_or_default();
        [word(plus, tree.thresholds[node]), word(minus, tree.leaves[node] as u8)]
    })
}
