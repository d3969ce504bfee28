//! The caller's pixels.

use std::ffi::c_void;

use brownian::ndarray::{ArrayView3, ShapeBuilder};
use brownian::{Error, FrameView, Input, LayerSet, PixelFormat, Plane, Result, Size};

use crate::status::{slice, unknown};

/// Red, green and blue bytes.
pub const BROWNIAN_FORMAT_RGB: u32 = 0;
/// Blue, green and red, as OpenCV has them.
pub const BROWNIAN_FORMAT_BGR: u32 = 1;
/// Red, green, blue and a byte that is ignored.
pub const BROWNIAN_FORMAT_RGBA: u32 = 2;
/// Blue, green, red and a byte that is ignored.
pub const BROWNIAN_FORMAT_BGRA: u32 = 3;
/// One byte for each pixel.
pub const BROWNIAN_FORMAT_GREY: u32 = 4;
/// A plane of luma, and one of U and V in turn.
pub const BROWNIAN_FORMAT_NV12: u32 = 5;
/// A plane of luma, one of U and one of V.
pub const BROWNIAN_FORMAT_I420: u32 = 6;
/// Your own layers, interleaved, as `uint8_t`. They can be described, but not scanned.
pub const BROWNIAN_FORMAT_LAYERS_U8: u32 = 7;
/// The same as `uint16_t`.
pub const BROWNIAN_FORMAT_LAYERS_U16: u32 = 8;
/// The same as `float`.
pub const BROWNIAN_FORMAT_LAYERS_F32: u32 = 9;

/// Borrowed pixels, from the top row down. During a call, nobody may write to a plane from its first
/// pixel to its last, not even between its rows. The last row needs no padding.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct BrownianFrame {
    /// A `BROWNIAN_FORMAT_` constant.
    pub format: u32,
    /// The pixels across.
    pub width: usize,
    /// The pixels down.
    pub height: usize,
    /// Each plane's first row. If the second is null, chroma follows the luma in one buffer, with
    /// the luma's stride for NV12 and half of it for I420. Chroma's sizes are rounded up.
    pub planes: [*const c_void; 3],
    /// The bytes from one row of each plane to the next. 0 is for rows with no padding.
    pub strides: [isize; 3],
    /// For your own layers, how many there are.
    pub layers: usize,
    /// Whether YUV samples span 0 to 255, and not 16 to 235.
    pub full_range: bool,
    /// Whether YUV colours are BT.709's, and not BT.601's.
    pub bt709: bool,
}

impl BrownianFrame {
    /// The planes hold the rows that the fields say, and nobody writes within their spans during `'a`.
    pub unsafe fn view<'a>(&self) -> Result<FrameView<'a>> {
        let format = match self.format {
            BROWNIAN_FORMAT_RGB => PixelFormat::Rgb,
            BROWNIAN_FORMAT_BGR => PixelFormat::Bgr,
            BROWNIAN_FORMAT_RGBA => PixelFormat::Rgba,
            BROWNIAN_FORMAT_BGRA => PixelFormat::Bgra,
            BROWNIAN_FORMAT_GREY => PixelFormat::Grey,
            BROWNIAN_FORMAT_NV12 => PixelFormat::Nv12,
            BROWNIAN_FORMAT_I420 => PixelFormat::I420,
            BROWNIAN_FORMAT_LAYERS_U8..=BROWNIAN_FORMAT_LAYERS_F32 => {
                return Err(Error::Invalid(
                    "a detector takes a picture, not your own layers".into(),
                ));
            }
            other => return Err(unknown("pixel format", other, "BROWNIAN_FORMAT")),
        };
        let size = Size::new(self.width, self.height);
        let extents = format.planes(size)?;
        let joined = format.joined(size, self.stride(0, extents[0].width)?)?;
        let plane = |(index, &extent): (usize, &Size)| {
            let (start, stride) = if self.planes[1].is_null() {
                (self.planes[0].wrapping_byte_add(joined[index].0), joined[index].1)
            } else {
                (self.planes[index], self.stride(index, extent.width)?)
            };
            let (span, name) =
                (Plane::span(extent, stride)?, ["planes[0]", "planes[1]", "planes[2]"]);
            // SAFETY: the caller's promise, which covers the padding between the rows.
            let bytes = unsafe { slice(start.cast(), span, name[index]) }?;
            Ok(Plane { bytes, stride })
        };
        let planes = extents.iter().enumerate().map(plane).collect::<Result<Vec<_>>>()?;
        let frame = FrameView::from_planes(format, size, &planes)?;
        Ok(frame.full_range(self.full_range).bt709(self.bt709))
    }

    /// `made` of a picture, or else the frame's own layers. The promise is that of `view`.
    pub unsafe fn input<'a>(&self, made: &'a LayerSet) -> Result<Input<'a>> {
        // SAFETY: the caller's promise.
        unsafe {
            Ok(match self.format {
                BROWNIAN_FORMAT_LAYERS_U8 => self.own::<u8>()?.into(),
                BROWNIAN_FORMAT_LAYERS_U16 => self.own::<u16>()?.into(),
                BROWNIAN_FORMAT_LAYERS_F32 => self.own::<f32>()?.into(),
                _ => made.of(self.view()?),
            })
        }
    }

    /// The promise is that of `view`.
    unsafe fn own<'a, T>(&self) -> Result<ArrayView3<'a, T>> {
        let (Self { width, height, layers, .. }, bytes) = (*self, size_of::<T>());
        brownian::limits::check_layers(Size::new(width, height), layers)?;
        let extent = Size::new(width * layers * bytes, height);
        let stride = self.stride(0, extent.width)?;
        if !stride.is_multiple_of(bytes) {
            return Err(Error::Invalid(format!(
                "the stride is {stride} bytes, and must be a multiple of {bytes}"
            )));
        }
        let len = Plane::span(extent, stride)? / bytes;
        // SAFETY: the caller's promise.
        let values = unsafe { slice(self.planes[0].cast(), len, "planes[0]") }?;
        let shape = (height, width, layers).strides((stride / bytes, layers, 1));
        Ok(ArrayView3::from_shape(shape, values).expect("the span holds the rows"))
    }

    fn stride(&self, plane: usize, row: usize) -> Result<usize> {
        match self.strides[plane] {
            0 => Ok(row),
            stride @ 1.. => Ok(stride as usize),
            stride => Err(Error::Invalid(format!(
                "the stride is {stride} bytes; rows run from the top down, at least {row} apart"
            ))),
        }
    }
}
