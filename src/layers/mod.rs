//! The built-in layers: 8-bit feature maps made from an image by integer arithmetic.

pub(crate) mod formulas;
mod set;

use std::fmt;

pub use set::LayerSet;
pub(crate) use set::STANDARD;

/// The gradient is divided by its mean over a square that reaches this far from the pixel.
pub(crate) const CONTRAST_RADIUS: usize = 5;
/// How far from a pixel its layers look.
pub(crate) const HALO: usize = CONTRAST_RADIUS + 1;

const CONTRAST_AREA: u32 = (2 * CONTRAST_RADIUS as u32 + 1).pow(2);
/// A gradient as strong as its surroundings becomes 64. The gain has eight fractional bits.
pub(crate) const CONTRAST_GAIN: u32 = 64 * 256 * CONTRAST_AREA;
/// Added to the surroundings, so that noise on a flat wall stays small.
pub(crate) const CONTRAST_FLOOR: u32 = 2 * CONTRAST_AREA;
/// Normalised gradients stop here, so that eight times one still fits 16 bits.
pub(crate) const GRADIENT_CEILING: u32 = 2047;

/// One built-in feature map. All but `x` and `y` run from 0 to 255. `docs/descriptors.md` has the formulas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layer {
    /// `x`: the column, counted from the left edge of the patch or region.
    X,
    /// `y`: the row, counted from the top edge of the patch or region.
    Y,
    /// `r`: the red channel.
    Red,
    /// `g`: the green channel.
    Green,
    /// `b`: the blue channel.
    Blue,
    /// `luma`: brightness, with the weights of BT.601.
    Luma,
    /// `u`: blue minus luma, around 128.
    U,
    /// `v`: red minus luma, around 128.
    V,
    /// `hue`: HSV's angle, with 256 to a turn from red.
    Hue,
    /// `saturation`: HSV's.
    Saturation,
    /// `value`: HSV's, the largest channel.
    Value,
    /// `lab_l`: CIELAB's lightness, times 2.55.
    LabL,
    /// `lab_a`: CIELAB's a, around 128.
    LabA,
    /// `lab_b`: CIELAB's b, around 128.
    LabB,
    /// `magnitude`: the strongest channel's gradient, relative to its 11×11 surroundings.
    Magnitude,
    /// `o0`: the part of the magnitude that points along x, as on a vertical edge.
    Orientation0,
    /// `o30`: the part at 30°, turning from x towards y.
    Orientation30,
    /// `o60`: the part at 60°.
    Orientation60,
    /// `o90`: the part that points along y, as on a horizontal edge.
    Orientation90,
    /// `o120`: the part at 120°.
    Orientation120,
    /// `o150`: the part at 150°.
    Orientation150,
    /// `zero`: an anchor. Its distance to a layer is that layer's plain sum.
    Zero,
    /// A filter of one channel, named as in `r_dx`. Luma's go by the filter's name alone, as in `lbp`.
    Filtered(Channel, Filter),
}

/// What a [`Filter`] reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Channel {
    /// The first channel.
    Red,
    /// The second channel.
    Green,
    /// The third channel.
    Blue,
    /// [`Layer::Luma`].
    Luma,
}

/// A function of a pixel and its eight neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// `dx`: |right − left|.
    Dx,
    /// `dy`: |below − above|.
    Dy,
    /// `dxx`: |left − 2·centre + right| / 2.
    Dxx,
    /// `dyy`: |above − 2·centre + below| / 2.
    Dyy,
    /// `gradient`: √((dx² + dy²) / 2).
    Gradient,
    /// `angle`: the gradient's direction without its sign, with 256 to a half turn from x towards y.
    Angle,
    /// `lbp`: the local binary pattern.
    Lbp,
}

const PLAIN: [(Layer, &str); 22] = {
    use Layer::*;
    [
        (X, "x"),
        (Y, "y"),
        (Red, "r"),
        (Green, "g"),
        (Blue, "b"),
        (Luma, "luma"),
        (U, "u"),
        (V, "v"),
        (Hue, "hue"),
        (Saturation, "saturation"),
        (Value, "value"),
        (LabL, "lab_l"),
        (LabA, "lab_a"),
        (LabB, "lab_b"),
        (Magnitude, "magnitude"),
        (Orientation0, "o0"),
        (Orientation30, "o30"),
        (Orientation60, "o60"),
        (Orientation90, "o90"),
        (Orientation120, "o120"),
        (Orientation150, "o150"),
        (Zero, "zero"),
    ]
};

impl Filter {
    const ALL: [Self; 7] =
        [Self::Dx, Self::Dy, Self::Dxx, Self::Dyy, Self::Gradient, Self::Angle, Self::Lbp];

    pub(crate) fn name(self) -> &'static str {
        ["dx", "dy", "dxx", "dyy", "gradient", "angle", "lbp"][self as usize]
    }
}

impl Layer {
    pub(crate) const RGB: [Self; 3] = [Self::Red, Self::Green, Self::Blue];

    /// Every layer.
    pub fn all() -> impl Iterator<Item = Self> {
        let channels = [Channel::Luma, Channel::Red, Channel::Green, Channel::Blue];
        let filtered = channels
            .into_iter()
            .flat_map(|channel| Filter::ALL.map(|filter| Self::Filtered(channel, filter)));
        PLAIN.into_iter().map(|(layer, _)| layer).chain(filtered)
    }

    /// Whether it is `x` or `y`, which belong to a region and not to the image.
    pub fn is_position(self) -> bool {
        matches!(self, Self::X | Self::Y)
    }

    #[cfg(feature = "gpu")]
    pub(crate) fn is_lab(self) -> bool {
        matches!(self, Self::LabL | Self::LabA | Self::LabB)
    }

    /// Whether the layer needs the normalised gradient.
    pub(crate) fn is_gradient(self) -> bool {
        use Layer::*;
        matches!(
            self,
            Magnitude
                | Orientation0
                | Orientation30
                | Orientation60
                | Orientation90
                | Orientation120
                | Orientation150
        )
    }
}

/// The layer's name in lists and model files.
impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Filtered(channel, filter) => {
                write!(f, "{}{}", ["r_", "g_", "b_", ""][channel as usize], filter.name())
            }
            _ => f.write_str(
                PLAIN.iter().find(|(layer, _)| layer == self).expect("every layer has a name").1,
            ),
        }
    }
}
