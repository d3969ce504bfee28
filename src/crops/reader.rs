//! Passes over crops, on all the threads.

use std::collections::HashSet;
use std::path::PathBuf;

use super::{Crop, Crops};
use crate::io::{self, Contents, SampleRange, SampleRanges};
use crate::{Engine, Error, Observer, Result, progress};

/// The number of 16-bit files that are decoded at once to infer their range.
const RASTER_BATCH_SIZE: usize = 16;

pub(crate) struct Reader<'a> {
    pub engine: &'a Engine,
    pub observer: &'a mut dyn Observer,
    pub crops: &'a Crops,
    /// The ranges of the image files that have none of their own.
    pub default_ranges: SampleRanges,
    /// Those that could not be read. The observer has heard of each once.
    unreadable: HashSet<usize>,
}

impl<'a> Reader<'a> {
    pub fn new(engine: &'a Engine, crops: &'a Crops, observer: &'a mut dyn Observer) -> Self {
        crops.remarks.iter().for_each(|(path, text)| observer.warning(&Error::file(path, text)));
        Self {
            engine,
            observer,
            crops,
            default_ranges: SampleRanges::default(),
            unreadable: HashSet::new(),
        }
    }

    /// Infers one range over all the 16-bit image files, or returns `None` if there is none.
    ///
    /// An unreadable file is skipped, and reported by the pass that loads it.
    pub fn infer_sample_range(&mut self) -> Result<Option<SampleRange>> {
        let paths = Vec::from_iter(self.crops.list.iter().filter_map(|crop| match crop {
            Crop::File(path, _) => Some(path),
            _ => None,
        }));
        let mut done_count = 0;
        let mut raster_count = 0;
        let mut read_batch = |batch: &[&PathBuf]| {
            let rasters = self.engine.map(batch.iter(), |path| Ok(io::read_u16_raster(path)))?;
            done_count += batch.len();
            raster_count += rasters.iter().flatten().count();
            progress::report(self.observer, "measuring samples", done_count, paths.len())?;
            Ok(rasters)
        };
        let mut failure: Option<Error> = None;
        let batches = paths
            .chunks(RASTER_BATCH_SIZE)
            .map_while(|batch| read_batch(batch).map_err(|error| failure = Some(error)).ok());
        let range = io::infer_common_range(batches.flatten().flatten());
        failure.map_or(Ok((raster_count > 0).then_some(range)), Err)
    }

    /// Loads and `prepare`s these crops, hands them to `map` up to `batch` at a time, and gives `take`
    /// each one's index and result, in order. One that cannot be loaded, prepared or mapped is left out.
    pub fn read<T: Send, R: Send>(
        &mut self,
        phase: &str,
        (indices, batch): (&[usize], usize),
        prepare: impl Fn(Contents) -> Result<T> + Sync,
        map: impl Fn(Vec<T>) -> Result<Vec<R>> + Sync,
        mut take: impl FnMut(usize, R),
    ) -> Result<()> {
        let (crops, mut done) = (self.crops, 0);
        let default_ranges = self.default_ranges;
        let together = |indices: &[usize]| {
            let (mut good, mut prepared, mut outcomes) = (Vec::new(), Vec::new(), Vec::new());
            for &index in indices {
                match crops.load(index, default_ranges).and_then(&prepare) {
                    Ok(crop) => {
                        good.push(index);
                        prepared.push(crop);
                    }
                    Err(cause) => outcomes.push((index, Err(cause))),
                }
            }
            let results = if good.is_empty() { Vec::new() } else { map(prepared)? };
            outcomes.extend(good.into_iter().zip(results.into_iter().map(Ok)));
            Ok(outcomes)
        };
        let alone = |&index: &usize| match together(&[index]) {
            Err(cause @ (Error::Invalid(_) | Error::OutOfMemory { .. })) => Ok((index, Err(cause))),
            outcome => outcome.map(|mut only| only.remove(0)),
        };
        let work = |indices: &[usize]| match together(indices) {
            // One crop's values may spoil its whole batch, and one crop needs less memory.
            Err(Error::Invalid(_) | Error::OutOfMemory { .. }) => {
                indices.iter().map(alone).collect()
            }
            outcomes => outcomes,
        };
        self.engine.map_in_order(indices.chunks(batch), work, |outcomes| {
            for (index, outcome) in outcomes? {
                done += 1;
                match outcome {
                    Ok(result) => take(index, result),
                    Err(cause) if self.unreadable.insert(index) => {
                        self.observer.failure(&crops.blame(index, cause))
                    }
                    Err(_) => {}
                }
            }
            progress::report(self.observer, phase, done, indices.len())
        })
    }

    /// What `prepare` makes of each crop that can be read.
    pub fn collect<T: Send>(
        &mut self,
        phase: &str,
        indices: &[usize],
        prepare: impl Fn(Contents) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.read(phase, (indices, 1), prepare, Ok, |_, crop| all.push(crop))?;
        Ok(all)
    }
}
