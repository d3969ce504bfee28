//! The container of every trained model: safetensors, with a JSON header in the metadata and a checksum.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use bytemuck::Pod;
use safetensors::tensor::{Dtype, Metadata, TensorView};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::{Error, Result};

const METADATA_KEY: &str = "brownian";
const CHECKSUM: &str = "checksum";
/// Parsing a header takes many times its size.
const MOST_HEADER_BYTES: u64 = 2 << 20;

const _: () = assert!(cfg!(target_endian = "little"), "tensors are copied as they lie in memory");

/// What a file holds, and the version of its layout.
#[derive(Clone, Copy)]
pub struct Format {
    pub kind: &'static str,
    pub version: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope<H> {
    kind: String,
    version: u64,
    model: H,
}

/// The part of an [`Envelope`] that every version has.
#[derive(Deserialize)]
struct Stamp {
    kind: String,
    version: u64,
}

pub trait Element: Pod {
    const DTYPE: Dtype;
}

macro_rules! elements {
    ($($type:ty: $dtype:ident),*) => {
        $(impl Element for $type {
            const DTYPE: Dtype = Dtype::$dtype;
        })*
    };
}
elements!(u8: U8, i8: I8, u16: U16, i16: I16, f32: F32, f64: F64);

pub struct Tensor<'a>(String, TensorView<'a>);

impl<'a> Tensor<'a> {
    pub fn new<T: Element>(name: &str, shape: &[usize], values: &'a [T]) -> Self {
        let view = TensorView::new(T::DTYPE, shape.to_vec(), bytemuck::cast_slice(values));
        Self(name.to_owned(), view.expect("the shape matches the values"))
    }

    pub fn list(name: &str, values: &'a ndarray::Array1<f32>) -> Self {
        Self::new(name, &[values.len()], values.as_slice().expect("the layout is standard"))
    }
}

/// The tensors of a file whose checksum is right. It covers their values, so their names, types and
/// shapes are checked as each is asked for.
pub struct Tensors<'a>(BTreeMap<String, Stored<'a>>);

struct Stored<'a> {
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Cow<'a, [u8]>,
}

impl<'a> Tensors<'a> {
    fn stored<T: Element>(&self, name: &str) -> Result<&Stored<'a>> {
        let stored = self.0.get(name).ok_or_else(|| unreadable(format!("it has no `{name}`")))?;
        if stored.dtype != T::DTYPE {
            return Err(unreadable(format!("`{name}` holds {}", stored.dtype)));
        }
        Ok(stored)
    }

    /// A tensor's values, in row-major order.
    pub fn get<T: Element>(&self, name: &str) -> Result<Vec<T>> {
        Ok(bytemuck::pod_collect_to_vec(&self.stored::<T>(name)?.bytes))
    }

    /// The same for floats of this shape, none of which is further from 0 than `largest`.
    pub fn floats(&self, name: &str, shape: &[usize], largest: f32) -> Result<Vec<f32>> {
        let found = &self.stored::<f32>(name)?.shape;
        require!(found == shape, "`{name}` has the shape {found:?}, and {shape:?} is needed");
        let values = self.get::<f32>(name)?;
        require!(
            values.iter().all(|value| value.abs() <= largest),
            "`{name}` holds a value that is not finite, or is past {largest:e}"
        );
        Ok(values)
    }

    /// Takes out rows of `width` bytes. Those that were read from a file are not copied.
    pub fn take_rows(&mut self, name: &str, width: usize) -> Result<Vec<i8>> {
        let found = &self.stored::<i8>(name)?.shape;
        require!(
            matches!(found[..], [_, columns @ (1..)] if columns == width),
            "`{name}` has the shape {found:?}, and rows of {width} are needed"
        );
        let stored = self.0.remove(name).expect("it was just found");
        Ok(bytemuck::cast_vec(stored.bytes.into_owned()))
    }

    fn match_checksum(&self, json: &str) -> bool {
        let others = self.0.iter().filter(|(name, _)| *name != CHECKSUM);
        let wanted = checksum(json, others.map(|(_, stored)| &*stored.bytes));
        self.0.get(CHECKSUM).is_some_and(|own| own.dtype == Dtype::U32 && *own.bytes == wanted)
    }
}

impl Format {
    pub fn encode(self, model: impl Serialize, tensors: Vec<Tensor<'_>>) -> Vec<u8> {
        let envelope = Envelope { kind: self.kind.to_owned(), version: self.version, model };
        let json = serde_json::to_string(&envelope).expect("a header is plain data");
        let mut tensors = BTreeMap::from_iter(
            tensors.iter().map(|Tensor(name, view)| (name.as_str(), view.clone())),
        );
        let checksum = checksum(&json, tensors.values().map(TensorView::data));
        tensors.insert(
            CHECKSUM,
            TensorView::new(Dtype::U32, vec![1], &checksum).expect("it has four bytes"),
        );
        safetensors::serialize(tensors, Some(HashMap::from([(METADATA_KEY.to_owned(), json)])))
            .expect("the header is small")
    }

    /// Refuses a file that is damaged, of another kind, or of a later version.
    pub fn decode<H: DeserializeOwned>(self, mut bytes: &[u8]) -> Result<(H, Tensors<'_>)> {
        self.read(u64::MAX, |len| {
            Ok(bytes.split_off(..len.min(bytes.len())).unwrap_or_default().into())
        })
    }

