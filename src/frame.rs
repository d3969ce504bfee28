//! Borrowed frames, in the formats that cameras and decoders hand over.

use image::RgbImage;
use ndarray::{ArrayRef, ArrayView3, Dimension, ShapeBuilder, s};

use crate::error::require;
use crate::plan::size_of_array;
use crate::yuv::{ChromaPlanes, DisplayProperties, YuvView};
use crate::{Chroma, Error, Plane, Result, Size, YuvFormat, YuvImage, limits};

/// How a frame's bytes make pixels. Every sample has 8 bits, and alpha is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PixelFormat {
    /// Red, green and blue.
    Rgb,
    /// Blue, green and red, as OpenCV has them.
    Bgr,
    /// Red, green, blue and a fourth byte.
    Rgba,
    /// Blue, green, red and a fourth byte.
    Bgra,
    /// One byte for each pixel.
    Grey,
    /// A plane of luma, and one of U and V in turn, with a pair for each 2×2 pixels.
    Nv12,
    /// A plane of luma, one of U and one of V, with a sample for each 2×2 pixels.
    I420,
}

impl PixelFormat {
    /// Whether it has planes of luma and chroma.
    pub fn is_yuv(self) -> bool {
        matches!(self, Self::Nv12 | Self::I420)
    }

    /// What an array of this shape holds unless its owner says otherwise: grey, RGBA or RGB.
    pub fn usual_for(shape: &[usize]) -> Self {
        match shape {
            [_, _] | [_, _, 1] => Self::Grey,
            [_, _, 4] => Self::Rgba,
            _ => Self::Rgb,
        }
    }

    /// For each plane of a frame of this size, the bytes of a row's pixels as the width, and its rows as the height.
    pub fn planes(self, size: Size) -> Result<Vec<Size>> {
        limits::check_size(size)?;
        let (first, half) = (
            Size::new(size.width * self.channels(), size.height),
            size.map(|side| side.div_ceil(2)),
        );
        Ok(match self {
            Self::Nv12 => vec![first, Size::new(2 * half.width, half.height)],
            Self::I420 => vec![first, half, half],
            _ => vec![first],
        })
    }

    /// Each plane's start and stride, where they follow one another in one buffer.
    pub fn joined(self, size: Size, stride: usize) -> Result<Vec<(usize, usize)>> {
        let mut end = 0usize;
        let place = |(index, extent): (usize, Size)| {
            let stride = match (self, index) {
                (_, 0) => stride,
                (Self::I420, _) => stride.div_ceil(2),
                _ => stride.max(extent.width),
            };
            let start = end;
            end = start.saturating_add(stride.saturating_mul(extent.height));
            (start, stride)
        };
        Ok(self.planes(size)?.into_iter().enumerate().map(place).collect())
    }

    /// The bytes of a pixel in the first plane.
    pub(crate) fn channels(self) -> usize {
        match self {
            Self::Rgb | Self::Bgr => 3,
            Self::Rgba | Self::Bgra => 4,
            Self::Grey | Self::Nv12 | Self::I420 => 1,
        }
    }

    /// Red, green and blue among three or four channels.
    fn colours(self, pixels: ArrayView3<'_, u8>) -> ArrayView3<'_, u8> {
        let step = if matches!(self, Self::Bgr | Self::Bgra) { -1 } else { 1 };
        pixels.slice_move(s![.., .., ..3; step])
    }
}

/// A borrowed 8-bit RGB image, with any strides.
#[derive(Clone, Copy, Debug)]
pub struct ImageView<'a>(pub(crate) ArrayView3<'a, u8>);

impl<'a> ImageView<'a> {
    /// Views a `(height, width, 3)` array as an RGB image.
    pub fn new(pixels: ArrayView3<'a, u8>) -> Result<Self> {
        require!(
            pixels.dim().2 == 3,
            "an RGB image has the shape (height, width, 3), not {:?}",
            pixels.dim()
        );
        Ok(Self(pixels))
    }

    /// The size in pixels.
    pub fn size(&self) -> Size {
        size_of_array(&self.0)
    }
}

impl<'a> From<&'a RgbImage> for ImageView<'a> {
    fn from(image: &'a RgbImage) -> Self {
        let shape = (image.height() as usize, image.width() as usize, 3);
        Self(ArrayView3::from_shape(shape, image).expect("an image holds all its pixels"))
    }
}

