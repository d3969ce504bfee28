//! Detections as text, written as each picture ends.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use brownian::Detection;
use brownian::io::{self, CocoIds, Frame};
use brownian::video::{Place, Sources};

use crate::console::{Console, printable};
use crate::destination::Destination;
use crate::options::Usage;
use crate::outputs::{
    DETECTION_TABLE_COLUMNS, OverwriteGuard, RecordFormat, has_content, live_log,
};

#[derive(clap::Args)]
pub struct ReportArgs {
    /// How to print the boxes
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// The annotations whose image and category ids --format coco uses
    #[arg(long, value_name = "COCO.json", required_if_eq("format", "coco"))]
    pub ids: Option<PathBuf>,
    /// Write the boxes here in place of stdout
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A row for each box
    Table,
    /// A line of JSON for each image or frame
    Jsonl,
    /// COCO results, for pycocotools
    Coco,
    /// MOTChallenge's det.txt, for trackers
    Mot,
}

impl From<Format> for RecordFormat {
    fn from(format: Format) -> Self {
        match format {
            Format::Table => Self::DetectionTable,
            Format::Jsonl => Self::DetectionJsonl,
            Format::Coco => Self::DetectionCoco,
            Format::Mot => Self::DetectionMot,
        }
    }
}

/// How the report's file is written.
#[derive(Clone, Copy, PartialEq)]
pub enum WriteMode {
    /// The file appears when the run is complete.
    Atomic,
    /// The file appears with its first line and grows, as a live run ends by being stopped.
    NewLog,
    /// Like `NewLog`, but the first line replaces an earlier file.
    ReplaceLog,
    /// The lines follow those of an earlier live run.
    AppendToLog,
}

impl ReportArgs {
    /// Applies the overwrite rule to `--out`, and returns how the report will be written.
    pub fn check_output(
        &self,
        guard: &OverwriteGuard<'_>,
        sources: &Sources,
        category: &str,
        live: bool,
    ) -> Result<WriteMode> {
        let Some(out) = &self.out else { return Ok(WriteMode::Atomic) };
        if live {
            let appends = guard.check_live_log(out, self.format.into())?;
            return Ok(match (appends, has_content(out)) {
                (true, _) => WriteMode::AppendToLog,
                (false, true) => WriteMode::ReplaceLog,
                (false, false) => WriteMode::NewLog,
            });
        }
        let inputs = sources.paths().iter().map(PathBuf::as_path);
        let list_image_ids = || self.list_image_ids(sources, category);
        guard.check_detections(out, self.format.into(), inputs, list_image_ids)?;
        Ok(WriteMode::Atomic)
    }

    /// Lists the image ids of `coco`, or else the frame numbers of `mot`. Returns `None` for a video.
    fn list_image_ids(&self, sources: &Sources, category: &str) -> Result<Option<HashSet<String>>> {
        if sources.find_video().is_some() {
            return Ok(None);
        }
        let Some(ids_path) = &self.ids else {
            let frames = io::mot_frames(sources.paths());
            return Ok(Some(frames.iter().map(|frame| (frame + 1).to_string()).collect()));
        };
        let ids = CocoIds::read(ids_path, category)?;
        Ok(Some(sources.paths().iter().filter_map(|path| ids.find_image_id(path)).collect()))
    }

    pub fn check(&self, sources: &Sources) -> Result<()> {
        ensure!(
            self.ids.is_none() || self.format == Format::Coco,
            Usage("--ids goes only with --format coco".into())
        );
        if matches!(self.format, Format::Coco | Format::Mot)
            && sources.paths().len() > 1
            && let Some(video) = sources.find_video()
        {
            bail!(Usage(format!(
                "{}: this format does not name its source, so a video must be the only input; use --format jsonl for several",
                video.display()
            )));
        }
        Ok(())
    }
}

pub struct Report {
    format: Format,
    ids: Option<CocoIds>,
    /// The source that each listed image's results have come from.
    sources: HashMap<usize, String>,
    /// Still images are the frames of one sequence.
    still_frames: Vec<usize>,
    out: Destination,
    /// A log, which is opened for appending with its first line.
    unopened_log: Option<PathBuf>,
    mode: WriteMode,
    has_picture: bool,
    has_text: bool,
}

