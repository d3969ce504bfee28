//! Boxes linked from frame to frame.

use crate::{Detection, Rect};

/// The least intersection over union that links two boxes.
const LINK: f64 = 0.3;
/// The most frames in a row that a track may go unseen. More would join people who pass the same spot.
const PATIENCE: usize = 2;

/// Links one video's boxes by their overlap alone. People who cross may swap tracks.
#[derive(Clone, Debug, Default)]
pub struct Tracker {
    open: Vec<Track>,
    started: usize,
}

#[derive(Clone, Debug)]
struct Track {
    id: usize,
    last: Rect,
    unseen: usize,
}

impl Tracker {
    /// The track of each box of the next frame. Tracks count from 0, in the order that they start.
    pub fn link(&mut self, detections: &[Detection]) -> Vec<usize> {
        let mut pairs = Vec::new();
        for (place, track) in self.open.iter().enumerate() {
            let overlaps = detections.iter().map(|found| found.bbox.iou(track.last)).enumerate();
            let close = overlaps.filter(|&(_, overlap)| overlap >= LINK);
            pairs.extend(close.map(|(found, overlap)| (track.unseen, overlap, place, found)));
        }
        // The tracks that were seen last choose first, and the closest pairs among them.
        pairs.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));

        self.open.iter_mut().for_each(|track| track.unseen += 1);
        let mut ids = vec![None; detections.len()];
        for (_, _, place, found) in pairs {
            let track = &mut self.open[place];
            if track.unseen > 0 && ids[found].is_none() {
                (track.last, track.unseen, ids[found]) =
                    (detections[found].bbox, 0, Some(track.id));
            }
        }
        self.open.retain(|track| track.unseen <= PATIENCE);
        let ids = ids.into_iter().zip(detections);
        ids.map(|(id, found)| id.unwrap_or_else(|| self.start(found.bbox))).collect()
    }

    /// Whether a later box may still join this track.
    pub fn is_open(&self, id: usize) -> bool {
        self.open.binary_search_by_key(&id, |track| track.id).is_ok()
    }

    fn start(&mut self, last: Rect) -> usize {
        self.open.push(Track { id: self.started, last, unseen: 0 });
        self.started += 1;
        self.started - 1
    }
}
