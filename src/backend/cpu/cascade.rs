//! Boosted trees, with one window in each 8-bit lane while enough of them survive, and then one by one.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{i16x8, u8x16};
use fearless_simd_macros::simd;

use super::feature_rows::{ADDRESSES, FeatureRows, WIDEST, Window};
use super::simd::{load, store};
use crate::plan::{Cascade, DEPTH, Features, Hit, LEAVES, MAP_PITCH, NODES, Tile, Tree};

/// With fewer windows left in a vector, following each one's own path is quicker than testing every node.
const FEWEST_IN_LANES: u32 = 3;
/// The leaves of this many trees add up within 16 bits.
const SHORT_RUN: usize = 255;
/// The trees that a lone window goes down at once, so that their loads overlap.
const TOGETHER: usize = 8;
const MOST_ACROSS: usize = 256;

/// The most windows across a tile whose lines fit [`MAP_PITCH`].
pub fn widest_tile(features: &Features) -> usize {
    (MAP_PITCH + 1 - features.patches_in(features.window).width).min(MOST_ACROSS)
}

/// A vector of neighbouring windows, some of which are left.
struct Lanes {
    x: usize,
    y: usize,
    alive: u64,
    /// The next stage.
    stage: usize,
    scores: [i32; WIDEST],
}

#[derive(Default)]
pub struct Walker {
    left: Vec<Lanes>,
}

impl Walker {
    /// Reports the windows in some rows of a tile that pass every gate.
    pub fn run<S: Simd>(
        &mut self,
        simd: S,
        (tile, cascade): (&Tile, &Cascade),
        (features, rows): (&FeatureRows, Range<usize>),
        hits: &mut Vec<Hit>,
    ) {
        rows.for_each(|y| self.start_row(simd, cascade, features, y, tile.windows.size.width));
        // Windows above one another share most of their features, so they take each stage together.
        self.left.sort_by_key(|lanes| lanes.x);
        for crowd in self.left.chunk_by_mut(|a, b| a.x == b.x && a.y + 1 == b.y) {
            for stage in 0..cascade.gates.len() {
                let at_stage =
                    crowd.iter_mut().filter(|lanes| lanes.stage == stage && lanes.alive != 0);
                at_stage.for_each(|lanes| lanes.advance(simd, cascade, features));
            }
            crowd.iter().for_each(|lanes| lanes.report(simd, (tile, cascade), features, hits));
        }
        self.left.clear();
    }

    /// Takes a row of windows through the first stages together, as neighbours read the same cache lines.
    #[simd]
    fn start_row<S: Simd>(
        &mut self,
        simd: S,
        cascade: &Cascade,
        features: &FeatureRows,
        y: usize,
        width: usize,
    ) {
        let (lanes, mut scores) = (S::u8s::LEN, [0i16; MOST_ACROSS + WIDEST]);
        let mut vectors = [(0u64, 0); MOST_ACROSS / 16];
        let vectors = &mut vectors[..width.div_ceil(lanes)];
        for (index, (alive, _)) in vectors.iter_mut().enumerate() {
            *alive = u64::MAX >> (64 - lanes.min(width - index * lanes));
        }
        for stage in 0..cascade.gates.partition_point(|gate| gate.end <= SHORT_RUN) {
            let (trees, floor) = cascade.stage(stage);
            let floor = floor.clamp(i16::MIN.into(), i16::MAX.into()) as i16;
            for (x, (alive, reached)) in (0..).step_by(lanes).zip(&mut *vectors) {
                if alive.count_ones() >= FEWEST_IN_LANES {
                    let before = [load(simd, &scores, x), load(simd, &scores, x + lanes / 2)];
                    let [low, high] = add_leaves(simd, trees, features.window(x, y), before);
                    store(low, &mut scores, x);
                    store(high, &mut scores, x + lanes / 2);
                    *alive &= low.simd_ge(floor).to_bitmask()
                        | high.simd_ge(floor).to_bitmask() << (lanes / 2);
                    *reached = stage + 1;
                }
            }
        }
        for (x, &(alive, stage)) in
            (0..).step_by(lanes).zip(&*vectors).filter(|(_, left)| left.0 != 0)
        {
            let scores = std::array::from_fn(|lane| scores[x + lane].into());
            self.left.push(Lanes { x, y, alive, stage, scores });
        }
    }
}

impl Lanes {
    #[simd]
    fn advance<S: Simd>(&mut self, simd: S, cascade: &Cascade, features: &FeatureRows) {
        let (trees, floor) = cascade.stage(self.stage);
        if self.alive.count_ones() >= FEWEST_IN_LANES {
            // Fewer cache lines lie under a shorter vector.
            let first = self.alive.trailing_zeros() as usize;
            for run in trees.chunks(SHORT_RUN) {
                if self.alive >> first < 1 << 16 && S::u8s::LEN > 16 {
                    let first = first.min(WIDEST - 16);
                    let (window, mut sums) =
                        (features.window(self.x + first, self.y), [i16x8::splat(simd, 0); 2]);
                    for tree in run {
                        let (low, high) =
                            leaves::<S, u8x16<S>>(simd, tree, window).cast_signed().widen();
                        sums = [sums[0] + low, sums[1] + high];
                    }
                    widen_into(sums, &mut self.scores[first..]);
                } else {
                    let (window, zeros) =
                        (features.window(self.x, self.y), [S::i16s::splat(simd, 0); 2]);
                    widen_into(add_leaves(simd, run, window, zeros), &mut self.scores);
                }
            }
        } else {
            for lane in each_lane(self.alive) {
                self.scores[lane] +=
                    sums_alone(trees, features.window(self.x + lane, self.y)).iter().sum::<i32>();
            }
        }
        let passed = each_lane(self.alive).filter(|&lane| self.scores[lane] >= floor);
        (self.alive, self.stage) = (passed.map(|lane| 1 << lane).sum(), self.stage + 1);
    }

