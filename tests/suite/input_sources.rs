//! Pages, pixel aspect ratios, subdirectories and source names.

#[cfg(feature = "cli")]
mod command;
mod deep_video;
mod directories;
mod display;
mod multi_frame;
#[cfg(target_os = "linux")]
mod source_names;

use brownian::image::RgbImage;
use brownian::io::{Frame, Y4mReader};
use brownian::video::{Event, Picture, Sources};
use brownian::{Detector, Result, YuvImage};

use crate::support::cpu;

/// Returns what `map` gives for each image and frame of `sources`, and panics if an input fails.
fn map_sources<R: Send>(
    sources: &Sources,
    map: impl Fn(Picture<'_>) -> Result<R> + Sync,
) -> Vec<R> {
    let mut results = Vec::new();
    let collect = |event| {
        match event {
            Event::Done { result, .. } => results.push(result),
            Event::Failed(error) => return Err(error),
            _ => {}
        }
        Ok(())
    };
    sources.map(&cpu(), map, collect).unwrap();
    results
}

/// Detects people with the pattern that the documentation of `Sources` shows.
fn detect_people(sources: &Sources) -> Vec<Frame> {
    let detector = Detector::people(&cpu()).unwrap();
    map_sources(sources, |picture| Ok(picture.frame(detector.detect(&picture.image)?)))
}

/// Asserts that `actual` has one box on each of the three people in `image`, and no other.
#[track_caller]
fn assert_same_people(actual: &Frame, image: &RgbImage, [x_scale, y_scale]: [f64; 2]) {
    let expected = Detector::people(&cpu()).unwrap().detect(image).unwrap();
    assert_eq!((actual.detections.len(), expected.len()), (3, 3), "{actual:?}");
    for detection in expected {
        let [x, y, width, height]: [f64; 4] = detection.bbox.into();
        let scaled = [x * x_scale, y * y_scale, width * x_scale, height * y_scale].into();
        let has_match = actual.detections.iter().any(|actual| actual.bbox.iou(scaled) > 0.7);
        assert!(has_match, "{scaled:?} is not in {actual:?}");
    }
}

/// Returns a Y4M stream with the header `tags`, and a frame for each item of `frames`.
fn encode_y4m(tags: &str, frames: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let mut video = format!("YUV4MPEG2 {tags}\n").into_bytes();
    for frame in frames {
        video.extend_from_slice(b"FRAME\n");
        video.extend_from_slice(frame.as_ref());
    }
    video
}

fn decode_y4m(video: &[u8]) -> Vec<YuvImage> {
    Y4mReader::new("clip.y4m", video).collect::<Result<_>>().unwrap()
}
