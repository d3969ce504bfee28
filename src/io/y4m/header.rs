//! The tags of a Y4M stream header and of its frame headers.

use crate::io::Cause;
use crate::yuv::DisplayProperties;
use crate::{Chroma, Size, YuvFormat};

/// The largest accepted pixel aspect ratio, and the reciprocal of the smallest. The largest in
/// H.264's table of standard ratios is 32:11.
pub const MAX_PIXEL_ASPECT: f64 = 8.0;
/// A frame is high definition if it is at least this long or this wide, in either orientation.
const MIN_HD_SIZE: Size = Size::new(1280, 720);

/// A parsed stream header.
#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    pub format: YuvFormat,
    pub is_bt709: bool,
    /// The value of an `A` tag that is malformed or beyond [`MAX_PIXEL_ASPECT`].
    pub invalid_pixel_aspect: Option<String>,
    display: DisplayProperties,
    /// Whether each frame header says if that frame is interlaced (`Im`).
    has_mixed_interlacing: bool,
}

impl Header {
    /// Parses the bytes that follow the signature.
    pub fn parse(tags: &[u8]) -> Result<Self, Cause> {
        let tags = String::from_utf8_lossy(tags);
        let parse_extent = |name| find_tag(&tags, name).and_then(|extent| extent.parse().ok());
        let (width, height) = parse_extent("W")
            .zip(parse_extent("H"))
            .ok_or("the Y4M header lacks a width or a height")?;
        // Old versions of mjpegtools name the samples only in an extension.
        let samples = find_tag(&tags, "C").or(find_tag(&tags, "XYSCSS="));
        let samples = samples.unwrap_or("420").to_ascii_lowercase();
        let (chroma, bits) = parse_samples(&samples).ok_or_else(|| {
            format!(
                "Y4M with `{samples}` samples cannot be read; give ffmpeg the option `-pix_fmt yuv420p`"
            )
        })?;
        // These are ffmpeg's defaults. In `420jpeg`, the `jpeg` is where chroma lies, and not the range.
        let full_range =
            find_tag(&tags, "XCOLORRANGE=").map_or(chroma == Chroma::Grey, |range| range == "FULL");
        let format = YuvFormat { size: Size::new(width, height), chroma, bits, full_range };
        format.frame_bytes()?;

        let aspect_tag = find_tag(&tags, "A").unwrap_or("0:0");
        let pixel_aspect = parse_pixel_aspect(aspect_tag);
        let interlacing = find_tag(&tags, "I");
        Ok(Self {
            format,
            is_bt709: infer_bt709(format, &samples),
            invalid_pixel_aspect: pixel_aspect.is_none().then(|| aspect_tag.to_owned()),
            display: DisplayProperties {
                pixel_aspect: pixel_aspect.unwrap_or(DisplayProperties::DEFAULT.pixel_aspect),
                is_interlaced: matches!(interlacing, Some("t" | "b")),
            },
            has_mixed_interlacing: interlacing == Some("m"),
        })
    }

    /// Returns the display properties of the frame whose header line is `frame_header`.
    pub fn resolve_display_properties(&self, frame_header: &[u8]) -> DisplayProperties {
        if !self.has_mixed_interlacing {
            return self.display;
        }
        // In `Ixyz`, `y` is `i` if the two fields were sampled at different times.
        let tags = String::from_utf8_lossy(frame_header);
        let is_interlaced = find_tag(&tags, "I").is_some_and(|flags| flags.get(1..2) == Some("i"));
        DisplayProperties { is_interlaced, ..self.display }
    }
}

/// Returns the value of the last tag that starts with `name`.
fn find_tag<'a>(tags: &'a str, name: &str) -> Option<&'a str> {
    tags.split_ascii_whitespace().rev().find_map(|tag| tag.strip_prefix(name))
}

/// Parses `WIDTH:HEIGHT`. A zero means that the ratio is unknown, and gives square pixels.
fn parse_pixel_aspect(text: &str) -> Option<[u32; 2]> {
    let (width, height) = text.split_once(':')?;
    let width: u32 = width.parse().ok()?;
    let height: u32 = height.parse().ok()?;
    if width == 0 || height == 0 {
        return Some(DisplayProperties::DEFAULT.pixel_aspect);
    }
    let elongation = f64::from(width.max(height)) / f64::from(width.min(height));
    (elongation <= MAX_PIXEL_ASPECT).then_some([width, height])
}

/// Infers the color matrix, for which Y4M has no tag. HD video is BT.709, and the chroma sitings of the
/// video codecs mark it. Any other stream may come from JPEG or RGB, for which ffmpeg uses BT.601 at every size.
fn infer_bt709(format: YuvFormat, samples: &str) -> bool {
    let Size { width, height } = format.size;
    let is_hd = width.max(height) >= MIN_HD_SIZE.width || width.min(height) >= MIN_HD_SIZE.height;
    is_hd && !format.full_range && matches!(samples, "420mpeg2" | "420paldv")
}

fn parse_samples(name: &str) -> Option<(Chroma, u32)> {
    let layouts = [
        ("mono", Chroma::Grey),
        ("420", Chroma::C420),
        ("422", Chroma::C422),
        ("444", Chroma::C444),
    ];
    let (rest, chroma) = layouts
        .into_iter()
        .find_map(|(start, chroma)| Some((name.strip_prefix(start)?, chroma)))?;
    let bits = match rest {
        "" | "jpeg" | "mpeg2" | "paldv" => 8,
        _ => rest.strip_prefix('p').unwrap_or(rest).parse().ok()?,
    };
    (8..=16).contains(&bits).then_some((chroma, bits))
}
