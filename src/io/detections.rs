//! Files of detections.

mod path_text;

use std::path::Path;

use serde::{Deserialize, Serialize};

pub use self::path_text::{decode_path, encode_path};
use super::coco::check_unit;
use super::json::{self, Number};
use super::{Cause, CocoIds, mot};
use crate::{Detection, Error, Observer, Result};

/// What was found in one image or frame: a line of `brownian detect --format jsonl`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// The file, as the user named it, in the text of [`encode_path`].
    pub source: String,
    /// The frame's place in its source: 0 for a still image.
    #[serde(default)]
    pub frame: usize,
    /// The image's width in stored pixels.
    #[serde(default)]
    pub width: usize,
    /// The image's height in stored pixels.
    #[serde(default)]
    pub height: usize,
    /// By falling score.
    pub detections: Vec<Detection>,
}

/// A [`Frame`] as other programs write it, with `640.0` or `"640"` for `640`.
#[derive(Deserialize)]
#[serde(expecting = "an object with a `source` and `detections`")]
struct Line {
    source: String,
    frame: Option<Number>,
    width: Option<Number>,
    height: Option<Number>,
    detections: Vec<Found>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a `bbox` and a `score`")]
struct Found {
    bbox: [Number; 4],
    score: Number,
}

impl From<Line> for Frame {
    fn from(line: Line) -> Self {
        let [frame, width, height] =
            [line.frame, line.width, line.height].map(|count| count.map_or(0, |it| it.0 as usize));
        let detections = line.detections.into_iter().map(|Found { bbox, score }| Detection {
            bbox: bbox.map(|side| side.0).into(),
            score: score.0 as f32,
        });
        Self { source: line.source, frame, width, height, detections: detections.collect() }
    }
}

/// Reads anyone's detections on the images of a COCO file, as a [`Frame`] for each image.
///
/// The content tells the format: a [`Frame`] on each line, COCO results, or MOTChallenge text. The
/// frames of one video go to images that are named by number, from `000001.jpg`.
pub fn read_detections(
    path: impl AsRef<Path>,
    ids: &CocoIds,
    observer: &mut dyn Observer,
) -> Result<Vec<Frame>> {
    let path = path.as_ref();
    if path.is_dir() {
        return Err(Error::file(
            path,
            "expected a file of detections (jsonl, COCO results or MOTChallenge text), but the path is a directory",
        ));
    }
    let text = super::read_text(path)?;
    let frames = match text.trim_start().chars().next() {
        None => Err("the file is empty".into()),
        Some('{') => match json::parse_lines(&text) {
            Ok(lines) => placed(lines, ids),
            Err(cause) => Err(format!(
                "neither the lines of `detect --format jsonl` nor an array of COCO results: {cause}"
            )
            .into()),
        },
        Some('[') => match json::parse::<Vec<Line>>(&text) {
            Ok(lines) if !lines.is_empty() => placed(lines, ids),
            _ => ids.parse((path, &text), observer).map(|found| one_for_each(ids, found)),
        },
        Some(_) => mot_lines((path, &text), ids, observer).map(|found| one_for_each(ids, found)),
    };
    let frames = frames.map_err(|cause| Error::file(path, cause))?;
    let all = frames.iter().flat_map(|frame| &frame.detections);
    check_unit(all.clone().map(|found| &found.bbox)).map_err(|cause| Error::file(path, cause))?;
    let scores = all.map(|found| found.score);
    if let Some(first) = scores.clone().nth(1)
        && scores.into_iter().all(|score| score == first)
    {
        let cause =
            format!("every score is {first}, so all the false boxes rank above the true ones");
        observer.warning(&Error::file(path, cause));
    }
    Ok(frames)
}

/// The frames of one video take the names of their images.
fn placed(lines: Vec<Line>, ids: &CocoIds) -> Result<Vec<Frame>, Cause> {
    let mut frames = Vec::from_iter(lines.into_iter().map(Frame::from));
    let is_one_video = frames.iter().any(|frame| frame.frame > 0)
        && frames.iter().all(|frame| frame.source == frames[0].source);
    if is_one_video {
        for frame in &mut frames {
            if let Some(place) = ids.images.by_frame(frame.frame)? {
                frame.source = encode_path(&ids.images.paths[place]);
            }
        }
    }
    Ok(frames)
}

fn mot_lines(
    (path, text): (&Path, &str),
    ids: &CocoIds,
    observer: &mut dyn Observer,
) -> Result<Vec<Vec<Detection>>, Cause> {
    let (mut found, mut strays) = (vec![Vec::new(); ids.images.paths.len()], 0);
    for (frame, detection) in mot::parse(text)? {
        match ids.images.by_frame(frame)? {
            Some(place) => found[place].push(detection),
            None => strays += 1,
        }
    }
    if found.iter().all(Vec::is_empty) {
        return Err("no line's frame is the number of a listed image".into());
    }
    if strays > 0 {
        let cause =
            format!("{strays} lines are about frames that are not listed, and are left out");
        observer.warning(&Error::file(path, cause));
    }
    Ok(found)
}

/// A format that lists only boxes is silent on the images where nothing was found.
fn one_for_each(ids: &CocoIds, found: Vec<Vec<Detection>>) -> Vec<Frame> {
    let frames = ids.images.paths.iter().zip(found).map(|(path, mut detections)| {
        detections.sort_by(|a, b| b.score.total_cmp(&a.score));
        Frame { source: encode_path(path), frame: 0, width: 0, height: 0, detections }
    });
    frames.collect()
}