    /// The same for a file of at most `limit` bytes, whose parts go to `build`. Any error has the file's name.
    pub fn load<H: DeserializeOwned, T>(
        self,
        path: &Path,
        limit: u64,
        build: impl FnOnce((H, Tensors<'_>)) -> Result<T>,
    ) -> Result<T> {
        self.read(limit, pieces(path)?).and_then(build).map_err(|cause| match cause {
            Error::Io { .. } => cause,
            _ => Error::file(path, cause),
        })
    }

    fn read<'a, H: DeserializeOwned>(
        self,
        limit: u64,
        mut next: impl Pieces<'a>,
    ) -> Result<(H, Tensors<'a>)> {
        let (metadata, json, Stamp { kind, version }) = header(&mut next)?;
        require!(kind == self.kind, "it holds a {kind}, and a {} is needed", self.kind);
        require!(
            metadata.data_len() as u64 <= limit,
            "it is past the limit of {} MiB for a {kind}",
            limit >> 20
        );
        let tensors = tensors(&metadata, &mut next).and_then(|tensors| {
            let whole = tensors.match_checksum(&json);
            whole.then_some(tensors).ok_or_else(|| unreadable("its checksum does not match"))
        });
        // A later version may have another checksum.
        require!(
            version <= self.version,
            "the {kind} has format version {version}, and this release reads version {}; use a later release{}",
            self.version,
            if tensors.is_ok() { "" } else { ", unless the file is damaged" }
        );
        let tensors = tensors?;
        require!(version == self.version, "no {kind} has format version {version}");
        let Envelope { model, .. } = serde_json::from_str(&json).map_err(|cause| {
            Error::Invalid(format!(
                "this release does not understand the {kind}'s header, which a later release may have written: {cause}"
            ))
        })?;
        Ok((model, tensors))
    }
}

/// What one of our stored files says that it holds, such as `detector` or `gallery`. Any other file gives `None`.
pub fn stored_kind(path: &Path) -> Option<String> {
    // A look at a pipe would use it up.
    let (.., stamp) = header(&mut path.is_file().then(|| pieces(path).ok())??).ok()?;
    Some(stamp.kind)
}

/// Gives a file's next bytes: as many as are asked for, or all that are left.
trait Pieces<'a>: FnMut(usize) -> Result<Cow<'a, [u8]>> {}
impl<'a, F: FnMut(usize) -> Result<Cow<'a, [u8]>>> Pieces<'a> for F {}

fn pieces(path: &Path) -> Result<impl Pieces<'static>> {
    let failed = move |cause| Error::io(path, cause);
    if path.is_dir() {
        return Err(Error::file(path, "expected a model or gallery file, but this is a directory"));
    }
    let mut file = File::open(path).map_err(failed)?;
    let size = usize::try_from(file.metadata().map_err(failed)?.len()).unwrap_or(usize::MAX);
    Ok(move |len: usize| {
        // A header may claim more than the file has.
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len.min(size)).map_err(|cause| failed(cause.into()))?;
        file.by_ref().take(len as u64).read_to_end(&mut bytes).map_err(failed)?;
        Ok(bytes.into())
    })
}

fn exactly<'a>(len: usize, next: &mut impl Pieces<'a>) -> Result<Cow<'a, [u8]>> {
    Some(next(len)?).filter(|bytes| bytes.len() == len).ok_or_else(|| unreadable("it is cut short"))
}

/// The table of tensors, and our own JSON. A large file of another kind is refused from these alone.
fn header<'a>(next: &mut impl Pieces<'a>) -> Result<(Metadata, String, Stamp)> {
    let foreign = || unreadable("it has no Brownian header");
    let len: u64 = bytemuck::pod_read_unaligned(&exactly(size_of::<u64>(), next)?);
    if len > MOST_HEADER_BYTES {
        return Err(foreign());
    }
    let metadata: Metadata =
        serde_json::from_slice(&exactly(len as usize, next)?).map_err(unreadable)?;
    let json = metadata.metadata().as_ref().and_then(|metadata| metadata.get(METADATA_KEY));
    let json = json.ok_or_else(foreign)?.clone();
    let stamp = serde_json::from_str(&json).map_err(unreadable)?;
    Ok((metadata, json, stamp))
}

/// `safetensors` has checked that they follow each other, and that their shapes fill them.
fn tensors<'a>(metadata: &Metadata, next: &mut impl Pieces<'a>) -> Result<Tensors<'a>> {
    let mut all = BTreeMap::new();
    for name in metadata.offset_keys() {
        let info = metadata.info(&name).expect("the name is its own");
        let bytes = exactly(info.data_offsets.1 - info.data_offsets.0, next)?;
        all.insert(name, Stored { dtype: info.dtype, shape: info.shape.clone(), bytes });
    }
    if !next(1)?.is_empty() {
        return Err(unreadable("it goes on past its last tensor"));
    }
    Ok(Tensors(all))
}

/// The CRC-32 of the header, and then of the tensors, which come in the order of their names.
fn checksum<'a>(json: &str, tensors: impl Iterator<Item = &'a [u8]>) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(json.as_bytes());
    tensors.for_each(|bytes| hasher.update(bytes));
    hasher.finalize().to_le_bytes()
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("not a Brownian model or gallery, or a damaged one: {cause}"))
}
