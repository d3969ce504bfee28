//! `brownian reid`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use brownian::reid::{
    DatasetLayout, Gallery, Labelled, Match, Method, Model, Sighting, Sightings, Trainer,
};
use brownian::{Engine, io};
use serde_json::json;

use crate::console::{Console, printable};
use crate::destination::Destination;
use crate::options::{EngineArgs, FileArgs, Usage, positive};
use crate::outputs::{
    MATCH_TABLE_HEADER, OutputKind, OverwriteGuard, RecordKind, ensure_distinct_paths,
    ensure_writable,
};
use crate::{reid_eval, reid_index, reid_sheet};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Learn from labelled crops how your cameras show one person
    Train(TrainArgs),
    /// Save the signatures of a folder's crops as a gallery
    Index(reid_index::Args),
    /// Print the people of a gallery who are most like each query
    Rank(RankArgs),
    /// Score a method on labelled crops
    Eval(reid_eval::Args),
}

#[derive(clap::Args)]
pub struct TrainArgs {
    /// Crops named like 0042_c1_000.png (person, camera, shot), or with a subfolder for each person
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// How each DIR labels its crops
    #[arg(long, value_enum, value_name = "NAME", default_value_t)]
    layout: DatasetLayout,
    /// Where to write the model
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
    /// How a crop is described [default: hierarchical]
    #[arg(long, value_enum, value_name = "NAME")]
    method: Option<Method>,
    /// The same crops and seed give the same file
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

#[derive(clap::Args)]
pub struct ModelArgs {
    /// A file from `reid train`
    #[arg(long, value_name = "FILE", conflicts_with = "method")]
    pub model: Option<PathBuf>,
    /// A method to use untrained [default: a saved gallery's, else hierarchical]
    #[arg(long, value_enum, value_name = "NAME")]
    method: Option<Method>,
}

#[derive(clap::Args)]
pub struct RankArgs {
    /// Crops, folders of them, or folders from `detect --crops`
    #[arg(required = true, value_name = "QUERY")]
    queries: Vec<PathBuf>,
    /// A folder of crops, or a file from `reid index`
    #[arg(long, value_name = "DIR|GALLERY")]
    gallery: PathBuf,
    #[command(flatten)]
    model: ModelArgs,
    /// How many matches to print for each query
    #[arg(long, value_name = "K", default_value_t = 10, value_parser = positive())]
    top: usize,
    /// A row for each match, or a line of JSON for each query
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// Write the matches here in place of stdout
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Save a picture of each query beside its best matches
    #[arg(long, value_name = "OUT.png")]
    sheet: Option<PathBuf>,
    /// Take all the queries as shots of one person
    #[arg(long)]
    together: bool,
    /// The camera that took the queries, as it was named to `reid index`
    #[arg(long, value_name = "NAME")]
    camera: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Jsonl,
}

pub fn run(
    command: &Command,
    engine: &EngineArgs,
    files: &FileArgs,
    console: &mut Console,
) -> Result<()> {
    match command {
        Command::Train(args) => train(args, engine, files, console),
        Command::Index(args) => reid_index::run(args, engine, files, console),
        Command::Rank(args) => rank(args, engine, files, console),
        Command::Eval(args) => reid_eval::run(args, engine, files, console),
    }
}

impl ModelArgs {
    /// The model that was asked for, else that of a gallery. One that does not go with the gallery is refused.
    pub fn load(&self, gallery: Option<(&Path, &Gallery)>) -> Result<Model> {
        let name = || gallery.map(|(path, _)| path.display().to_string()).unwrap_or_default();
        let model = match (&self.model, self.method, gallery) {
            (Some(path), ..) => Model::load(path)?,
            (_, Some(method), _) => Model::untrained(method).map_err(|why| {
                Usage(format!("{why}; make one with `reid train`, and give it as --model"))
            })?,
            (.., Some((_, gallery))) => gallery
                .untrained_model()
                .map_err(|why| anyhow::anyhow!("{}: {why}; give it as --model", name()))?,
            _ => Model::default(),
        };
        gallery.map_or(Ok(()), |(_, gallery)| gallery.check_model(&model)).with_context(name)?;
        Ok(model)
    }
}

/// Lists the sightings in a file, or in a directory with its subdirectories.
pub fn open_sightings(path: &Path, files: &FileArgs) -> brownian::Result<Sightings> {
    Ok(Sightings::open(path)?.sample_range(files.sample_range))
}

pub fn from_camera(sightings: Sightings, camera: Option<&String>) -> Sightings {
    camera.into_iter().fold(sightings, |sightings, camera| sightings.camera(camera))
}

fn train(
    args: &TrainArgs,
    engine: &EngineArgs,
    files: &FileArgs,
    console: &mut Console,
) -> Result<()> {
    let data =
        Labelled::open_with_layout(&args.folders, args.layout)?.sample_range(files.sample_range);
    OverwriteGuard::new(files, data.crops().files())
        .check_file(&args.out, OutputKind::Stored("re-identification model"))?;
    let trainer =
        Trainer::new(&engine.open()?).method(args.method.unwrap_or_default()).seed(args.seed);
    let names = Vec::from_iter(args.folders.iter().map(|folder| folder.display().to_string()));
    let model = trainer
        .train(&data, console)
        .with_context(|| format!("cannot train on {}", names.join(", ")))?;
    model.save(&args.out)?;
    console.note(format_args!(
        "{}: {model}, whose signatures have {} values; {data}",
        args.out.display(),
        model.signature_len()
    ));
    Ok(())
}

fn rank(
    args: &RankArgs,
    engine: &EngineArgs,
    files: &FileArgs,
    console: &mut Console,
) -> Result<()> {
    let saved = (!args.gallery.is_dir()).then(|| Gallery::load(&args.gallery)).transpose()?;
    let model = args.model.load(saved.as_ref().map(|gallery| (args.gallery.as_path(), gallery)))?;
    let unsaved =
        if saved.is_none() { open_sightings(&args.gallery, files)? } else { Sightings::default() };
    let mut queries = Sightings::default();
    for query in &args.queries {
        match open_sightings(query, files) {
            Ok(more) => queries.append(more),
            Err(why) => console.fail(why),
        }
    }
    let queries =
        from_camera(if args.together { queries.together() } else { queries }, args.camera.as_ref());
    args.sheet.as_deref().map_or(Ok(()), reid_sheet::check_name)?;
    let saved_entries = saved.iter().flat_map(Gallery::sightings);
    let saved_crops = Vec::from_iter(saved_entries.map(|entry| io::decode_path(&entry.source)));
    let inputs =
        queries.files().chain(unsaved.files()).chain(saved_crops.iter().map(PathBuf::as_path));
    let guard = OverwriteGuard::new(
        files,
        inputs.chain([&*args.gallery]).chain(args.model.model.as_deref()),
    );
    if let Some(sheet) = &args.sheet {
        guard.check_file(sheet, OutputKind::Drawing)?;
    }
    if let Some(out) = &args.out {
        guard.check_records(out, RecordKind::Matches, queries.files())?;
        ensure_writable(out)?;
        args.sheet.as_ref().map_or(Ok(()), |sheet| ensure_distinct_paths(sheet, out))?;
    }

    let engine = engine.open()?;
    let queries = Gallery::of(&engine, &model, &queries, console)?;
    if queries.is_empty() {
        return Ok(());
    }
    let gallery = saved.map_or_else(|| Gallery::of(&engine, &model, &unsaved, console), Ok)?;
    ensure!(!gallery.is_empty(), "{}: the gallery is empty", args.gallery.display());
    report(args, &engine, files, [&queries, &gallery], console)
}

/// Prints the matches and draws the sheet.
fn report(
    args: &RankArgs,
    engine: &Engine,
    files: &FileArgs,
    [queries, gallery]: [&Gallery; 2],
    console: &mut Console,
) -> Result<()> {
    let mut out = Destination::new(args.out.as_deref())?;
    // The sheet is still drawn if a reader such as `head` closes the pipe, so that error waits.
    let mut printed = match args.format {
        Format::Table => out.line(MATCH_TABLE_HEADER.into(), console),
        Format::Jsonl => Ok(()),
    };
    let drawn = if args.sheet.is_some() { queries.len().min(reid_sheet::MOST_QUERIES) } else { 0 };
    let mut rows = Vec::new();
    let ranked = gallery.rank_each(engine, queries, args.top, |place, matches| {
        let (query, seen) =
            (&queries.sightings()[place], |found: &Match| &gallery.sightings()[found.index]);
        let matches = Vec::from_iter(matches.iter().map(|found| (seen(found), found.distance)));
        let text = if args.format == Format::Table { table } else { line };
        if printed.is_ok() {
            printed = out.line(text(query, &matches), console);
        }
        if place < drawn {
            rows.push((query, matches[..matches.len().min(reid_sheet::MOST_MATCHES)].to_vec()));
        }
        console.step("ranking", place + 1, queries.len());
        if rows.len() < drawn { Ok(()) } else { std::mem::replace(&mut printed, Ok(())) }
    });
    let written = ranked.and_then(|()| out.finish());
    if let Some(path) = args.sheet.as_ref().filter(|_| rows.len() == drawn) {
        if drawn < queries.len() {
            console.note(format_args!(
                "the sheet has the first {drawn} of the {} queries",
                queries.len()
            ));
        }
        io::write(
            path,
            &io::encode_drawing(&reid_sheet::draw(&rows, files.sample_range, console)?)?,
        )?;
    }
    written
}

fn table(query: &Sighting, matches: &[(&Sighting, f32)]) -> String {
    let name = |seen: &Sighting| {
        let track = seen.track.as_ref().map(|track| match track.frames {
            [0, 0] => format!(" ({})", track.source),
            [first, last] => format!(" ({}, frames {first} to {last})", track.source),
        });
        printable(&(seen.source.clone() + &track.unwrap_or_default()))
    };
    let rows = matches
        .iter()
        .zip(1..)
        .map(|((seen, distance), rank)| format!("\n{rank:>4}  {distance:>8.4}  {}", name(seen)));
    format!("query {}{}", name(query), String::from_iter(rows))
}

fn line(query: &Sighting, matches: &[(&Sighting, f32)]) -> String {
    #[derive(serde::Serialize)]
    struct Found<'a> {
        #[serde(flatten)]
        sighting: &'a Sighting,
        distance: f32,
    }
    let matches =
        Vec::from_iter(matches.iter().map(|&(sighting, distance)| Found { sighting, distance }));
    let matches = serde_json::to_string(&matches).expect("matches are plain data");
    format!(r#"{{"query":{},"matches":{matches}}}"#, json!(query.source))
}
