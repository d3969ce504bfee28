//! Engines.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use brownian::{Backend, Engine, EngineOptions, Result};

use crate::status::{BrownianStatus, fill, free, given, text, unknown};

/// The backend that proves faster, and never a software adapter.
pub const BROWNIAN_BACKEND_AUTO: u32 = 0;
/// WGSL on any adapter. It fails if there is none.
pub const BROWNIAN_BACKEND_GPU: u32 = 1;
/// Threads and SIMD.
pub const BROWNIAN_BACKEND_CPU: u32 = 2;
/// Plain loops that define the results, and are slow.
pub const BROWNIAN_BACKEND_REFERENCE: u32 = 3;

/// Threads, a device and their working memory. Keep one for many frames.
pub struct BrownianEngine(Engine);

/// How to make an engine.
#[repr(C)]
pub struct BrownianEngineOptions {
    /// A `BROWNIAN_BACKEND_` constant.
    pub backend: u32,
    /// The most threads that compute. 0 is one for each core.
    pub threads: usize,
    /// A part of the name of the GPU to take, or null.
    pub adapter: *const c_char,
}

/// Makes an engine. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn brownian_engine_new(
    options: Option<&BrownianEngineOptions>,
    out: Option<&mut MaybeUninit<Option<Box<BrownianEngine>>>>,
) -> BrownianStatus {
    fill(out, || {
        let options = match options {
            None => EngineOptions::default(),
            Some(&BrownianEngineOptions { backend, threads, adapter }) => {
                let backend = match backend {
                    BROWNIAN_BACKEND_AUTO => Backend::Auto,
                    BROWNIAN_BACKEND_GPU => Backend::Gpu,
                    BROWNIAN_BACKEND_CPU => Backend::Cpu,
                    BROWNIAN_BACKEND_REFERENCE => Backend::Reference,
                    _ => Err(unknown("backend", backend, "BROWNIAN_BACKEND"))?,
                };
                // SAFETY: it is null or a string.
                let adapter = unsafe { text(adapter, "adapter") }?.map(str::to_owned);
                EngineOptions::new(backend)
                    .threads((threads > 0).then_some(threads))
                    .adapter(adapter)
            }
        };
        Ok(Some(Box::new(BrownianEngine(Engine::with_options(&options)?))))
    })
}

/// Frees an engine. Its detectors go on working.
#[unsafe(no_mangle)]
pub extern "C" fn brownian_engine_free(engine: Option<Box<BrownianEngine>>) {
    free(engine);
}

pub fn live(engine: Option<&BrownianEngine>) -> Result<&Engine> {
    given(engine, "engine")?.0.in_this_process()
}