impl Report {
    pub fn new(
        args: &ReportArgs,
        inputs: &[PathBuf],
        category: &str,
        mode: WriteMode,
        console: &Console,
    ) -> Result<Self> {
        let ids = args.ids.as_ref().map(|path| CocoIds::read(path, category)).transpose()?;
        let (out, has_text) = match &args.out {
            Some(path) if mode == WriteMode::AppendToLog => (
                Destination::open_append(path)?,
                live_log::resume_log(path, args.format.into(), console)?,
            ),
            path => (Destination::new(path.as_deref())?, false),
        };
        Ok(Self {
            format: args.format,
            ids,
            sources: HashMap::new(),
            still_frames: io::mot_frames(inputs),
            out,
            unopened_log: args
                .out
                .clone()
                .filter(|path| mode != WriteMode::Atomic && !io::Output::is_written_in_place(path)),
            mode,
            has_picture: false,
            has_text,
        })
    }

    /// What comes next in the report, for this picture.
    pub fn text(&mut self, place: Place, frame: &Frame) -> brownian::Result<String> {
        Ok(match (self.format, &self.ids) {
            (_, Some(ids)) => {
                let results = if place.frame.is_some() {
                    ids.of_video_frame(frame)
                } else {
                    let source = &frame.source;
                    if let Some(first) = self.sources.insert(ids.place_of(frame)?, source.clone()) {
                        return Err(brownian::Error::Invalid(format!(
                            "{source}: it is left out, as it has the id of {first}, and their boxes would count twice"
                        )));
                    }
                    ids.of_image(frame)
                };
                let openers =
                    (!self.has_text).then_some("[\n").into_iter().chain(std::iter::repeat(",\n"));
                openers
                    .zip(results?)
                    .map(|(opener, result)| opener.to_owned() + &json(&result))
                    .collect()
            }
            (Format::Mot, _) => {
                let number = place.frame.unwrap_or(self.still_frames[place.input]);
                frame.detections.iter().map(|found| io::mot_line(number, found) + "\n").collect()
            }
            (Format::Jsonl, _) => json(frame) + "\n",
            _ => table(frame, !self.has_text),
        })
    }

    pub fn write(&mut self, text: &str, console: &Console) -> Result<()> {
        if let Some(path) = self.unopened_log.take() {
            if self.mode == WriteMode::ReplaceLog {
                io::write(&path, b"")?;
            }
            // Another run may have created the log meanwhile, and a log rotation may truncate it later.
            self.out = Destination::open_append(&path)?;
        }
        self.has_picture = true;
        self.has_text |= !text.is_empty();
        self.out.write(text, console)?;
        self.out.flush()
    }

    pub fn check_reader(&self) -> Result<()> {
        self.out.check_reader()
    }

    pub fn finish(mut self, console: &Console) -> Result<()> {
        // A run in which everything failed leaves an earlier result alone. A reopened array must be closed.
        if !self.has_picture && self.mode != WriteMode::AppendToLog {
            return Ok(());
        }
        if self.format == Format::Coco {
            self.write(if self.has_text { "\n]\n" } else { "[]\n" }, console)?;
        }
        self.out.finish()
    }
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("detections are plain data")
}

fn table(frame: &Frame, with_header: bool) -> String {
    let row = |[score, x, y, width, height]: [&str; 5], frame: &str, source: &str| {
        format!("{score:>6} {x:>6} {y:>6} {width:>6} {height:>6} {frame:>6}  {source}\n")
    };
    let (number, source) = (frame.frame.to_string(), printable(&frame.source));
    let [box_columns @ .., frame_column, source_column] = DETECTION_TABLE_COLUMNS;
    let mut rows =
        String::from_iter(with_header.then(|| row(box_columns, frame_column, source_column)));
    rows.extend(frame.detections.iter().map(|Detection { bbox, score }| {
        let [x, y, width, height] = <[f64; 4]>::from(*bbox).map(|pixels| format!("{pixels:.0}"));
        row([&format!("{score:.2}"), &x, &y, &width, &height], &number, &source)
    }));
    if frame.detections.is_empty() {
        rows += &row(["-"; 5], &number, &source);
    }
    rows
}
