//! `brownian detect`

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use brownian::Detector;
use brownian::io::{self, Frame};
use brownian::video::{CROP_LIST, Crops, Cutouts, Event, Picture, Place, Sources};

use crate::console::{Console, is_broken_pipe};
use crate::crop_directory::CropDirectory;
use crate::drawings::{Drawings, pass_over_earlier};
use crate::options::{EngineArgs, FileArgs, MODEL_HELP, ScanArgs, Usage};
use crate::outputs::{OverwriteGuard, is_one_place};
use crate::report::{Report, ReportArgs};

/// An endless video never reaches its last count of dropped frames, so there is one this often.
const DROP_NOTES: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    /// Images, directories of images, Y4M files, animations, named pipes, or - for stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[arg(long, value_name = "FILE", help = MODEL_HELP)]
    model: Option<PathBuf>,
    #[command(flatten)]
    scan: ScanArgs,
    /// Keep boxes that score at least this; -inf keeps every candidate
    #[arg(long, value_name = "T", default_value_t = 0.0, allow_hyphen_values = true)]
    threshold: f32,
    #[command(flatten)]
    report: ReportArgs,
    /// Draw the boxes, as DIR/NAME.boxes.png or, for video, DIR/NAME.boxes/FRAME.png
    #[arg(long, value_name = "DIR")]
    draw: Option<PathBuf>,
    /// Save a picture of each detection, with a subfolder for each track of a video
    #[arg(long, value_name = "DIR")]
    crops: Option<PathBuf>,
    /// Drop and count the frames of a pipe that come faster than they are scanned, and append to --out
    #[arg(long)]
    live: bool,
}

/// What the engine's threads make of a picture.
struct Scanned {
    frame: Frame,
    cutouts: Option<Cutouts>,
    drawing: Option<Vec<u8>>,
}

/// Where it all goes.
struct Outputs<'a> {
    sources: &'a Sources,
    report: Report,
    crop_directory: Option<CropDirectory>,
    /// Opened only at the first result if that removes earlier crops, so that a failed run keeps them.
    crops: Option<Crops>,
    drawings: Option<Drawings>,
    /// The inputs that an output has failed for. A full disk is not reported again at every frame.
    troubled: HashSet<usize>,
    /// When each input's dropped frames were last counted aloud, and how many they were.
    drop_notes: HashMap<usize, (Instant, usize)>,
}

pub fn run(
    args: &Args,
    engine: &EngineArgs,
    files: &FileArgs,
    console: &mut Console,
) -> Result<()> {
    let mut list_options = files.list_options();
    for directory in args.draw.iter().chain(&args.crops) {
        list_options = list_options.exclude_output_directory(directory);
    }
    let mut sources = Sources::with_options(&args.inputs, &list_options, console)
        .live(args.live)
        .sample_range(files.sample_range);
    if let Some(folder) = &args.draw {
        pass_over_earlier(folder, &args.inputs, &mut sources)?;
    }
    args.report.check(&sources)?;
    args.ensure_distinct_outputs()?;
    let inputs = sources.paths().iter().chain(&args.model).chain(&args.report.ids);
    let guard = OverwriteGuard::new(files, inputs.map(PathBuf::as_path));
    let resumes = args.live && !files.overwrite;
    let detector = args.scan.detector(&engine.open()?, args.model.as_deref(), args.threshold)?;
    let category = detector.model().category();
    let write_mode = args.report.check_output(&guard, &sources, category, args.live)?;
    let crop_directory = args
        .crops
        .as_deref()
        .map(|path| CropDirectory::check(path, &guard, resumes))
        .transpose()?;
    let drawings = args
        .draw
        .as_deref()
        .map(|path| Drawings::check(path, sources.paths(), &guard, resumes))
        .transpose()?;
    if args.live && !sources.has_pipe() {
        console.note("warning: --live drops only a pipe's frames, and no input is a pipe");
    }
    let crops = crop_directory.as_ref().filter(|directory| !directory.replaces_crops());
    let crops = crops.map(CropDirectory::open).transpose()?;
    if let Some(drawings) = &drawings {
        drawings.create_directory(console)?;
    }
    // `--out` may be in one of those directories.
    let report = Report::new(&args.report, sources.paths(), category, write_mode, console)?;
    let mut outputs = Outputs {
        sources: &sources,
        report,
        crop_directory,
        crops,
        drawings,
        troubled: HashSet::new(),
        drop_notes: HashMap::new(),
    };
    let outcome = sources.map(
        detector.engine(),
        |picture| scan(args, &detector, picture),
        |event| outputs.take(event, console),
    );
    if let Some(folder) = args.crops.as_ref().or(args.draw.as_ref())
        && outcome.as_ref().is_err_and(is_broken_pipe)
    {
        bail!("{}: it may lack pictures, as the reader of the boxes went away", folder.display());
    }
    outcome?;
    outputs.report.finish(console)
}

