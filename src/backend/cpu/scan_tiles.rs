//! Shares a scan out among threads: first bands of the image's octaves, and then tiles of its levels.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use ndarray::{ArrayView3, Axis, s};

use super::resize::Planes;
use super::scan::ScanWorker;
use super::{Cpu, Worker, cascade, unpack};
use crate::backend::{Stage, Stopwatch};
use crate::plan::{FeatureMap, Features, Hit, Level, ScanPlan, Scorer, Tile, size_of_array};
use crate::{Region, Result, Size};

/// Rows that a thread unpacks or halves at a time.
const PYRAMID_BAND: usize = 256;
/// The most threads on one scan. Each holds about 5 MB of features, so these hold about 1 GB.
const MOST_THREADS: usize = 192;

impl Cpu {
    pub(super) fn for_each_tile(
        &self,
        pixels: ArrayView3<'_, u8>,
        plan: &ScanPlan<'_>,
        run: impl Fn(&Tile, &Planes, &mut Worker, &mut Stopwatch<'_>) + Sync,
    ) -> Result<()> {
        let Some(deepest) = plan.levels.iter().map(|level| level.octave).max() else {
            return Ok(());
        };
        // No tile is more than one thread's share of the scan, unless its overlap would then outweigh it.
        let (width, threads) =
            (cascade::widest_tile(plan.features), self.threads.count().min(MOST_THREADS));
        let windows: usize =
            plan.levels.iter().map(|level| plan.features.windows_in(level.size).area()).sum();
        let tiles = plan.tiles(Size::new(width, (windows / threads / width).clamp(64, 512)));
        self.pyramids.lend(|octaves| {
            dispatch!(self.simd, simd => self.build_octaves(simd, pixels, deepest, octaves))
                .inspect_err(|_| octaves.clear())?;
            self.threads.for_each_on(threads, tiles, |tile| {
                let (octave, watch) = (&octaves[tile.level.octave], &mut self.profile.stopwatch());
                self.workers.lend(|worker| run(&tile, octave, worker, watch));
            });
            Ok(())
        })
    }

    fn build_octaves<S: Simd>(
        &self,
        simd: S,
        pixels: ArrayView3<'_, u8>,
        deepest: usize,
        octaves: &mut Vec<Planes>,
    ) -> Result<()> {
        octaves.resize_with(octaves.len().max(deepest + 1), Planes::default);
        self.fill(&mut octaves[0], size_of_array(&pixels), Stage::Unpack, |rows, pitch, _| {
            rows.for_each(|(y, out)| {
                unpack::unpack(simd, pixels.index_axis(Axis(0), y), out, pitch)
            });
        })?;
        for octave in 0..deepest {
            let [.., larger, smaller] = &mut octaves[..octave + 2] else {
                unreachable!("two octaves")
            };
            let half = Level::half(larger.size);
            self.fill(smaller, half.size, Stage::Resize, |rows, pitch, Worker { resizer, .. }| {
                resizer.prepare::<S>(&half, larger);
                rows.for_each(|(y, out)| resizer.byte_row(simd, &half, larger, y, out, pitch));
            })?;
        }
        Ok(())
    }

    /// Shapes `planes` and has bands of its numbered rows written on all the threads.
    fn fill(
        &self,
        planes: &mut Planes,
        size: Size,
        stage: Stage,
        write: impl Fn(&mut dyn Iterator<Item = (usize, &mut [u8])>, usize, &mut Worker) + Sync,
    ) -> Result<()> {
        planes.try_reserve(size)?;
        planes.reshape(size);
        let pitch = planes.rows.pitch();
        let bands =
            planes.rows.all_mut().chunks_mut(PYRAMID_BAND * 3 * pitch).enumerate().collect();
        self.for_each(bands, |(index, band): (usize, &mut [u8]), worker, watch| {
            write(
                &mut (index * PYRAMID_BAND..).zip(band.chunks_exact_mut(3 * pitch)),
                pitch,
                worker,
            );
            watch.lap(stage);
        });
        Ok(())
    }

    /// Scores a tile whose features another backend made.
    pub fn score(
        &self,
        tile: &Tile,
        map: FeatureMap<'_>,
        features: &Features,
        scorer: &Scorer,
    ) -> Vec<Hit> {
        let (mut hits, size) = (Vec::new(), tile.windows.size);
        self.workers.lend(|Worker { windows, scan: ScanWorker { rows, .. }, .. }| {
            for strip in size.tiles(Size::new(cascade::widest_tile(features) / 4 * 4, size.height)) {
                let tile = Tile { windows: Region { x: tile.windows.x + strip.x, size: strip.size, ..tile.windows }, ..*tile };
                let patches = strip.right() + features.patches_in(features.window).width - 1;
                let [start, end] = [strip.x, patches].map(|patches| 4 * features.line_words(patches));
                rows.start(features, patches - strip.x);
                let pitch = rows.pitch();
                for (y, row) in map.slice(s![.., .., start..end]).outer_iter().enumerate() {
                    for (to, line) in rows.append(y).chunks_exact_mut(pitch).zip(row.outer_iter()) {
                        to[..line.len()].copy_from_slice(line.to_slice().expect("a line is contiguous"));
                    }
                    dispatch!(self.simd, simd => windows.add_row(simd, (&tile, features, scorer), y, rows, &mut hits));
                }
            }
        });
        hits
    }
}
