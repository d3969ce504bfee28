//! Video frames as decoders hand them over: planes of luma and chroma.

pub(crate) mod display;

pub(crate) use self::display::DisplayProperties;
use crate::error::require;
use crate::{Plane, Result, Size, limits};

/// How many pixels share a pair of chroma samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chroma {
    /// There is only luma.
    Grey,
    /// Two by two.
    C420,
    /// Two in a row.
    C422,
    /// Each pixel has its own.
    C444,
}

/// The layout and meaning of a frame's samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct YuvFormat {
    /// The size in pixels. Chroma planes of an odd size round up.
    pub size: Size,
    /// The size of the chroma planes.
    pub chroma: Chroma,
    /// From 8 to 16. Deeper samples than 8 take two bytes, the low one first.
    pub bits: u32,
    /// Whether samples span all their values, and not only 16 to 235 of 256.
    pub full_range: bool,
}

impl YuvFormat {
    /// The bytes of one frame, or why there can be none.
    pub fn frame_bytes(&self) -> Result<usize> {
        limits::check_size(self.size)?;
        require!((8..=16).contains(&self.bits), "samples have 8 to 16 bits, not {}", self.bits);
        Ok((self.size.area() + 2 * self.chroma_size().area()) * self.sample_bytes())
    }

    /// The pixels across and down that share a chroma sample.
    pub(crate) fn chroma_step(&self) -> Size {
        match self.chroma {
            Chroma::C420 => Size::new(2, 2),
            Chroma::C422 => Size::new(2, 1),
            Chroma::C444 | Chroma::Grey => Size::new(1, 1),
        }
    }

    fn chroma_size(&self) -> Size {
        match self.chroma {
            Chroma::Grey => Size::default(),
            _ => self.size.zip(self.chroma_step(), usize::div_ceil),
        }
    }

    fn sample_bytes(&self) -> usize {
        self.bits.div_ceil(8) as usize
    }
}

/// A frame's Y, U and V planes, one after another. [`Engine::to_rgb`](crate::Engine::to_rgb) converts it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct YuvImage {
    format: YuvFormat,
    display: DisplayProperties,
    is_bt709: bool,
    bytes: Vec<u8>,
}

impl YuvImage {
    /// Takes planes whose rows have no padding, as a progressive BT.601 frame with square pixels.
    pub fn new(format: YuvFormat, bytes: Vec<u8>) -> Result<Self> {
        let (needed, given) = (format.frame_bytes()?, bytes.len());
        require!(needed == given, "a frame of this format has {needed} bytes, not {given}");
        Ok(Self { format, display: DisplayProperties::DEFAULT, is_bt709: false, bytes })
    }

    pub(crate) fn with_display_properties(self, display: DisplayProperties) -> Self {
        Self { display, ..self }
    }

    pub(crate) fn with_bt709(self, is_bt709: bool) -> Self {
        Self { is_bt709, ..self }
    }

    /// What its samples mean.
    pub fn format(&self) -> YuvFormat {
        self.format
    }

    /// The displayed width of a pixel divided by its height: 1 unless the video is anamorphic.
    pub fn pixel_aspect(&self) -> f64 {
        self.display.pixel_aspect_ratio()
    }

    /// The size of [`Engine::to_display_rgb`](crate::Engine::to_display_rgb)'s image: the stored
    /// size, enlarged along one axis so that pixels are square.
    pub fn display_size(&self) -> Size {
        self.display.compute_display_size(self.format.size)
    }

    /// Whether the even and the odd rows were sampled at different times.
    pub fn is_interlaced(&self) -> bool {
        self.display.is_interlaced
    }

    /// Whether the color matrix is BT.709 and not BT.601.
    pub fn is_bt709(&self) -> bool {
        self.is_bt709
    }

    pub(crate) fn view(&self) -> YuvView<'_> {
        let Self { format, display, is_bt709, ref bytes } = *self;
        let (luma, chroma) = bytes.split_at(format.size.area() * format.sample_bytes());
        let (u, v) = chroma.split_at(chroma.len() / 2);
        let plane = |bytes, size: Size| Plane { bytes, stride: size.width * format.sample_bytes() };
        let chroma = ChromaPlanes::Apart([u, v].map(|bytes| plane(bytes, format.chroma_size())));
        YuvView { format, bt709: is_bt709, display, luma: plane(luma, format.size), chroma }
    }
}

/// Borrowed planes that hold all the rows of their format.
#[derive(Clone, Copy, Debug)]
pub(crate) struct YuvView<'a> {
    pub format: YuvFormat,
    /// Whether colours are BT.709's, and not BT.601's.
    pub bt709: bool,
    pub display: DisplayProperties,
    pub luma: Plane<'a>,
    pub chroma: ChromaPlanes<'a>,
}

/// U and V, or a row of them.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Chromas<T> {
    Apart([T; 2]),
    /// In turn, with 8 bits each, and for two pixels across.
    Interleaved(T),
}

pub(crate) type ChromaPlanes<'a> = Chromas<Plane<'a>>;

impl YuvView<'_> {
    pub fn luma_row(&self, y: usize) -> &[u8] {
        self.luma.row(y, self.format.size.width * self.format.sample_bytes())
    }

    /// The U and V samples for a row of pixels, if it is the first row that has them.
    pub fn new_chroma_rows(&self, y: usize) -> Option<Chromas<&[u8]>> {
        let bytes = self.format.chroma_size().width * self.format.sample_bytes();
        let step = self.format.chroma_step().height;
        (bytes > 0 && y.is_multiple_of(step)).then(|| match self.chroma {
            Chromas::Apart(planes) => {
                Chromas::Apart(planes.map(|plane| plane.row(y / step, bytes)))
            }
            Chromas::Interleaved(plane) => Chromas::Interleaved(plane.row(y / step, 2 * bytes)),
        })
    }
}
