//! Engines and inputs that the tests share.

use std::io::Write;
use std::sync::LazyLock;

use brownian::image::RgbImage;
use brownian::ndarray::Array3;
use brownian::{Backend, Engine, EngineOptions, Error, Observer, Size, diagnostics};

pub const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/street.png");

/// WebGPU's default limit on a storage buffer. Every other limit is always the default.
const WEBGPU_BUFFER_BYTES: u64 = 128 << 20;

pub fn cpu() -> Engine {
    Engine::with_options(&EngineOptions::new(Backend::Cpu).threads(3)).unwrap()
}

pub fn reference() -> Engine {
    Engine::new(Backend::Reference).unwrap()
}

/// The CPU backend on each instruction set that this processor has.
pub fn every_cpu() -> Vec<Engine> {
    let engine = |set: &str| {
        Engine::with_options(&EngineOptions::new(Backend::Cpu).threads(2).simd(set.to_owned()))
    };
    diagnostics::devices().simd.into_iter().map(|set| engine(set).unwrap()).collect()
}

/// The GPU under WebGPU's default limits, and with buffers so small that most jobs are tiled.
///
/// With no adapter, this names the test as skipped, or fails it if `BROWNIAN_REQUIRE_GPU` is set.
pub fn gpus() -> Option<[Engine; 2]> {
    static GPUS: LazyLock<Option<[Engine; 2]>> = LazyLock::new(|| {
        let open = |bytes| match Engine::with_options(
            &EngineOptions::new(Backend::Gpu).gpu_buffer_bytes(bytes),
        ) {
            Err(Error::NoAdapter(_)) => None,
            opened => Some(opened.unwrap()),
        };
        Some([open(WEBGPU_BUFFER_BYTES)?, open(4 << 20)?])
    });
    if GPUS.is_none() {
        assert!(
            std::env::var_os("BROWNIAN_REQUIRE_GPU").is_none(),
            "there is no GPU adapter, and BROWNIAN_REQUIRE_GPU is set"
        );
        // Straight to stderr, as the harness hides what a passing test prints.
        let line = format!(
            "SKIPPED, no GPU adapter: {}\n",
            std::thread::current().name().unwrap_or("a GPU test")
        );
        std::io::stderr().write_all(line.as_bytes()).unwrap();
    }
    GPUS.clone()
}

/// Makes two tests of each function of an engine. On the GPU, it runs with the smallest buffers.
macro_rules! on_cpu_and_gpu {
    ($($name:ident,)+) => {$(
        mod $name {
            #[test]
            fn on_the_cpu() {
                super::$name(&crate::support::cpu());
            }

            #[test]
            fn on_the_gpu() {
                let Some([_, tiled]) = crate::support::gpus() else { return };
                super::$name(&tiled);
            }
        }
    )+};
}
pub(crate) use on_cpu_and_gpu;

pub fn noise(width: usize, height: usize, layers: usize, seed: u64) -> Array3<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    Array3::from_shape_simple_fn((height, width, layers), || random.u8(..))
}

pub fn street(width: usize, height: usize) -> RgbImage {
    diagnostics::street_scene(Size::new(width, height))
}

/// Keeps what a job reports.
#[derive(Default)]
pub struct Log {
    pub warnings: Vec<String>,
    pub failures: Vec<String>,
}

impl Observer for Log {
    fn warning(&mut self, why: &Error) {
        self.warnings.push(why.to_string());
    }

    fn failure(&mut self, why: &Error) {
        self.failures.push(why.to_string());
    }
}

#[track_caller]
pub fn assert_mentions(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    assert!(
        parts.iter().all(|part| message.contains(part)),
        "{message:?} should mention {parts:?}"
    );
}
