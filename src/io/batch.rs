//! An array of crops, which may be larger than memory.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use npyz::{NpyHeader, Order};

use super::npy::{self, Array, MAGIC};
use super::{Cause, to_file_error};
use crate::backend::lock;
use crate::{Error, Result, Size, limits};

/// About the values from the start of a file that show whether 32-bit floats can hold its layers.
const SAMPLED_VALUES: usize = 1 << 20;

/// `(crops, height, width, n)`.
#[derive(Debug)]
pub(crate) struct Batch {
    path: Option<PathBuf>,
    len: usize,
    store: Store,
}

enum Store {
    Memory(Array),
    Disk {
        file: Mutex<BufReader<File>>,
        header: NpyHeader,
        start: u64,
        crop: Vec<usize>,
        crop_bytes: u64,
    },
}

impl Batch {
    pub fn in_memory(array: Array) -> Self {
        Self { path: None, len: array.shape()[0], store: Store::Memory(array) }
    }

    /// `None` for a file of another kind. A pipe is taken to hold an array, as a look would use it up.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let failed = |cause| Error::io(path, cause);
        let mut file = BufReader::new(File::open(path).map_err(failed)?);
        let metadata = file.get_ref().metadata().map_err(failed)?;
        if metadata.is_file() && !file.fill_buf().map_err(failed)?.starts_with(MAGIC) {
            return Ok(None);
        }
        let batch = Self::read(file, metadata.is_file().then_some(metadata.len()));
        Ok(Some(Self {
            path: Some(path.into()),
            ..batch.map_err(|error| to_file_error(path, error))?
        }))
    }

    /// Only a file in C order has its crops one after another. Any other array is read whole.
    fn read(mut file: BufReader<File>, file_bytes: Option<u64>) -> Result<Self, Cause> {
        let (header, shape) = npy::read_header(&mut file)?;
        let [len @ (1..), height, width, layers] = shape[..] else {
            return Err(format!(
                "the array's shape is {shape:?}; crops are (crops, height, width, n)"
            )
            .into());
        };
        limits::check_layers(Size::new(width, height), layers)?;
        let Some(file_bytes) = file_bytes.filter(|_| header.order() == Order::C) else {
            return Ok(Self::in_memory(npy::read_values(&header, file, &shape, true)?));
        };
        let (start, crop) = (file.stream_position()?, shape[1..].to_vec());
        let crop_bytes = npy::byte_len(&header, &crop)?;
        let whole = (file_bytes - start) / crop_bytes.max(1);
        if whole < len as u64 {
            return Err(format!("the array is cut short: it has {whole} of its {len} crops").into());
        }
        let sampled = (SAMPLED_VALUES / (height * width * layers)).clamp(1, len);
        npy::read_values(&header, &mut file, &[sampled, height, width, layers], true)?;
        Ok(Self {
            path: None,
            len,
            store: Store::Disk { file: Mutex::new(file), header, start, crop, crop_bytes },
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// One crop, as `(height, width, n)`.
    pub fn crop(&self, place: usize) -> Result<Array> {
        match &self.store {
            Store::Memory(array) => Ok(array.part(place)),
            Store::Disk { file, header, start, crop, crop_bytes } => {
                let file = &mut *lock(file);
                let found = file
                    .seek(SeekFrom::Start(start + place as u64 * crop_bytes))
                    .map_err(Cause::from);
                found
                    .and_then(|_| npy::read_values(header, file, crop, false))
                    .map_err(|cause| Error::Invalid(cause.to_string()))
            }
        }
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if matches!(self, Self::Memory(_)) { "in memory" } else { "on disk" })
    }
}