impl Args {
    fn ensure_distinct_outputs(&self) -> Result<()> {
        if let Some(crops) = &self.crops {
            ensure!(
                !self.draw.as_ref().is_some_and(|draw| is_one_place(draw, crops)),
                Usage(
                    "--draw and --crops need a folder each, or drawings would pass for crops"
                        .into()
                )
            );
            ensure!(
                !self
                    .report
                    .out
                    .as_ref()
                    .is_some_and(|out| is_one_place(out, &crops.join(CROP_LIST))),
                Usage("--out would overwrite the list of crops; choose another name".into())
            );
        }
        Ok(())
    }
}

fn scan(args: &Args, detector: &Detector, mut picture: Picture<'_>) -> brownian::Result<Scanned> {
    // These boxes are in the displayed image's pixels, and the frame's are in stored pixels.
    let detections = detector.detect(&picture.image)?;
    let cutouts = args.crops.as_ref().map(|_| Cutouts::new(&picture.image, &detections));
    let drawing = args.draw.as_ref().map(|_| {
        crate::draw::boxes(&mut picture.image, &detections);
        io::encode_drawing(&picture.image)
    });
    let frame = picture.frame(detections);
    Ok(Scanned { frame, cutouts: cutouts.transpose()?, drawing: drawing.transpose()? })
}

impl Outputs<'_> {
    fn take(&mut self, event: Event<Scanned>, console: &mut Console) -> Result<()> {
        match event {
            Event::Done { place, result, dropped } => {
                self.write(place, &result, console)?;
                self.show_progress(place, dropped, console);
            }
            Event::Failed(why) => console.fail(why),
            Event::Ended { input, done, dropped } if self.sources.drops(input) => {
                let source = self.sources.paths()[input].display();
                console
                    .note(format_args!("{source}: dropped {dropped} of {} frames", done + dropped));
            }
            Event::Ended { .. } | Event::Idle => {}
        }
        self.report.check_reader()
    }

    /// The line comes last, so that its reader finds the pictures in place.
    fn write(&mut self, place: Place, scanned: &Scanned, console: &mut Console) -> Result<()> {
        let Scanned { frame, cutouts, drawing } = scanned;
        if self.crops.is_none() {
            self.crops = self.crop_directory.as_ref().map(CropDirectory::open).transpose()?;
        }
        let cropped = self
            .crops
            .as_mut()
            .zip(cutouts.as_ref())
            .map(|(crops, cutouts)| crops.add(place, frame, cutouts));
        let drawn = self
            .drawings
            .as_mut()
            .zip(drawing.as_ref())
            .map(|(drawings, png)| drawings.save(place, png));
        let printed = match self.report.text(place, frame) {
            Ok(text) => Ok(self.report.write(&text, console)?),
            // No later frame would fare better, and a video is the only input then.
            Err(why) if place.frame.is_some() => return Err(why.into()),
            Err(why) => Err(why),
        };
        let failures = Vec::from_iter(
            [cropped, drawn, Some(printed)].into_iter().flatten().filter_map(Result::err),
        );
        if !failures.is_empty() && self.troubled.insert(place.input) {
            failures.iter().for_each(|why| console.fail(why));
        }
        Ok(())
    }

    fn show_progress(
        &mut self,
        Place { input, frame }: Place,
        dropped: usize,
        console: &mut Console,
    ) {
        let paths = self.sources.paths();
        let Some(frame) = frame else { return console.step("scanning", input + 1, paths.len()) };
        console.step(&format!("scanning frame {frame}"), input, paths.len());
        let noted = self.drop_notes.entry(input).or_insert((Instant::now(), 0));
        if dropped > noted.1 && noted.0.elapsed() >= DROP_NOTES {
            *noted = (Instant::now(), dropped);
            console.note(format_args!(
                "{}: dropped {dropped} of {} frames so far",
                paths[input].display(),
                frame + 1
            ));
        }
    }
}
