//! Other ways to run the same kernels.

use serde::Serialize;

/// A way to run the GPU's kernels. All give the same results; `brownian bench --variants` times them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Variant {
    /// Floats, and no optional feature of the device.
    #[default]
    Portable,
    /// Workgroups of half the size.
    SmallGroups,
    /// A grid's pair sums take four bytes at a time, with dot products.
    PackedBytes,
    /// The cascade compacts its survivors with subgroup operations, where the device has them.
    Subgroups,
}

impl Variant {
    /// Every variant.
    pub const ALL: [Self; 4] =
        [Self::Portable, Self::SmallGroups, Self::PackedBytes, Self::Subgroups];
}
