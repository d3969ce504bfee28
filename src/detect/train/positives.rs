//! Views of the objects in one image.

use fastrand::Rng;
use ndarray::{CowArray, Ix3};

use super::augment::{Warp, within};
use super::scene::Scene;
use crate::detect::recipe::{Recipe, offsets};
use crate::layers::HALO;
use crate::plan::Level;
use crate::{ImageView, Rect, Result};

/// The shares of the varied views that show the object from afar, and at the border of the picture.
const DISTANT_SHARE: f64 = 0.25;
const TIGHT_SHARE: f64 = 0.1;

/// How far a view's window may be from its object, as shares of the object's size.
#[derive(Clone, Copy, Debug)]
pub struct Jitter {
    pub shift: [f64; 2],
    pub scale: f64,
    pub stretch: f64,
    /// In radians.
    pub tilt: f64,
}

impl Jitter {
    pub const NONE: Self = Self { shift: [0.0; 2], scale: 0.0, stretch: 0.0, tilt: 0.0 };

    /// As far as an object can be from the nearest window of a scan, and a little more.
    pub fn of_scan(recipe: &Recipe) -> Self {
        let shift = recipe.object.map(|side| recipe.features.step() as f64 / 2.0 / side);
        Self { shift, scale: 0.05, stretch: 0.1, tilt: 0.06 }
    }
}

/// One view of an object.
pub struct Positive<T> {
    pub features: Vec<T>,
    /// What takes its window's box to the object's own.
    pub offsets: [f64; 4],
}

impl<T> Scene<'_, T> {
    /// About `views` views of each object. The first is as it is, and the second is its mirror image.
    pub fn positives(
        &self,
        views: f64,
        jitter: Jitter,
        random: &mut Rng,
    ) -> Result<Vec<Positive<T>>> {
        let tallest = self.labels.boxes.iter().fold(0.0, |tallest, bbox| bbox.height.max(tallest));
        let deepest = (4.0 * tallest / self.recipe.object[1]).max(1.0).log2() as usize;
        let octaves = self.engine.octaves(ImageView::from(&self.pixels).0, deepest)?;
        let mut found = Vec::new();
        for &bbox in &self.labels.boxes {
            for view in 0..(views + random.f64()) as usize {
                let mirrored = self.changes.mirror && view % 2 == 1;
                found.push(self.view(
                    &octaves,
                    bbox,
                    mirrored,
                    (view >= 2).then_some(jitter),
                    random,
                )?);
            }
        }
        Ok(found)
    }

    fn view(
        &self,
        octaves: &[CowArray<'_, u8, Ix3>],
        bbox: Rect,
        mirrored: bool,
        varied: Option<Jitter>,
        random: &mut Rng,
    ) -> Result<Positive<T>> {
        let (jitter, shaped) = (varied.unwrap_or(Jitter::NONE), self.recipe.shaped(bbox));
        let ([x, y], size) = (shaped.centre(), 1.0 + within(jitter.scale, random));
        let window = Rect::around(
            [
                x + shaped.width * within(jitter.shift[0], random),
                y + shaped.height * within(jitter.shift[1], random),
            ],
            shaped.width * size * (1.0 + within(jitter.stretch, random)),
            shaped.height * size,
        );

        // A distant object has few pixels, which a scan enlarges.
        let distant = varied.is_some() && random.f64() < DISTANT_SHARE;
        let detail = if distant { 0.4 + 0.5 * random.f64() } else { 1.0 };
        let (across, down) = (
            window.width / self.recipe.object[0] / detail,
            window.height / self.recipe.object[1] / detail,
        );
        let (tilt, flip) = (within(jitter.tilt, random), if mirrored { -1.0 } else { 1.0 });
        let mut frame = Rect::from(ImageView::from(&self.pixels).size());
        if varied.is_some() && random.f64() < TIGHT_SHARE {
            frame = frame.intersection(tight_frame(bbox, random));
        }
        let warp = Warp {
            centre: window.centre(),
            steps: [[flip * across, flip * across * tilt], [-down * tilt, down]],
            frame,
        };

        let (side, octave) =
            (self.recipe.features.window, (down.max(1.0).log2() as usize).min(octaves.len() - 1));
        let size =
            side.map(|side| ((side + 2 * HALO) as f64 * detail / 2.0).ceil() as usize * 2 + 2);
        let mut crop = warp.apply(octaves[octave].view(), octave, size);
        if varied.is_some() {
            self.changes.degrade(&mut crop, random);
        }
        let corner = [(size.width, side.width), (size.height, side.height)]
            .map(|(crop, side)| (crop as f64 - side as f64 * detail) / 2.0);
        let features =
            self.features((&crop).into(), vec![Level::scaled(corner, detail, side)])?.remove(0);
        let mut offsets = offsets(window, bbox);
        offsets[0] *= flip;
        Ok(Positive { features, offsets })
    }
}

/// The frame of a picture that an object touches the border of, on some sides or on all.
fn tight_frame(bbox: Rect, random: &mut Rng) -> Rect {
    let all_sides = random.bool();
    let [left, right, top, bottom] =
        [bbox.width, bbox.width, bbox.height, bbox.height].map(|side| {
            side * if all_sides || random.u8(..3) == 0 { 0.02 + within(0.07, random) } else { 10.0 }
        });
    Rect::new(bbox.x - left, bbox.y - top, bbox.width + left + right, bbox.height + top + bottom)
}
