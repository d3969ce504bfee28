//! `brownian reid index`

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use brownian::reid::{Gallery, Sightings};

use crate::console::Console;
use crate::options::{EngineArgs, FileArgs};
use crate::outputs::{OutputKind, OverwriteGuard, ensure_writable, has_content};
use crate::reid::{ModelArgs, from_camera, open_sightings};

const GALLERY: OutputKind = OutputKind::Stored("gallery");

#[derive(clap::Args)]
pub struct Args {
    /// Crops, with any names and in any subfolders, or a folder from `detect --crops`
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Where to write the gallery
    #[arg(long, value_name = "GALLERY")]
    out: PathBuf,
    #[command(flatten)]
    model: ModelArgs,
    /// Add to the gallery if it exists, and keep its other entries
    #[arg(long)]
    add: bool,
    /// The camera that took these crops; with no model, each camera's own mean is removed
    #[arg(long, value_name = "NAME")]
    camera: Option<String>,
}

pub fn run(
    args: &Args,
    engine: &EngineArgs,
    files: &FileArgs,
    console: &mut Console,
) -> Result<()> {
    let is_absent_or_empty = !args.out.exists() || args.out.is_file() && !has_content(&args.out);
    let saved = (args.add && !is_absent_or_empty).then(|| Gallery::load(&args.out)).transpose()?;
    let model = args.model.load(saved.as_ref().map(|gallery| (args.out.as_path(), gallery)))?;
    drop(saved);
    let sightings = from_camera(open_sightings(&args.folder, files)?, args.camera.as_ref());
    let guard = OverwriteGuard::new(files, sightings.files().chain(args.model.model.as_deref()));
    let check_output = |indexed: Option<&Gallery>| {
        guard.check_replacement(&args.out, GALLERY, || {
            Ok(if args.add { None } else { find_lost_entries(&args.out, &sightings, indexed) })
        })
    };
    check_output(None)?;
    ensure_writable(&args.out)?;
    let mut gallery = Gallery::of(&engine.open()?, &model, &sightings, console)?;
    ensure!(!gallery.is_empty(), "{}: none of its crops could be read", args.folder.display());
    if args.add {
        let whole = gallery.add_to_file(&args.out)?;
        warn_of_namesakes(&gallery, &whole, console);
        gallery = whole;
    } else {
        // Only now is it known which crops are unreadable, or show something else under an old name.
        check_output(Some(&gallery))?;
        gallery.save(&args.out)?;
    }
    console.note(format_args!(
        "{}: a gallery of {}, by {model}",
        args.out.display(),
        gallery.len()
    ));
    Ok(())
}

/// Describes the entries of the gallery in `path` that indexing `sightings` does not regenerate.
///
/// Before the work, `indexed` is `None` and only sources and cameras are compared.
fn find_lost_entries(
    path: &Path,
    sightings: &Sightings,
    indexed: Option<&Gallery>,
) -> Option<String> {
    let Ok(saved) = Gallery::load(path) else {
        return Some("its entries, which cannot be read".into());
    };
    let lost_entries = match indexed {
        Some(indexed) => saved.find_lost_entries(indexed),
        None => saved.find_entries_missing_from(sightings),
    };
    Some(format!(
        "{} of its {} entries, such as {}, which --add would keep",
        lost_entries.len(),
        saved.len(),
        lost_entries.first()?.source
    ))
}

/// Matches are known by their names, so two entries of one name cannot be told apart.
fn warn_of_namesakes(added: &Gallery, whole: &Gallery, console: &Console) {
    let mut counts =
        HashMap::<_, usize>::from_iter(added.sightings().iter().map(|seen| (&seen.source, 0)));
    for seen in whole.sightings() {
        counts.entry(&seen.source).and_modify(|count| *count += 1);
    }
    counts.retain(|_, count| *count > 1);
    if let Some(first) = counts.keys().min() {
        console.note(format_args!(
            "warning: {} of these names, such as {first}, had another picture or camera in the gallery, and both \
             entries are kept; to add from several working folders, give absolute paths",
            counts.len()
        ));
    }
}