    #[simd]
    fn report<S: Simd>(
        &self,
        simd: S,
        (tile, cascade): (&Tile, &Cascade),
        features: &FeatureRows,
        hits: &mut Vec<Hit>,
    ) {
        let (trees, mut together) = (cascade.box_trees(), None);
        if self.alive.count_ones() >= FEWEST_IN_LANES {
            together = Some(box_offsets(simd, trees, features.window(self.x, self.y)));
        }
        for lane in each_lane(self.alive) {
            let offsets = match &together {
                Some(offsets) => offsets.each_ref().map(|axis| axis[lane]),
                None => {
                    sums_alone(trees, features.window(self.x + lane, self.y)).map(|sum| sum as i16)
                }
            };
            hits.push(Hit { offsets, ..tile.hit(self.x + lane, self.y, self.scores[lane]) });
        }
    }
}

fn each_lane(bits: u64) -> impl Iterator<Item = usize> {
    let rest = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
    rest.take_while(|&bits| bits != 0).map(|bits| bits.trailing_zeros() as usize)
}

/// Adds the low and the high lanes' sums to their windows' scores.
#[inline(always)]
fn widen_into<S: Simd, V: SimdBase<S, Element = i16>>(halves: [V; 2], scores: &mut [i32]) {
    for (half, scores) in halves.iter().zip(scores.chunks_exact_mut(V::LEN)) {
        scores.iter_mut().zip(half.as_slice()).for_each(|(score, &sum)| *score += i32::from(sum));
    }
}

/// Each lane's four offsets, which the trees add to in turn.
#[inline(always)]
fn box_offsets<S: Simd>(simd: S, trees: &[Tree], window: &Window) -> [[i16; WIDEST]; 4] {
    let mut offsets = [[0; WIDEST]; 4];
    for (index, tree) in trees.iter().enumerate() {
        let (sums, half) = (&mut offsets[index % 4], S::i16s::LEN);
        let before = [load(simd, sums, 0), load(simd, sums, half)];
        let [low, high] = add_leaves(simd, std::slice::from_ref(tree), window, before);
        store(low, sums, 0);
        store(high, sums, half);
    }
    offsets
}

/// The leaves that one window reaches in every fourth tree, from each of the first four.
#[inline(never)]
fn sums_alone(trees: &[Tree], window: &Window) -> [i32; 4] {
    let ((groups, rest), mut sums) = (trees.as_chunks::<TOGETHER>(), [0; 4]);
    let read = |address: u32| window[address as usize % ADDRESSES];
    for group in groups {
        let mut nodes = [0; TOGETHER];
        for _ in 0..DEPTH {
            nodes.iter_mut().zip(group).for_each(|(node, tree)| *node = tree.child(*node, read));
        }
        for (index, (node, tree)) in nodes.iter().zip(group).enumerate() {
            sums[index % 4] += i32::from(tree.leaves[node - NODES]);
        }
    }
    rest.iter().enumerate().for_each(|(index, tree)| sums[index % 4] += tree.leaf(read));
    sums
}

#[inline(always)]
fn add_leaves<S: Simd>(
    simd: S,
    trees: &[Tree],
    window: &Window,
    [mut low, mut high]: [S::i16s; 2],
) -> [S::i16s; 2] {
    for tree in trees {
        let (more_low, more_high) = leaves::<S, S::u8s>(simd, tree, window).cast_signed().widen();
        (low, high) = (low + more_low, high + more_high);
    }
    [low, high]
}

/// Tests every node, and picks each lane's leaf from the bottom up.
#[inline(always)]
fn leaves<S: Simd, V>(simd: S, tree: &Tree, window: &Window) -> V
where
    V: SimdInt<S, Element = u8, Block = u8x16<S>, ByteVector = V>,
{
    macro_rules! pick {
        ($node:expr) => {
            V::splat(simd, ($node - NODES) as u8)
        };
        ($node:expr, $level:tt $(, $below:tt)*) => {{
            let [plus, minus] = tree.addresses[$node];
            let plus: V = load(simd, window, plus as usize % ADDRESSES);
            let minus: V = load(simd, window, minus as usize % ADDRESSES);
            let goes_left = plus.saturating_sub(minus).simd_le(V::splat(simd, tree.thresholds[$node]));
            goes_left.select(pick!(2 * $node + 1 $(, $below)*), pick!(2 * $node + 2 $(, $below)*))
        }};
    }
    const { assert!(LEAVES == 16, "a byte shuffle looks the leaves up") };
    let table = V::block_splat(u8x16::from_slice(simd, bytemuck::must_cast_slice(&tree.leaves)));
    table.swizzle_dyn_within_blocks(pick!(0, 1, 2, 3, 4))
}
