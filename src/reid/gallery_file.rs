//! A gallery's file.

use std::fs::File;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::gallery::LARGEST_VALUE;
use super::model::Maker;
use super::{Gallery, Sighting};
use crate::error::require;
use crate::io::model_file::{Format, Tensor, Tensors};
use crate::learn::codes::Codes;
use crate::limits::MAX_GALLERY_BYTES;
use crate::{Error, Result, io};

const FORMAT: Format = Format { kind: "gallery", version: 1 };

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    built_with: Maker,
    signature_len: usize,
}

impl Gallery {
    /// Reads a gallery's file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        FORMAT.load(path.as_ref(), MAX_GALLERY_BYTES, Self::from_parts)
    }

    /// Writes the gallery's file. An existing one is replaced whole, or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, bytes) = (path.as_ref(), self.to_bytes());
        if bytes.len() as u64 > MAX_GALLERY_BYTES {
            let why = format!(
                "the gallery would pass the limit of {} GiB; start another",
                MAX_GALLERY_BYTES >> 30
            );
            return Err(Error::file(path, why));
        }
        io::write(path, &bytes)
    }

    /// [Appends](Gallery::append) these entries to a gallery's file, or starts one if the file is absent or empty, and returns the whole.
    ///
    /// Processes that add to one file take turns, by a lock on a hidden file beside it. The lock
    /// ends with its process, however that ends.
    pub fn add_to_file(&self, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let _turn = lock_beside(path).map_err(|cause| Error::io(path, cause))?;
        let is_new = !path.exists()
            || path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() == 0);
        let mut whole = if is_new { self.subset([]) } else { Self::load(path)? };
        whole.append(self).map_err(|cause| Error::file(path, cause))?;
        whole.save(path)?;
        Ok(whole)
    }

    /// The content of the gallery's file.
    pub fn to_bytes(&self) -> Vec<u8> {
        // A tensor, as the header of a safetensors file has little room.
        let sightings = serde_json::to_vec(&self.sightings).expect("sightings are plain data");
        let mut tensors = Vec::from(self.codes.tensors("signatures"));
        tensors.push(Tensor::new("sightings", &[sightings.len()], &sightings));
        FORMAT.encode(
            Header { built_with: self.maker.clone(), signature_len: self.codes.width() },
            tensors,
        )
    }

    /// From the content of a gallery's file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_parts(FORMAT.decode(bytes)?)
    }

    fn from_parts((header, mut tensors): (Header, Tensors<'_>)) -> Result<Self> {
        let Header { built_with, signature_len } = header;
        require!(
            built_with.fits(signature_len),
            "signatures of {signature_len} values are not those of {built_with}"
        );
        let codes = Codes::read(&mut tensors, "signatures", signature_len, LARGEST_VALUE)?;
        let sightings: Vec<Sighting> = serde_json::from_slice(&tensors.get::<u8>("sightings")?)
            .map_err(|cause| {
                Error::Invalid(format!("its list of sightings is damaged: {cause}"))
            })?;
        require!(
            sightings.len() == codes.len(),
            "it has {} sightings for {} signatures",
            sightings.len(),
            codes.len()
        );
        Ok(Self::of_parts(built_with, sightings, codes))
    }
}

/// The gallery itself cannot hold the lock, as each addition replaces it.
fn lock_beside(path: &Path) -> std::io::Result<File> {
    let target = io::link_target(path)?;
    let mut name = std::ffi::OsString::from(".");
    name.extend([target.file_name().unwrap_or_default(), ".lock".as_ref()]);
    let lock = target.with_file_name(name);
    // One that another user made can only be read, which is enough to lock it.
    let file = File::options().append(true).create(true).open(&lock);
    let file = file.or_else(|cause| File::open(&lock).map_err(|_| cause))?;
    file.lock()?;
    Ok(file)
}
