//! Recognizes the text that `detect`, `classify predict` and `reid rank` write.
//!
//! The parsers are strict on purpose: an extra key or column is information that someone added.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};
use brownian::io::decode_path;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::SourceIndex;

/// The header of `reid rank --format table`.
pub const MATCH_TABLE_HEADER: &str = "rank  distance  match";
/// The column names of `classify predict --format table`.
pub const CLASS_TABLE_COLUMNS: [&str; 3] = ["class", "score", "source"];
/// The column names of `detect --format table`.
pub const DETECTION_TABLE_COLUMNS: [&str; 7] =
    ["score", "x", "y", "width", "height", "frame", "source"];
/// Bounds the memory that a large file without line breaks takes.
pub(super) const MAX_LINE_BYTES: u64 = 64 << 20;

/// The command whose results a text file holds.
#[derive(Clone, Copy)]
pub enum RecordKind {
    Detections,
    Classes,
    Matches,
}

/// One `--format` of one command.
#[derive(Clone, Copy, PartialEq)]
pub enum RecordFormat {
    DetectionTable,
    DetectionJsonl,
    DetectionCoco,
    DetectionMot,
    ClassTable,
    ClassJsonl,
    MatchTable,
    MatchJsonl,
}

/// What a line states about its input. Headers, `coco` and `mot` name no source.
#[derive(Default)]
pub(super) struct Record {
    source: Option<String>,
    frame: Option<usize>,
    /// The JSON text of `coco`'s image id, or `mot`'s frame number.
    image_id: Option<String>,
}

impl RecordKind {
    fn formats(self) -> &'static [RecordFormat] {
        use RecordFormat::*;
        match self {
            Self::Detections => &[DetectionTable, DetectionJsonl, DetectionCoco, DetectionMot],
            Self::Classes => &[ClassTable, ClassJsonl],
            Self::Matches => &[MatchTable, MatchJsonl],
        }
    }
}

