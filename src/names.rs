//! The names of choices, for callers that have them as text.

use std::fmt;
use std::str::FromStr;

use crate::detect::{Classifier, Describe};
use crate::reid::{DatasetLayout, Learning, Method};
use crate::spd::Metric;
use crate::{Backend, Descriptor, Error, PixelFormat, Result, Scale, Scoring, Term};

/// Takes any letter case, and `_` for `-`.
fn parse<T: Copy>(what: &str, text: &str, choices: &[(&str, T)]) -> Result<T> {
    let wanted = text.to_lowercase().replace('_', "-");
    choices.iter().find(|(name, _)| *name == wanted).map(|&(_, choice)| choice).ok_or_else(|| {
        let names = Vec::from_iter(choices.iter().map(|(name, _)| *name)).join(", ");
        Error::Invalid(format!("`{text}` is not a {what}; take one of {names}"))
    })
}

macro_rules! named {
    ($($type:ty, $what:literal: $($variant:ident $name:literal $(or $alias:literal)?),+;)+) => {$(
        impl FromStr for $type {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                parse($what, text, &[$(($name, Self::$variant) $(, ($alias, Self::$variant))?),+])
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $name),+ })
            }
        }
    )+};
}

named! {
    Backend, "backend": Auto "auto", Gpu "gpu", Cpu "cpu", Reference "reference";
    Classifier, "classifier": Boosted "boosted", Linear "linear";
    DatasetLayout, "layout":
        Auto "auto", Names "names", NamesWithDistractors "names-with-distractors", People "people",
        Cameras "cameras", Views "views", Market "market", MarketShared "market-shared";
    Describe, "descriptor":
        Brownian "brownian", Covariance "covariance", Correlation "correlation", Hog "hog", Sums "sums";
    Descriptor, "descriptor": Brownian "brownian", Covariance "covariance", Correlation "correlation";
    Learning, "thing to learn": Metric "metric", Means "means", Nothing "nothing";
    Method, "method":
        Hierarchical "hierarchical", Fusion "fusion", FusionHsv "fusion-hsv", FusionHog "fusion-hog",
        FusionLbp "fusion-lbp", FusionCovariance "fusion-covariance", Mrcg "mrcg", Brownian "brownian",
        Covariance "covariance", Colour "colour" or "color", Lbp "lbp", Hog "hog";
    Metric, "metric": Euclidean "euclidean", LogEuclidean "log-euclidean", Geodesic "geodesic";
    PixelFormat, "pixel format":
        Rgb "rgb", Bgr "bgr", Rgba "rgba", Bgra "bgra", Grey "grey" or "gray", Nv12 "nv12", I420 "i420";
    Scale, "scale": Range "range", Standard "standard";
    Scoring, "place to score": Auto "auto", Host "host", Device "device";
    Term, "term": AbsDiff "abs-diff", Product "product";
}
