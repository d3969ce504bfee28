//! From an image to boxes.

use std::sync::Arc;

use super::Model;
use super::recipe::corrected;
use super::suppress::suppress;
use crate::error::require;
use crate::plan::{Hit, ScanPlan};
use crate::yuv::display::{DisplayProperties, scale_detections};
use crate::{Detection, Engine, FrameView, Rect, Result, Scoring, Size, Stream, limits};

/// Finds a model's objects in images. It is cheap to clone, and many threads may share one.
///
/// ```
/// # use brownian::{Backend, Detector, Engine};
/// let engine = Engine::new(Backend::Auto)?;
/// let detector = Detector::people(&engine)?.min_height(150.0).threshold(0.2);
/// for person in detector.detect(&brownian::open("samples/street.png")?)? {
///     println!("{:?} scores {}", person.bbox, person.score);
/// }
/// # Ok::<(), brownian::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Detector {
    engine: Engine,
    model: Arc<Model>,
    threshold: f32,
    min_height: Option<f64>,
    max_height: f64,
    scoring: Scoring,
}

impl Detector {
    /// A detector for a model.
    pub fn new(engine: &Engine, model: impl Into<Arc<Model>>) -> Self {
        Self {
            engine: engine.clone(),
            model: model.into(),
            threshold: 0.0,
            min_height: None,
            max_height: f64::INFINITY,
            scoring: Scoring::Auto,
        }
    }

    /// A detector for upright people, with the built-in model.
    pub fn people(engine: &Engine) -> Result<Self> {
        Ok(Self::new(engine, Model::people()))
    }

    /// Keeps only boxes that score at least this. The default is 0. It only filters: with
    /// `f32::NEG_INFINITY` the same boxes come first, followed by every weaker candidate.
    #[must_use]
    pub fn threshold(self, threshold: f32) -> Self {
        Self { threshold, ..self }
    }

    /// Looks for objects from this height up, in pixels. The default is [`Model::min_height`].
    /// Halving it makes a scan four times as long.
    #[must_use]
    pub fn min_height(self, pixels: impl Into<Option<f64>>) -> Self {
        Self { min_height: pixels.into(), ..self }
    }

    /// Looks for objects up to about this height, in pixels. The default is the whole image.
    #[must_use]
    pub fn max_height(self, pixels: impl Into<Option<f64>>) -> Self {
        Self { max_height: pixels.into().unwrap_or(f64::INFINITY), ..self }
    }

    /// Chooses where windows are scored.
    #[must_use]
    pub fn scoring(self, scoring: Scoring) -> Self {
        Self { scoring, ..self }
    }

    /// Moves it to another engine.
    #[must_use]
    pub fn on(self, engine: &Engine) -> Self {
        Self { engine: engine.clone(), ..self }
    }

    /// The model that it scans with.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The engine that it scans on.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Checks the threshold and the heights, as [`Detector::detect`] does, before there is an image.
    pub fn check(&self) -> Result<()> {
        let (least, greatest) = (self.least_height(), self.max_height);
        require!(!self.threshold.is_nan(), "the threshold is not a number");
        require!(
            least >= 1.0 && least.is_finite(),
            "the least height must be at least 1 pixel, not {least}"
        );
        require!(greatest >= least, "the greatest height, {greatest}, is under the least, {least}");
        Ok(())
    }

    /// The objects in an image, by falling score.
    ///
    /// An anamorphic or interlaced [`YuvImage`](crate::YuvImage) is scanned
    /// [as it is displayed](Engine::to_display_rgb), and its boxes are in stored pixels.
    pub fn detect<'a>(&self, image: impl Into<FrameView<'a>>) -> Result<Vec<Detection>> {
        let frame = image.into();
        if frame.display_properties() == DisplayProperties::DEFAULT {
            return self.detect_as_stored(frame);
        }
        let display_image = self.engine.to_display_rgb(frame)?;
        let display_frame = FrameView::from(&display_image);
        let mut detections = self.detect_as_stored(display_frame)?;
        scale_detections(&mut detections, display_frame.size(), frame.size());
        Ok(detections)
    }

    fn detect_as_stored(&self, image: FrameView<'_>) -> Result<Vec<Detection>> {
        let scorer = &self.model.scorer;
        let plan = self.plan(image.size())?;
        let hits = self.engine.scan(self.engine.rgb(image)?.view(), &plan, scorer, self.scoring)?;
        Ok(self.objects(image.size(), &plan, &hits))
    }

    /// The same for a frame on the [engine's device](crate::EngineOptions::device). Only boxes come to the host.
    #[cfg(feature = "gpu")]
    pub fn detect_on_device(&self, frame: &crate::gpu::DeviceFrame) -> Result<Vec<Detection>> {
        let plan = self.plan(frame.size())?;
        let hits = self.engine.scan_on_device(frame, &plan, &self.model.scorer)?;
        Ok(self.objects(frame.size(), &plan, &hits))
    }

    fn objects(&self, image: Size, plan: &ScanPlan<'_>, hits: &[Hit]) -> Vec<Detection> {
        let model = &*self.model;
        let candidates = hits.iter().map(|hit| Detection {
            bbox: corrected(model.recipe.object_in(plan.window(hit)), hit.offsets),
            score: model.score(hit.score),
        });
        let [width, height] = model.recipe.object;
        suppress(candidates, self.least_height(), width.min(height))
            .into_iter()
            .take_while(|detection| detection.score >= self.threshold)
            .map(|detection| Detection { bbox: tidy(detection.bbox, image), ..detection })
            .filter(|detection| detection.bbox.area() > 0.0)
            .collect()
    }

    /// A stream of the objects in frames such as [`RgbImage`](image::RgbImage)s, with several in flight.
    /// [`Engine::stream`] takes frames of your own type.
    pub fn stream<F>(&self) -> Stream<F, Vec<Detection>>
    where
        for<'a> &'a F: Into<FrameView<'a>>,
    {
        let detector = self.clone();
        self.engine.stream(move |frame: F| detector.detect(&frame))
    }

    pub(crate) fn plan(&self, image: Size) -> Result<ScanPlan<'_>> {
        self.check()?;
        limits::check_size(image)?;
        let least = self.least_height();
        let possible = self.model.recipe.possible_height(image, least);
        // A model's own default gives way to the limit. What the caller asked for does not.
        require!(
            least >= possible || self.min_height.is_none(),
            "finding objects {least} pixels tall would enlarge {image} pixels past the limit of {} megapixels in a level and {} in all; raise the least height to {}",
            limits::MAX_PIXELS / 1_000_000,
            limits::MAX_PYRAMID_PIXELS / 1_000_000,
            possible.ceil()
        );
        Ok(self.model.recipe.pyramid(image, possible..=self.max_height))
    }

    fn least_height(&self) -> f64 {
        self.min_height.unwrap_or(self.model.min_height())
    }
}

/// Quarters are exact in binary, so they print short and add up to the image's edge without error.
fn tidy(bbox: Rect, image: Size) -> Rect {
    Rect::from(<[f64; 4]>::from(bbox).map(|value| (value * 4.0).round() / 4.0 + 0.0))
        .intersection(image.into())
}
