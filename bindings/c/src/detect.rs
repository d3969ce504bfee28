//! Detectors and their streams.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use brownian::detect::Model;
use brownian::{Detection, Detector, Error, FrameView, Result, Stream};

use crate::allocations;
use crate::engine::{BrownianEngine, live};
use crate::frame::BrownianFrame;
use crate::status::{BrownianStatus, fill, free, given, guard, text};

/// A model, and how to scan for its objects.
pub struct BrownianDetector(Detector);

/// Frames in flight through a detector.
pub struct BrownianStream(Stream<FrameView<'static>, Vec<Detection>>);

/// How to make a detector.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct BrownianDetectorOptions {
    /// A model's file, or "people-linear". Null is the built-in people model.
    pub model: *const c_char,
    /// The least score of a box. 0 gives few false ones.
    pub threshold: f32,
    /// The least height of an object, in pixels. 0 is the model's own.
    pub min_height: f64,
    /// About the greatest. 0 is the whole image.
    pub max_height: f64,
}

/// An object that was found. Pixels count from 0 at the top left.
#[repr(C)]
pub struct BrownianDetection {
    /// The left edge.
    pub x: f32,
    /// The top edge.
    pub y: f32,
    /// The extent to the right.
    pub width: f32,
    /// The extent downwards.
    pub height: f32,
    /// Higher is surer.
    pub score: f32,
}

/// A frame's objects, which `brownian_detections_free` frees.
#[repr(C)]
#[derive(Default)]
pub struct BrownianDetections {
    /// By falling score.
    pub items: *mut BrownianDetection,
    /// How many there are.
    pub count: usize,
}

impl TryFrom<Vec<Detection>> for BrownianDetections {
    type Error = Error;

    fn try_from(detections: Vec<Detection>) -> Result<Self> {
        let items = Vec::from_iter(detections.into_iter().map(|Detection { bbox, score }| {
            let [x, y, width, height] = <[f64; 4]>::from(bbox).map(|value| value as f32);
            BrownianDetection { x, y, width, height, score }
        }));
        Ok(Self { count: items.len(), items: allocations::register(items)? })
    }
}

fn live_detector(detector: Option<&BrownianDetector>) -> Result<Detector> {
    let detector = &given(detector, "detector")?.0;
    Ok(detector.clone().on(detector.engine().in_this_process()?))
}

/// Makes a detector. With null `options`, it finds people.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn brownian_detector_new(
    engine: Option<&BrownianEngine>,
    options: Option<&BrownianDetectorOptions>,
    out: Option<&mut MaybeUninit<Option<Box<BrownianDetector>>>>,
) -> BrownianStatus {
    fill(out, || {
        let options = options.copied().unwrap_or_default();
        // SAFETY: it is null or a string.
        let model = Model::find(unsafe { text(options.model, "model") }?.unwrap_or("people"))?;
        let unless_zero = |height: f64| (height != 0.0).then_some(height);
        let detector = Detector::new(live(engine)?, model)
            .threshold(options.threshold)
            .min_height(unless_zero(options.min_height))
            .max_height(unless_zero(options.max_height));
        detector.check().map(|()| Some(Box::new(BrownianDetector(detector))))
    })
}

/// Frees a detector. Its streams go on working.
#[unsafe(no_mangle)]
pub extern "C" fn brownian_detector_free(detector: Option<Box<BrownianDetector>>) {
    free(detector);
}

/// Finds the objects in a frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn brownian_detect(
    detector: Option<&BrownianDetector>,
    frame: Option<&BrownianFrame>,
    out: Option<&mut MaybeUninit<BrownianDetections>>,
) -> BrownianStatus {
    fill(out, || {
        // SAFETY: the frame holds for the call.
        let frame = unsafe { given(frame, "frame")?.view() }?;
        live_detector(detector)?.detect(frame)?.try_into()
    })
}

/// Frees all the items of a list of detections, and fills the list with zeros.
///
/// The list may have been narrowed: `count` may differ, and `items` may have advanced up to its end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn brownian_detections_free(detections: Option<&mut BrownianDetections>) {
    if let Some(detections) = detections {
        allocations::release(std::mem::take(detections).items);
    }
}

/// Makes a stream, which works on frames while you get the next ones.
#[unsafe(no_mangle)]
pub extern "C" fn brownian_stream_new(
    detector: Option<&BrownianDetector>,
    out: Option<&mut MaybeUninit<Option<Box<BrownianStream>>>>,
) -> BrownianStatus {
    fill(out, || {
        let detector = live_detector(detector)?;
        let stream = detector.engine().clone().stream(move |frame| detector.detect(frame));
        // The caller's own buffers bound the frames in flight.
        Ok(Some(Box::new(BrownianStream(stream.depth(usize::MAX)))))
    })
}

/// Starts on a frame, and returns at once. Its pixels must stay as they are until its result has
/// been popped, or the stream has been freed. A frame that is refused here has no result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn brownian_stream_push(
    stream: Option<&mut BrownianStream>,
    frame: Option<&BrownianFrame>,
) -> BrownianStatus {
    guard(|| {
        // SAFETY: a stream is done with a frame when it hands over the result, or has been dropped.
        let frame = unsafe { given(frame, "frame")?.view() }?;
        given(stream, "stream")?.0.push(frame).transpose().map(drop)
    })
}

/// Waits for the oldest frame's result.
#[unsafe(no_mangle)]
pub extern "C" fn brownian_stream_pop(
    stream: Option<&mut BrownianStream>,
    out: Option<&mut MaybeUninit<BrownianDetections>>,
) -> BrownianStatus {
    fill(out, || match given(stream, "stream")?.0.pop() {
        Some(found) => found?.try_into(),
        None => Err(Error::Invalid("no frame is in flight".into())),
    })
}

/// The frames whose results have not been popped.
#[unsafe(no_mangle)]
pub extern "C" fn brownian_stream_in_flight(stream: Option<&BrownianStream>) -> usize {
    stream.map_or(0, |stream| stream.0.in_flight())
}

/// Frees a stream, once the frames that have been started are done.
#[unsafe(no_mangle)]
pub extern "C" fn brownian_stream_free(stream: Option<Box<BrownianStream>>) {
    free(stream);
}
