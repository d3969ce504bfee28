//! The list in a folder of detections' crops.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Error, Rect, Result, io};

/// The name of the list in a folder of crops.
pub const LIST: &str = "crops.jsonl";

/// A saved detection: a line of the folder's `crops.jsonl`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Crop {
    /// The PNG, relative to the folder.
    pub file: String,
    /// The image or video, as the user named it, in the text of [`io::encode_path`].
    pub source: String,
    /// The frame's place in its source: 0 for a still image.
    pub frame: usize,
    /// The box in that frame, in stored pixels.
    pub bbox: Rect,
    /// The detector's score.
    pub score: f32,
    /// The subfolder that it shares with the rest of its track. A still image's crop has none.
    pub track: Option<String>,
}

/// The crops that a folder lists. A last line that a full disk cut short is left out.
pub fn read(folder: &Path) -> Result<Vec<Crop>> {
    let path = folder.join(LIST);
    serde_json::Deserializer::from_str(&io::read_text(&path)?)
        .into_iter()
        .take_while(|line| !line.as_ref().is_err_and(serde_json::Error::is_eof))
        .collect::<Result<_, _>>()
        .map_err(|cause| Error::file(&path, format!("not a list of crops: {cause}")))
}

/// Makes the list in `directory` ready for appending: removes a truncated last line, or terminates
/// a complete one. A file that is not a list of crops is an error, and is not changed.
pub fn repair_last_line(directory: &Path) -> Result<()> {
    let path = directory.join(LIST);
    let to_io_error = |error| Error::io(&path, error);
    let bytes = fs::read(&path).map_err(to_io_error)?;
    let mut crops = serde_json::Deserializer::from_slice(&bytes).into_iter::<Crop>();
    let mut valid_len = 0;
    while let Some(crop) = crops.next() {
        match crop {
            Ok(_) => valid_len = crops.byte_offset(),
            Err(error) if error.is_eof() => break,
            Err(error) => return Err(Error::file(&path, format!("not a list of crops: {error}"))),
        }
    }
    let mut file = File::options().write(true).open(&path).map_err(to_io_error)?;
    file.set_len(valid_len as u64).map_err(to_io_error)?;
    if valid_len > 0 {
        file.seek(SeekFrom::End(0)).and_then(|_| file.write_all(b"\n")).map_err(to_io_error)?;
    }
    Ok(())
}
