//! What is known of a GPU adapter.

use std::fmt;

use serde::Serialize;

/// A GPU, or a driver that stands in for one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct AdapterInfo {
    /// The name that its driver gives it.
    pub name: String,
    /// `vulkan`, `metal` or `dx12`.
    pub api: String,
    /// The driver's name and version.
    pub driver: String,
    /// Whether it runs on the CPU. Its times then say nothing about a GPU's.
    pub software: bool,
    /// Whether it can time its own kernels.
    pub timestamps: bool,
}

impl fmt::Display for AdapterInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}, {}{}",
            self.name,
            self.api,
            if self.software { ", software adapter" } else { "" }
        )
    }
}