/// A borrowed frame in any [`PixelFormat`], with any row stride.
///
/// Packed pixels are read where they lie. YUV is converted to RGB by each call that takes the frame.
///
/// ```
/// # use brownian::{Backend, Detector, Engine, FrameView, PixelFormat, Size};
/// # let detector = Detector::people(&Engine::new(Backend::Cpu)?)?;
/// let bytes = vec![0; 2048 * 480];
/// let frame = FrameView::new(PixelFormat::Bgr, Size::new(640, 480), &bytes, 2048)?;
/// assert!(detector.detect(frame)?.is_empty());
/// # Ok::<(), brownian::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct FrameView<'a>(pub(crate) Pixels<'a>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Pixels<'a> {
    Rgb(ImageView<'a>),
    Yuv(YuvView<'a>),
}

impl<'a> FrameView<'a> {
    /// A frame in one buffer, whose rows start `stride` bytes apart.
    ///
    /// Chroma planes follow the luma. NV12's has the same stride, and I420's have half of it.
    pub fn new(format: PixelFormat, size: Size, bytes: &'a [u8], stride: usize) -> Result<Self> {
        let plane =
            |(start, stride)| Plane { bytes: bytes.get(start..).unwrap_or_default(), stride };
        let planes = Vec::from_iter(format.joined(size, stride)?.into_iter().map(plane));
        Self::from_planes(format, size, &planes)
    }

    /// A frame whose planes lie apart: two for NV12, three for I420, and otherwise one.
    pub fn from_planes(format: PixelFormat, size: Size, planes: &[Plane<'a>]) -> Result<Self> {
        let extents = format.planes(size)?;
        require!(
            planes.len() == extents.len(),
            "{format} has {} planes, not {}",
            extents.len(),
            planes.len()
        );
        for (index, (plane, &extent)) in planes.iter().zip(&extents).enumerate() {
            let blame = |cause: &dyn std::fmt::Display| {
                format!("in plane {index} of {size} pixels of {format}, {cause}")
            };
            let needed =
                Plane::span(extent, plane.stride).map_err(|cause| Error::Invalid(blame(&cause)))?;
            require!(
                plane.bytes.len() >= needed,
                "{}",
                blame(&format_args!("{needed} bytes are needed, not {}", plane.bytes.len()))
            );
        }
        let chroma = match *planes {
            [_, both] => ChromaPlanes::Interleaved(both),
            [_, u, v] => ChromaPlanes::Apart([u, v]),
            _ => return Ok(Self::packed(format, size, planes[0])),
        };
        let format = YuvFormat { size, chroma: Chroma::C420, bits: 8, full_range: false };
        let display = DisplayProperties::DEFAULT;
        Ok(Self(Pixels::Yuv(YuvView { format, bt709: false, display, luma: planes[0], chroma })))
    }

    fn packed(format: PixelFormat, size: Size, Plane { bytes, stride }: Plane<'a>) -> Self {
        let channels = format.channels();
        // Grey is the same byte three times.
        let shape = (size.height, size.width, channels.max(3)).strides((
            stride,
            channels,
            usize::from(channels > 1),
        ));
        let pixels = ArrayView3::from_shape(shape, bytes).expect("the plane holds its rows");
        ImageView(format.colours(pixels)).into()
    }

    /// A `(height, width, channels)` array with any strides. Grey needs no axis of channels.
    ///
    /// NV12 and I420 are as OpenCV has them: `(height · 3/2, width)`, in standard layout.
    pub fn from_array<D: Dimension>(
        array: &'a ArrayRef<u8, D>,
        format: PixelFormat,
    ) -> Result<Self> {
        let (shape, channels) = (array.shape(), format.channels());
        let rgb = match *shape {
            [rows, width] if format.is_yuv() && rows % 3 == 0 && width % 2 == 0 => {
                let bytes = array.as_slice().ok_or_else(|| {
                    Error::Invalid(format!("an array of {format} must be in standard (C) layout"))
                })?;
                return Self::new(format, Size::new(width, rows / 3 * 2), bytes, width);
            }
            _ if format.is_yuv() => None,
            [height, width] if channels == 1 => {
                array.broadcast((3, height, width)).map(|thrice| thrice.permuted_axes([1, 2, 0]))
            }
            [height, width, count] if count == channels => {
                array.broadcast((height, width, channels.max(3))).map(|all| format.colours(all))
            }
            _ => None,
        };
        rgb.map(|rgb| ImageView(rgb).into()).ok_or_else(|| {
            let wanted = match format {
                PixelFormat::Nv12 | PixelFormat::I420 => {
                    "(height * 3 / 2, width), for an even height and width".into()
                }
                PixelFormat::Grey => "(height, width)".into(),
                _ => format!("(height, width, {channels})"),
            };
            Error::Invalid(format!("a frame of {format} has the shape {wanted}, not {shape:?}"))
        })
    }

    /// Whether YUV samples span 0 to 255, as JPEG's do. The default is video's 16 to 235.
    #[must_use]
    pub fn full_range(mut self, full_range: bool) -> Self {
        if let Pixels::Yuv(yuv) = &mut self.0 {
            yuv.format.full_range = full_range;
        }
        self
    }

    /// Whether YUV colours are BT.709's, as in most HD video. The default is BT.601.
    #[must_use]
    pub fn bt709(mut self, bt709: bool) -> Self {
        if let Pixels::Yuv(yuv) = &mut self.0 {
            yuv.bt709 = bt709;
        }
        self
    }

    /// The size in pixels.
    pub fn size(&self) -> Size {
        match &self.0 {
            Pixels::Rgb(image) => image.size(),
            Pixels::Yuv(yuv) => yuv.format.size,
        }
    }

    pub(crate) fn display_properties(&self) -> DisplayProperties {
        match &self.0 {
            Pixels::Rgb(_) => DisplayProperties::DEFAULT,
            Pixels::Yuv(yuv) => yuv.display,
        }
    }
}

impl<'a, T: Into<ImageView<'a>>> From<T> for FrameView<'a> {
    fn from(image: T) -> Self {
        Self(Pixels::Rgb(image.into()))
    }
}

impl<'a> From<&'a YuvImage> for FrameView<'a> {
    fn from(image: &'a YuvImage) -> Self {
        Self(Pixels::Yuv(image.view()))
    }
}
