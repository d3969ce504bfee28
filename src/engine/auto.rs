//! Sends each scan to the backend that the race favours.

use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use super::race::{Move, Race};
use crate::Result;
use crate::backend::cpu::Cpu;
use crate::backend::gpu::{Gpu, GpuOptions, adapter};
use crate::backend::{Executor, lock};
use crate::plan::Hit;

#[derive(Default)]
pub struct Auto {
    race: Mutex<Race>,
    /// Only while it is in the race, so that one that is out holds no memory.
    gpu: Mutex<Option<Arc<Gpu>>>,
    /// Held to open the GPU or to try it. The other scans take the CPU meanwhile.
    turn: Mutex<()>,
    /// Each scan on the CPU holds a copy, so they are counted even if they unwind.
    on_cpu: Arc<()>,
    options: GpuOptions,
}

impl Auto {
    pub fn new(options: GpuOptions) -> Self {
        Self { options, ..Self::default() }
    }

    /// Runs a scan of `pixels` pixels. If the GPU fails, the CPU does this scan and all later ones.
    pub fn run(
        &self,
        cpu: &Cpu,
        pixels: usize,
        scan: impl Fn(&dyn Executor) -> Result<Vec<Hit>>,
    ) -> Result<Vec<Hit>> {
        let (next, turn) = self.next();
        if next == Move::OpenGpu {
            match adapter::best_hardware() {
                Some(best) => self.enter(Gpu::open(&best, self.options), &scan),
                None => lock(&self.race).forfeit(),
            }
        }
        let gpu = lock(&self.gpu).clone().filter(|_| matches!(next, Move::TryGpu | Move::UseGpu));
        let start = Instant::now();
        let gpu_trial = match gpu.map(|gpu| scan(&*gpu)) {
            Some(Ok(hits)) if next == Move::UseGpu => return Ok(hits),
            Some(Ok(hits)) => Some((hits, start.elapsed())),
            Some(Err(error)) => {
                self.disable_gpu(error);
                None
            }
            None => None,
        };
        drop(turn);
        let mut hits = self.time_cpu(pixels, || scan(cpu))?;
        if let Some((mut gpu_hits, time)) = gpu_trial {
            gpu_hits.sort_unstable_by_key(Hit::rank);
            hits.sort_unstable_by_key(Hit::rank);
            if gpu_hits == hits {
                self.record_gpu_time(time, pixels);
            } else {
                self.disable_gpu("the GPU's detections differ from the CPU's");
            }
        }
        Ok(hits)
    }

    fn record_gpu_time(&self, time: Duration, pixel_count: usize) {
        let mut race = lock(&self.race);
        race.gpu_took(time, pixel_count);
        if race.is_over_for_gpu() {
            drop(race);
            lock(&self.gpu).take();
        }
    }

    /// Moves all later scans to the CPU, and logs `reason` once, however many concurrent scans have failed.
    fn disable_gpu(&self, reason: impl Display) {
        let mut race = lock(&self.race);
        let was_disabled = race.is_over_for_gpu();
        race.forfeit();
        drop(race);
        lock(&self.gpu).take();
        if !was_disabled {
            log::warn!("{reason}; continuing on the CPU (`brownian check` tests the GPU)");
        }
    }

    fn next(&self) -> (Move, Option<MutexGuard<'_, ()>>) {
        let race = lock(&self.race);
        let next @ (Move::OpenGpu | Move::TryGpu) = race.next() else { return (race.next(), None) };
        match self.turn.try_lock() {
            Ok(turn) => (next, Some(turn)),
            // An interrupted scan has unwound.
            Err(TryLockError::Poisoned(turn)) => (next, Some(turn.into_inner())),
            Err(TryLockError::WouldBlock) => (Move::UseCpu, None),
        }
    }

    fn time_cpu(&self, pixels: usize, scan: impl Fn() -> Result<Vec<Hit>>) -> Result<Vec<Hit>> {
        let (start, on_cpu) = (Instant::now(), Arc::clone(&self.on_cpu));
        let at_start = Arc::strong_count(&on_cpu);
        let hits = scan()?;
        let at_once = at_start.max(Arc::strong_count(&on_cpu)) - 1;
        lock(&self.race).cpu_took(start.elapsed(), pixels, at_once);
        Ok(hits)
    }

