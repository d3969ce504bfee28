//! The kinds of output, and how an existing file's content identifies its kind.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Result, bail};
use brownian::io;
use brownian::video::Crop;

use super::records::{self, RecordKind};
use crate::options::Usage;
use crate::plot::PlotKind;

const VIDEO_EXTENSIONS: [&str; 6] = ["y4m", "mp4", "mov", "mkv", "avi", "webm"];
const NPY_MAGIC: &[u8] = b"\x93NUMPY";
/// Covers the header of any array that a command writes.
const NPY_HEADER_BYTES: u64 = 256;
/// Covers a plot's grid, which precedes its axis labels.
const SVG_PREFIX_BYTES: u64 = 1 << 20;

/// What a command writes to a file. All the `--format`s of a command are one kind.
#[derive(Clone, Copy)]
pub enum OutputKind {
    Array(ArrayKind),
    Records(RecordKind),
    Plot(PlotKind),
    /// A PNG from `--draw`, `--sheet` or `layers`.
    Drawing,
    /// A model or a gallery, with the kind that [`io::stored_kind`] returns for it.
    Stored(&'static str),
}

/// The command that writes a `.npy` array.
#[derive(Clone, Copy)]
pub enum ArrayKind {
    Layers,
    Integrals,
    Descriptors,
    Distances,
}

impl OutputKind {
    /// The kinds that [`describe_file`] tries, in order.
    const UNSTORED_KINDS: [Self; 11] = [
        Self::Array(ArrayKind::Layers),
        Self::Array(ArrayKind::Integrals),
        Self::Array(ArrayKind::Descriptors),
        Self::Array(ArrayKind::Distances),
        Self::Records(RecordKind::Detections),
        Self::Records(RecordKind::Classes),
        Self::Records(RecordKind::Matches),
        Self::Plot(PlotKind::Det),
        Self::Plot(PlotKind::Cmc),
        Self::Plot(PlotKind::Weights),
        Self::Drawing,
    ];

    /// Returns whether the regular file `path` starts like an output of this kind.
    pub(super) fn matches_file(self, path: &Path) -> bool {
        match self {
            Self::Array(kind) => kind.matches_header(&read_prefix(path, NPY_HEADER_BYTES)),
            Self::Records(kind) => records::detect_format(path, kind).is_some(),
            Self::Plot(kind) => {
                kind.matches_svg(&String::from_utf8_lossy(&read_prefix(path, SVG_PREFIX_BYTES)))
            }
            Self::Drawing => io::is_drawing(path),
            Self::Stored(kind) => io::stored_kind(path).is_some_and(|actual| actual == kind),
        }
    }

    /// Returns a [`Usage`] error if the name `path` promises another format, as in `--out *.jpg`.
    ///
    /// Plots and drawings allow only their own extension, which their commands check.
    pub(super) fn check_name(self, path: &Path) -> Result<()> {
        let has_extension =
            |expected| path.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(expected));
        let conflict = if matches!(self, Self::Plot(_) | Self::Drawing) {
            return Ok(());
        } else if VIDEO_EXTENSIONS.into_iter().any(has_extension) {
            "a video's name"
        } else if io::is_named_as_image(path) {
            "a picture's name"
        } else if has_extension("npy") && !matches!(self, Self::Array(_)) {
            "an array's name"
        } else if path == Path::new("-") {
            "a file of this name, not /dev/stdout"
        } else {
            return Ok(());
        };
        let hint = match self {
            Self::Records(RecordKind::Detections) => "; --draw DIR draws them",
            Self::Records(RecordKind::Matches) => "; --sheet draws them",
            _ => "",
        };
        bail!(Usage(format!("{}: that is {conflict}, and --out gets {self}{hint}", path.display())))
    }
}