impl RecordFormat {
    /// Returns the value of `--format` that selects this format.
    pub fn name(self) -> &'static str {
        match self {
            Self::DetectionTable | Self::ClassTable | Self::MatchTable => "table",
            Self::DetectionJsonl | Self::ClassJsonl | Self::MatchJsonl => "jsonl",
            Self::DetectionCoco => "coco",
            Self::DetectionMot => "mot",
        }
    }

    /// Returns whether `line` is the header of a table, or opens a JSON array.
    fn is_header(self, line: &str) -> bool {
        match self {
            Self::DetectionTable => line.split_whitespace().eq(DETECTION_TABLE_COLUMNS),
            Self::ClassTable => line.split_whitespace().eq(CLASS_TABLE_COLUMNS),
            Self::MatchTable => line == MATCH_TABLE_HEADER,
            Self::DetectionCoco => line == "[" || line == "[]",
            _ => false,
        }
    }

    fn has_header(self) -> bool {
        matches!(
            self,
            Self::DetectionTable | Self::ClassTable | Self::MatchTable | Self::DetectionCoco
        )
    }

    /// Parses one line, with or without its line break. Returns `None` unless this format has such lines.
    pub(super) fn parse_line(self, line: &[u8]) -> Option<Record> {
        let line = str::from_utf8(strip_line_break(line)).ok()?;
        if self.is_header(line) {
            return Some(Record::default());
        }
        match self {
            Self::DetectionTable => parse_detection_row(line),
            Self::DetectionJsonl => {
                let DetectionLine { source, frame, .. } = serde_json::from_str(line).ok()?;
                Some(Record { frame, ..Record::from_source(source) })
            }
            Self::DetectionCoco => parse_coco_line(line),
            Self::DetectionMot => parse_mot_line(line),
            Self::ClassTable => parse_class_row(line),
            Self::ClassJsonl => {
                Some(Record::from_source(serde_json::from_str::<ClassLine>(line).ok()?.source))
            }
            Self::MatchTable => parse_match_row(line),
            Self::MatchJsonl => {
                Some(Record::from_source(serde_json::from_str::<MatchLine>(line).ok()?.query))
            }
        }
    }

    /// Returns whether `line` is the start of a line of detections whose writer was killed.
    ///
    /// After a power failure, a file system may also pad that line with null bytes.
    pub(super) fn is_truncated_line(self, line: &[u8]) -> bool {
        let text_length = line.iter().rposition(|&byte| byte != 0).map_or(0, |index| index + 1);
        let text = &line[..text_length];
        let is_json_prefix = |start: &[u8]| {
            start.starts_with(text)
                || text.starts_with(start)
                    && serde_json::from_slice::<IgnoredAny>(text).is_err_and(|error| error.is_eof())
        };
        let is_numeric = |separator| {
            text.iter().all(|byte| byte.is_ascii_digit() || [b'.', b'-', separator].contains(byte))
        };
        match self {
            Self::DetectionJsonl => is_json_prefix(br#"{"source":"#),
            Self::DetectionCoco => is_json_prefix(br#"{"image_id":"#),
            Self::DetectionMot => is_numeric(b','),
            Self::DetectionTable => is_numeric(b' '),
            _ => false,
        }
    }

    fn accepts_line(self, line: &[u8]) -> bool {
        self.parse_line(line).is_some() || !line.ends_with(b"\n") && self.is_truncated_line(line)
    }

    /// Returns whether a file that starts with these two lines is in this format. `second` may be empty.
    fn accepts_start(self, first: &[u8], second: &[u8]) -> bool {
        let accepts_first = if self.has_header() {
            str::from_utf8(strip_line_break(first)).is_ok_and(|line| self.is_header(line))
        } else {
            // Without the first key, a truncated line is too short to identify a format.
            self.parse_line(first).is_some()
                || first.starts_with(br#"{"source":"#) && self.accepts_line(first)
        };
        // Any indented JSON array starts with the same line as `coco`.
        accepts_first && (self != Self::DetectionCoco || self.accepts_line(second))
    }
}

impl Record {
    fn from_source(source: impl Into<String>) -> Self {
        Self { source: Some(source.into()), ..Self::default() }
    }

    fn from_image_id(image_id: &str) -> Self {
        Self { image_id: Some(image_id.into()), ..Self::default() }
    }
}

/// Returns the format of the file `path`, if it starts with results of this `kind`.
pub(super) fn detect_format(path: &Path, kind: RecordKind) -> Option<RecordFormat> {
    let mut reader = BufReader::new(File::open(path).ok()?);
    let first = read_line(&mut reader).ok()?;
    let second = read_line(&mut reader).ok()?;
    kind.formats().iter().copied().find(|format| format.accepts_start(&first, &second))
}

/// Describes the first line of the results in `path` that a run over `sources` would not regenerate.
pub(super) fn find_lost_record(
    path: &Path,
    kind: RecordKind,
    sources: &SourceIndex<'_>,
) -> Result<Option<String>> {
    let format_name = || path.display().to_string();
    let format = detect_format(path, kind).with_context(format_name)?;
    let mut reader = BufReader::new(File::open(path).with_context(format_name)?);
    // For each source that is a stream and not a regular file, the number of its next frame.
    let mut next_frames = HashMap::<String, Option<usize>>::new();
    for line_number in 1u64.. {
        let line = read_line(&mut reader).with_context(format_name)?;
        if line.is_empty() {
            break;
        }
        let (source, frame) = match format.parse_line(&line) {
            Some(Record { source: Some(source), frame, .. }) => (source, frame),
            Some(_) => continue,
            None if line.trim_ascii().is_empty() || format.accepts_line(&line) => continue,
            None => return Ok(Some(format!("its line {line_number}, which is not a result"))),
        };
        if !next_frames.contains_key(&source) {
            if !contains_source(sources, &source) {
                return Ok(Some(format!("its results for {source}")));
            }
            next_frames.insert(source.clone(), (!decode_path(&source).is_file()).then_some(0));
        }
        // Only a live run drops frames, or restarts their numbers.
        if let (Some(frame), Some(Some(next_frame))) = (frame, next_frames.get_mut(&source)) {
            let is_further_row =
                format == RecordFormat::DetectionTable && next_frame.checked_sub(1) == Some(frame);
            if frame != *next_frame && !is_further_row {
                return Ok(Some(format!("its live log of {source}, which --live appends to")));
            }
            *next_frame = frame + 1;
        }
    }
    Ok(None)
}

/// Describes the first result in the `coco` or `mot` file `path` that a run in `format` would not regenerate.
///
/// These formats name no source, so their ids stand for it. `list_image_ids` returns those of the run's
/// still images, or `None` for a video.
pub(super) fn find_lost_image_id(
    path: &Path,
    format: RecordFormat,
    list_image_ids: impl FnOnce() -> Result<Option<HashSet<String>>>,
) -> Result<Option<String>> {
    let Some(file_format @ (RecordFormat::DetectionCoco | RecordFormat::DetectionMot)) =
        detect_format(path, RecordKind::Detections)
    else {
        return Ok(None);
    };
    let expected_ids = list_image_ids()?;
    // Both formats number a video's frames, whereas their ids for still images are unrelated.
    let numbers_video_frames = expected_ids.is_none()
        && matches!(format, RecordFormat::DetectionCoco | RecordFormat::DetectionMot);
    if file_format != format && !numbers_video_frames {
        return Ok(Some(format!("its results in --format {}", file_format.name())));
    }
    let format_name = || path.display().to_string();
    let mut finished_ids = HashSet::new();
    let mut current_id = None;
    for line in BufReader::new(File::open(path).with_context(format_name)?).split(b'\n') {
        let record = file_format.parse_line(&line.with_context(format_name)?);
        let Some(id) = record.and_then(|record| record.image_id) else { continue };
        if current_id.as_ref() == Some(&id) {
            continue;
        }
        if expected_ids.as_ref().is_some_and(|ids| !ids.contains(&id)) {
            return Ok(Some(format!("its results for image {id}")));
        }
        // One run writes the results of an image together.
        if finished_ids.contains(&id) {
            return Ok(Some("its live log, which --live appends to".into()));
        }
        finished_ids.extend(current_id.replace(id));
    }
    Ok(None)
}

/// A table may follow a source with its index in an array, `a.npy[3]`, or its track, `a.png (door.y4m)`.
fn contains_source(sources: &SourceIndex<'_>, source: &str) -> bool {
    let suffix_starts = source.rmatch_indices(" (").filter(|_| source.ends_with(')'));
    let suffix_starts =
        suffix_starts.chain(source.rmatch_indices('[').filter(|_| source.ends_with(']')));
    let mut candidates = [source].into_iter().chain(suffix_starts.map(|(end, _)| &source[..end]));
    candidates.any(|candidate| sources.find_source(candidate).is_some())
}

/// Reads a line with its line break. At the end of the file the result is empty.
fn read_line(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    reader.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
    Ok(line)
}

pub(super) fn strip_line_break(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "some fields are only validated")]
struct DetectionLine {
    source: String,
    frame: Option<usize>,
    width: Option<usize>,
    height: Option<usize>,
    detections: Vec<ScoredBox>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "the fields are only validated")]
