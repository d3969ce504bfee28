//! The ways to describe a person.

use serde::{Deserialize, Serialize};

use crate::Error;

/// How a crop becomes a signature. It parses from its name, as in `fusion-hsv`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum Method {
    /// Gaussians of patches' matrices, in strips and under four lightings. The most accurate
    #[default]
    Hierarchical,
    /// Zhang, Zhang and Si's four features, kernel maps and LFDA. It needs training
    Fusion,
    /// Fusion's colour histograms alone
    FusionHsv,
    /// Fusion's HOG alone
    FusionHog,
    /// Fusion's local binary patterns alone
    FusionLbp,
    /// Fusion's covariances and means alone
    FusionCovariance,
    /// A dense grid of Brownian cells, each weighted by how much it sets its person apart
    Mrcg,
    /// Bąk et al.'s grid of Brownian matrices
    Brownian,
    /// That grid with the logarithms of covariances
    Covariance,
    /// That grid with colour histograms
    #[cfg_attr(feature = "cli", value(alias = "color"))]
    Colour,
    /// That grid with histograms of local binary patterns
    Lbp,
    /// That grid with histograms of oriented gradients
    Hog,
}

impl Method {
    /// Every method.
    pub const ALL: [Self; 12] = {
        use Method::*;
        [
            Hierarchical,
            Fusion,
            FusionHsv,
            FusionHog,
            FusionLbp,
            FusionCovariance,
            Mrcg,
            Brownian,
            Covariance,
            Colour,
            Lbp,
            Hog,
        ]
    };

    /// Whether it works only with a trained model.
    pub fn needs_training(self) -> bool {
        !super::signature::fusion::features(self).is_empty()
    }
}

impl TryFrom<String> for Method {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        name.parse()
    }
}

impl From<Method> for String {
    fn from(method: Method) -> Self {
        method.to_string()
    }
}