impl Display for OutputKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Array(ArrayKind::Layers) => "an array of layers",
            Self::Array(ArrayKind::Integrals) => "an array of integral images",
            Self::Array(ArrayKind::Descriptors) => "an array of descriptors",
            Self::Array(ArrayKind::Distances) => "an array of distances",
            Self::Records(RecordKind::Detections) => "detections as text",
            Self::Records(RecordKind::Classes) => "predicted classes as text",
            Self::Records(RecordKind::Matches) => "matches as text",
            Self::Plot(PlotKind::Det) => "a plot of DET curves",
            Self::Plot(PlotKind::Cmc) => "a plot of CMC curves",
            Self::Plot(PlotKind::Weights) => "a plot of weights",
            Self::Drawing => "a drawing",
            Self::Stored(kind) => return write!(formatter, "a {kind}"),
        })
    }
}

impl ArrayKind {
    fn matches_header(self, header: &[u8]) -> bool {
        let Some((dtype, shape)) = parse_generated_npy_header(header) else { return false };
        match (self, dtype, &shape[..]) {
            (Self::Layers, "|u1", [_, _, _])
            | (Self::Integrals, "<u4", [_, _, _])
            | (Self::Distances, "<f4", [_, _]) => true,
            (Self::Descriptors, "<f4", &([_, length] | [_, _, length] | [_, _, _, length])) => {
                is_descriptor_length(length)
            }
            _ => false,
        }
    }
}

/// Returns the dtype and the shape in a `.npy` header, if [`io::NpyWriter`] wrote it.
///
/// That writer ends every shape with a comma and a space, `(2, 3, )`, and `numpy.save` never does.
/// The exact text is therefore matched, which a general parser would discard.
fn parse_generated_npy_header(header: &[u8]) -> Option<(&str, Vec<usize>)> {
    // The magic is followed by two bytes of version and two of header length.
    let text = header.strip_prefix(NPY_MAGIC)?.get(4..)?.utf8_chunks().next()?.valid();
    let (dtype, rest) =
        text.strip_prefix("{'descr': '")?.split_once("', 'fortran_order': False, 'shape': (")?;
    let (shape, _) = rest.split_once(", ), }")?;
    Some((dtype, shape.split(", ").map(|extent| extent.parse().ok()).collect::<Option<_>>()?))
}

/// Returns whether `length` is that of a matrix's upper triangle, with or without the layers' means.
fn is_descriptor_length(length: usize) -> bool {
    (1..=brownian::limits::MAX_LAYERS).any(|layer_count| {
        let triangle_length = layer_count * (layer_count + 1) / 2;
        length == triangle_length || length == triangle_length + layer_count
    })
}

/// Describes the content of the regular file `path`, for an error message.
pub(super) fn describe_file(path: &Path) -> String {
    if let Some(kind) = io::stored_kind(path) {
        return format!("a {kind}");
    }
    if let Some(kind) = OutputKind::UNSTORED_KINDS.iter().find(|kind| kind.matches_file(path)) {
        return kind.to_string();
    }
    let description = if is_crop_list(path) {
        "a list of crops"
    } else if io::starts_as_photo(path) {
        "an image that brownian did not draw"
    } else if is_npy(path) {
        "an array that no brownian command wrote"
    } else {
        "data that is not a brownian output"
    };
    description.into()
}

/// Returns whether `path` has a known format that `--out /dev/stdout >> path` would corrupt.
pub(super) fn is_damaged_by_appending(path: &Path) -> bool {
    io::stored_kind(path).is_some()
        || io::starts_as_photo(path)
        || is_npy(path)
        || is_crop_list(path)
}

fn is_npy(path: &Path) -> bool {
    read_prefix(path, NPY_HEADER_BYTES).starts_with(NPY_MAGIC)
}

fn is_crop_list(path: &Path) -> bool {
    const MAX_LINE_BYTES: u64 = 1 << 16;
    File::open(path).is_ok_and(|file| {
        let lines =
            serde_json::Deserializer::from_reader(BufReader::new(file.take(MAX_LINE_BYTES)));
        lines.into_iter::<Crop>().next().is_some_and(|first| first.is_ok())
    })
}

/// Reads up to `max_bytes` of a file. An unreadable file yields no bytes, and so matches no kind.
fn read_prefix(path: &Path, max_bytes: u64) -> Vec<u8> {
    let mut prefix = Vec::new();
    let result = File::open(path).and_then(|file| file.take(max_bytes).read_to_end(&mut prefix));
    result.map(|_| prefix).unwrap_or_default()
}
