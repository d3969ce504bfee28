//! Jobs on frames that are already on the GPU.

use super::{Chosen, Engine};
use crate::backend::gpu::{DeviceFrame, Gpu};
use crate::error::require;
use crate::limits::MAX_INTEGRAL_LAYERS;
use crate::plan::{Hit, ScanPlan, Scorer};
use crate::{Error, Grid, LayerSet, Result};

impl Engine {
    /// [`Engine::describe`] from a frame on the [engine's device](crate::EngineOptions::device), into a buffer there.
    ///
    /// `out` needs `COPY_DST` among its usages, and gets floats in the [grid's shape](DeviceFrame::grid_shape) from its start.
    /// This returns once its last work is submitted: whatever you submit next sees the grid.
    pub fn describe_on_device(
        &self,
        frame: &DeviceFrame,
        layers: &LayerSet,
        grid: &Grid,
        out: &wgpu::Buffer,
    ) -> Result<()> {
        require!(
            layers.len() <= MAX_INTEGRAL_LAYERS
                && !grid.wanted.means
                && !layers.iter().any(|layer| layer.is_position()),
            "a grid on the device has up to {MAX_INTEGRAL_LAYERS} layers, and neither x, y nor means, which the host finishes"
        );
        self.gpu()?.describe_frame(frame, layers, grid, out)
    }

    /// The windows that a classifier keeps, best first.
    pub(crate) fn scan_on_device(
        &self,
        frame: &DeviceFrame,
        plan: &ScanPlan<'_>,
        scorer: &Scorer,
    ) -> Result<Vec<Hit>> {
        require!(
            !plan.features.finish.is_float(),
            "this model's features are finished on the host, so it takes no frame on the device"
        );
        let mut hits = self.gpu()?.scan_frame(frame, plan, scorer)?;
        hits.sort_unstable_by_key(Hit::rank);
        Ok(hits)
    }

    fn gpu(&self) -> Result<&Gpu> {
        match &self.0.chosen {
            Chosen::Gpu(gpu) => Ok(gpu),
            _ => Err(Error::Invalid(
                "a frame on a device needs an engine on that device; see `EngineOptions::device`"
                    .into(),
            )),
        }
    }
}