struct ScoredBox {
    bbox: [f64; 4],
    score: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "some fields are only validated")]
struct CocoLine<'a> {
    #[serde(borrow)]
    image_id: &'a RawValue,
    category_id: IgnoredAny,
    bbox: [f64; 4],
    score: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "some fields are only validated")]
struct ClassLine {
    source: String,
    crop: Option<usize>,
    class: String,
    scores: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "some fields are only validated")]
struct MatchLine {
    query: String,
    matches: Vec<IgnoredAny>,
}

fn parse_coco_line(line: &str) -> Option<Record> {
    if line == "]" {
        return Some(Record::default());
    }
    let result = line.strip_suffix(',').unwrap_or(line);
    let CocoLine { image_id, .. } = serde_json::from_str(result).ok()?;
    result.starts_with(r#"{"image_id":"#).then(|| Record::from_image_id(image_id.get()))
}

/// Ground truth and a tracker's output have an id in the second column, and other programs pad
/// their numbers with zeros.
fn parse_mot_line(line: &str) -> Option<Record> {
    let is_shortest_number =
        |cell: &&str| cell.parse::<f64>().is_ok_and(|number| number.to_string() == *cell);
    let cells = Vec::from_iter(line.splitn(10, ','));
    let [frame, "-1", _, _, _, _, _, "-1", "-1", "-1"] = cells[..] else { return None };
    cells.iter().all(is_shortest_number).then(|| Record::from_image_id(frame))
}

fn parse_detection_row(line: &str) -> Option<Record> {
    let mut rest = line;
    // The score and the box.
    for _ in 0..5 {
        let (cell, tail) = rest.trim_start().split_once(' ')?;
        if cell != "-" && cell.parse::<f64>().is_err() {
            return None;
        }
        rest = tail;
    }
    let (frame, source) = rest.trim_start().split_once("  ")?;
    let frame = frame.parse().ok()?;
    (!source.is_empty()).then(|| Record { frame: Some(frame), ..Record::from_source(source) })
}

/// A class's name may contain spaces, so the score is recognized by its three decimals.
fn parse_class_row(line: &str) -> Option<Record> {
    line.match_indices("  ").find_map(|(index, separator)| {
        let (_, score) = line[..index].rsplit_once(' ')?;
        let (_, decimals) = score.split_once('.')?;
        let is_score = decimals.len() == 3 && score.parse::<f64>().is_ok();
        is_score.then(|| Record::from_source(&line[index + separator.len()..]))
    })
}

fn parse_match_row(line: &str) -> Option<Record> {
    if let Some(query) = line.strip_prefix("query ") {
        return Some(Record::from_source(query));
    }
    let mut cells = line.split_whitespace();
    let is_match = cells.next()?.parse::<usize>().is_ok() && cells.next()?.parse::<f64>().is_ok();
    is_match.then(Record::default)
}
