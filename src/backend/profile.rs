//! Time spent in each stage, recorded on request.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::plan::Scorer;

/// A step of the pipeline. It has the same name in every backend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    /// Pixels go from the host to the device.
    Upload,
    /// Interleaved bytes take the backend's own layout.
    Unpack,
    /// Octaves and pyramid levels are interpolated.
    Resize,
    /// Layers are made from pixels.
    Layers,
    /// Each layer and each pair of layers is summed over cells.
    PairSums,
    /// Cell sums become integral images.
    Integral,
    /// Integral images are read at the corners of regions.
    Corners,
    /// Layers that have no integral image are summed pixel by pixel.
    DirectSums,
    /// Patch sums become float matrices.
    Matrices,
    /// Patch sums become a detector's integer features.
    Features,
    /// A linear classifier scores windows.
    Scores,
    /// Boosted trees score windows.
    Cascade,
    /// Matrices are projected on the tangent plane.
    Logarithms,
    /// Euclidean distances are taken between matrices.
    Euclidean,
    /// Geodesic distances are taken between matrices.
    Geodesics,
    /// Results come back from the device.
    ReadBack,
}

impl Stage {
    /// Every stage, in pipeline order.
    pub const ALL: [Self; 16] = {
        use Stage::*;
        [
            Upload, Unpack, Resize, Layers, PairSums, Integral, Corners, DirectSums, Matrices,
            Features, Scores, Cascade, Logarithms, Euclidean, Geodesics, ReadBack,
        ]
    };

    pub(crate) fn of(scorer: &Scorer) -> Self {
        match scorer {
            Scorer::Linear(_) => Self::Scores,
            Scorer::Boosted(_) => Self::Cascade,
        }
    }

    /// The stage's name, as its source files and the JSON reports have it.
    pub fn name(self) -> &'static str {
        const NAMES: [&str; Stage::ALL.len()] = [
            "upload",
            "unpack",
            "resize",
            "layers",
            "pair_sums",
            "integral",
            "corners",
            "direct_sums",
            "matrices",
            "features",
            "scores",
            "cascade",
            "logarithms",
            "euclidean",
            "geodesics",
            "read_back",
        ];
        NAMES[self as usize]
    }
}

/// What each stage took, summed over the threads that worked on it.
pub(crate) type Spent = [Duration; Stage::ALL.len()];

#[derive(Debug, Default)]
pub(crate) struct Profile {
    recording: AtomicBool,
    nanoseconds: [AtomicU64; Stage::ALL.len()],
}

impl Profile {
    /// Runs a job and returns what each stage took.
    pub fn record<E>(&self, job: impl FnOnce() -> Result<(), E>) -> Result<Spent, E> {
        self.recording.store(true, Relaxed);
        let outcome = job();
        self.recording.store(false, Relaxed);
        let spent =
            self.nanoseconds.each_ref().map(|time| Duration::from_nanos(time.swap(0, Relaxed)));
        outcome.map(|()| spent)
    }

    pub fn is_recording(&self) -> bool {
        self.recording.load(Relaxed)
    }

    pub fn add(&self, stage: Stage, time: Duration) {
        self.nanoseconds[stage as usize].fetch_add(time.as_nanos() as u64, Relaxed);
    }

    pub fn stopwatch(&self) -> Stopwatch<'_> {
        let last = self.is_recording().then(Instant::now);
        Stopwatch { profile: self, last, laps: [Duration::ZERO; Stage::ALL.len()] }
    }
}

/// Shares one thread's time out among stages that take turns. It reads no clock unless recording.
pub(crate) struct Stopwatch<'a> {
    profile: &'a Profile,
    last: Option<Instant>,
    laps: Spent,
}

impl Stopwatch<'_> {
    /// Gives the time since the last lap to `stage`.
    #[inline]
    pub fn lap(&mut self, stage: Stage) {
        if let Some(last) = &mut self.last {
            let now = Instant::now();
            self.laps[stage as usize] += now - std::mem::replace(last, now);
        }
    }
}

impl Drop for Stopwatch<'_> {
    fn drop(&mut self) {
        if self.last.is_some() {
            for (stage, time) in Stage::ALL.into_iter().zip(self.laps) {
                self.profile.add(stage, time);
            }
        }
    }
}
