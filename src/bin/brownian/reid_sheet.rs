//! A picture of each query beside its best matches.

use std::path::Path;

use anyhow::{Result, ensure};
use brownian::image::{Rgb, RgbImage, imageops};
use brownian::io::SampleRange;
use brownian::reid::Sighting;
use brownian::{Observer, io};

use crate::console::Console;
use crate::draw::{LABEL_HEIGHT, caption, try_white_image};
use crate::options::Usage;

pub const MOST_MATCHES: usize = 20;
pub const MOST_QUERIES: usize = 200;
const TILE: [u32; 2] = [70, 160];
const GAP: u32 = 6;
/// The letters that fit under a tile.
const LETTERS: usize = 10;

pub fn check_name(path: &Path) -> Result<()> {
    ensure!(
        path.extension().is_none_or(|extension| extension.eq_ignore_ascii_case("png")),
        Usage(format!("{}: a sheet is a PNG, so its name must end in .png", path.display()))
    );
    Ok(())
}

/// A gallery keeps no pictures, so they are read again. One that has gone leaves a grey tile.
pub fn draw(
    rows: &[(&Sighting, Vec<(&Sighting, f32)>)],
    sample_range: Option<SampleRange>,
    console: &mut Console,
) -> brownian::Result<RgbImage> {
    let columns = 1 + rows.iter().map(|(_, matches)| matches.len() as u32).max().unwrap_or(0);
    let (across, down) = (TILE[0] + GAP, TILE[1] + 2 * LABEL_HEIGHT + GAP);
    let mut sheet = try_white_image(columns * across + 4 * GAP, rows.len() as u32 * down + GAP)?;
    for ((query, matches), top) in rows.iter().zip((GAP..).step_by(down as usize)) {
        let matches = matches.iter().map(|(seen, distance)| (seen, format!("{distance:.3}")));
        for (column, (seen, heading)) in
            (0..).zip([(query, "query".to_owned())].into_iter().chain(matches))
        {
            let left = GAP + column * across + if column > 0 { 3 * GAP } else { 0 };
            imageops::replace(
                &mut sheet,
                &tile(seen, sample_range, console),
                left.into(),
                (top + LABEL_HEIGHT).into(),
            );
            let name = Vec::from_iter(
                Path::new(&seen.source).file_stem().unwrap_or_default().to_string_lossy().chars(),
            );
            caption(&mut sheet, &heading, [left, top]);
            caption(
                &mut sheet,
                &String::from_iter(name.iter().take(LETTERS)),
                [left, top + LABEL_HEIGHT + TILE[1]],
            );
        }
    }
    Ok(sheet)
}

fn tile(seen: &Sighting, sample_range: Option<SampleRange>, console: &mut Console) -> RgbImage {
    let path = io::decode_path(&seen.source);
    // Opening a pipe again would wait for ever.
    let is_pipe = path.metadata().is_ok_and(|found| !found.is_file());
    match (!is_pipe).then(|| io::open_with(&path, sample_range)) {
        Some(Ok(crop)) => {
            return imageops::resize(&crop, TILE[0], TILE[1], imageops::FilterType::Triangle);
        }
        Some(Err(why)) => console.warning(&why),
        None => {}
    }
    RgbImage::from_pixel(TILE[0], TILE[1], Rgb([200; 3]))
}
