//! The processors that an engine can run on.

use serde::Serialize;

use super::AdapterInfo;
use crate::backend::cpu::isa;

/// What this machine offers.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Devices {
    /// The cores that this process may use.
    pub cores: usize,
    /// The instruction sets that the CPU kernels can use, best first.
    pub simd: Vec<&'static str>,
    /// The adapters, best first.
    pub adapters: Vec<AdapterInfo>,
    /// The adapter that [`Backend::Auto`](crate::Backend::Auto) tries on long scans. It is never a software one.
    pub auto_adapter: Option<String>,
}

/// Looks the machine over.
pub fn devices() -> Devices {
    #[cfg(feature = "gpu")]
    let adapters = Vec::from_iter(
        crate::backend::gpu::adapter::all().iter().map(crate::backend::gpu::adapter::info),
    );
    #[cfg(not(feature = "gpu"))]
    let adapters = Vec::<AdapterInfo>::new();
    Devices {
        cores: std::thread::available_parallelism().map_or(1, usize::from),
        simd: isa::available().into_iter().map(|(name, _)| name).collect(),
        auto_adapter: adapters
            .iter()
            .find(|adapter| !adapter.software)
            .map(|adapter| adapter.name.clone()),
        adapters,
    }
}