    /// The first scan compiles the shaders, so it is not timed.
    fn enter(&self, gpu: Result<Gpu>, scan: impl Fn(&dyn Executor) -> Result<Vec<Hit>>) {
        match gpu.and_then(|gpu| scan(&gpu).and(Ok(gpu))) {
            Ok(gpu) => {
                *lock(&self.gpu) = Some(Arc::new(gpu));
                lock(&self.race).opened();
            }
            Err(error) => self.disable_gpu(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};

    use ndarray::Array2;

    use super::*;
    use crate::{Backend, Engine};

    thread_local! {
        static WARNINGS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    }

    /// Records this module's warnings for each test's thread.
    struct WarningRecorder;

    impl log::Log for WarningRecorder {
        fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
            metadata.target() == "brownian::engine::auto"
        }

        fn log(&self, record: &log::Record<'_>) {
            if self.enabled(record.metadata()) {
                WARNINGS.with_borrow_mut(|warnings| warnings.push(record.args().to_string()));
            }
        }

        fn flush(&self) {}
    }

    /// Returns the warnings that `run` logs.
    fn record_warnings(run: impl FnOnce()) -> Vec<String> {
        // Another test may have installed the recorder.
        let _ = log::set_logger(&WarningRecorder);
        log::set_max_level(log::LevelFilter::Warn);
        WARNINGS.take();
        run();
        WARNINGS.take()
    }

    /// A race that a GPU has just entered, and that GPU's device.
    fn entered() -> Option<(Auto, wgpu::Device)> {
        let request = adapter::for_tests()?.request_device(&Default::default());
        let ((device, queue), auto) = (pollster::block_on(request).unwrap(), Auto::default());
        auto.enter(Gpu::on(device.clone(), queue, GpuOptions::default()), job);
        assert_eq!(auto.next().0, Move::TryGpu);
        Some((auto, device))
    }

    fn is_gpu(executor: &dyn Executor) -> bool {
        executor.capacity() < usize::MAX
    }

    /// A real job that stands in for a scan: its hit scores the distance from 3 to 10.
    fn job(executor: &dyn Executor) -> Result<Vec<Hit>> {
        let [left, right, mut out] = [3.0, 10.0, 0.0].map(|value| Array2::from_elem((1, 1), value));
        executor.euclidean(left.view(), right.view(), out.view_mut())?;
        Ok(vec![Hit { score: out[[0, 0]].round() as i32, ..Hit::default() }])
    }

    #[test]
    fn one_scan_at_a_time_opens_the_gpu_and_an_interrupted_one_passes_its_turn_on() {
        let auto = Auto::default();
        lock(&auto.race).cpu_took(Duration::from_secs(60), 1, 1);
        let opening = || -> Result<()> {
            let (next, _turn) = auto.next();
            assert_eq!([next, auto.next().0], [Move::OpenGpu, Move::UseCpu]);
            loop {
                crate::interrupt::checkpoint()
            }
        };
        assert!(crate::interruptible(|| true, opening).is_err());
        assert_eq!(auto.next().0, Move::OpenGpu);
    }

    #[test]
    fn the_cpu_takes_over_from_a_gpu_that_has_won_and_is_lost() {
        let Some((auto, device)) = entered() else { return };
        let engine = Engine::new(Backend::Cpu).unwrap();
        while lock(&auto.race).next() == Move::TryGpu {
            lock(&auto.race).cpu_took(Duration::from_secs(1), 1, 1);
            lock(&auto.race).gpu_took(Duration::ZERO, 1);
        }
        let sides = || {
            let sides = Mutex::new(Vec::new());
            let hits = auto.run(&engine.0.cpu, 1, |executor| {
                lock(&sides).push(if is_gpu(executor) { "gpu" } else { "cpu" });
                job(executor)
            });
            assert_eq!(hits.unwrap()[0].score, 7);
            sides.into_inner().unwrap()
        };
        assert_eq!(sides(), ["gpu"]);
        device.destroy();
        assert_eq!(sides(), ["gpu", "cpu"]);
        assert_eq!(sides(), ["cpu"]);
        assert!(lock(&auto.gpu).is_none());
    }

    #[test]
    fn a_gpu_on_trial_is_out_once_it_differs_from_the_cpu() {
        let Some((auto, _)) = entered() else { return };
        let (engine, error) = (Engine::new(Backend::Cpu).unwrap(), Cell::new(0));
        let scan = |executor: &dyn Executor| {
            let mut hits = job(executor)?;
            hits[0].score += if is_gpu(executor) { error.get() } else { 0 };
            Ok(hits)
        };
        for (wrong_by, next) in [(0, Move::TryGpu), (1, Move::UseCpu)] {
            error.set(wrong_by);
            assert_eq!(auto.run(&engine.0.cpu, 1, scan).unwrap()[0].score, 7);
            assert_eq!(lock(&auto.race).next(), next);
        }
    }

    #[test]
    fn auto_with_lost_device_warns_once() {
        let Some((auto, device)) = entered() else { return };
        let engine = Engine::new(Backend::Cpu).unwrap();
        device.destroy();
        let warnings = record_warnings(|| {
            for _ in 0..3 {
                auto.run(&engine.0.cpu, 1, job).unwrap();
            }
        });
        std::assert_matches!(&warnings[..], [warning] if warning.contains("the GPU failed"));
    }

    #[test]
    fn auto_with_disagreeing_gpu_warns() {
        let Some((auto, _)) = entered() else { return };
        let engine = Engine::new(Backend::Cpu).unwrap();
        let scan = |executor: &dyn Executor| match is_gpu(executor) {
            true => Ok(Vec::new()),
            false => job(executor),
        };
        let warnings = record_warnings(|| drop(auto.run(&engine.0.cpu, 1, scan).unwrap()));
        std::assert_matches!(&warnings[..], [warning] if warning.contains("differ"));
    }

    #[test]
    fn auto_with_device_that_does_not_open_warns() {
        let error = crate::Error::Gpu("no device".into());
        let warnings = record_warnings(|| Auto::default().enter(Err(error), job));
        std::assert_matches!(&warnings[..], [warning] if warning.contains("no device"));
    }
}
