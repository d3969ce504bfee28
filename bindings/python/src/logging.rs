//! The library's log messages, forwarded to Python's logger `brownian`.
//!
//! An engine's thread never takes the GIL: its holder may be waiting for that thread, and the
//! interpreter may be finalizing. Records wait in a queue until a calling thread delivers them.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use log::{Level, LevelFilter, Log, Metadata, Record};
use pyo3::prelude::*;

struct QueueLogger {
    records: Mutex<VecDeque<(Level, String)>>,
    /// Spares a call the lock when the queue is empty, as it nearly always is.
    has_records: AtomicBool,
}

static LOGGER: QueueLogger =
    QueueLogger { records: Mutex::new(VecDeque::new()), has_records: AtomicBool::new(false) };

impl QueueLogger {
    fn lock_records(&self) -> MutexGuard<'_, VecDeque<(Level, String)>> {
        self.records.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pop_record(&self) -> Option<(Level, String)> {
        if !self.has_records.load(Ordering::Relaxed) {
            return None;
        }
        let mut records = self.lock_records();
        self.has_records.store(records.len() > 1, Ordering::Relaxed);
        records.pop_front()
    }
}

impl Log for QueueLogger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        // Dependencies such as wgpu log their internals.
        metadata.target().starts_with("brownian")
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            let message = record.args().to_string();
            let mut records = self.lock_records();
            records.push_back((record.level(), message));
            self.has_records.store(true, Ordering::Relaxed);
        }
    }

    fn flush(&self) {}
}

/// Starts to queue the library's messages. The extension has its own copy of the `log` crate.
pub fn install_logger() {
    if log::set_logger(&LOGGER).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

/// Delivers the queued messages to `logging.getLogger("brownian")`.
///
/// # Errors
///
/// Returns the exception of a logging handler or filter.
#[pyfunction]
pub fn flush_log(py: Python<'_>) -> PyResult<()> {
    while let Some((level, message)) = LOGGER.pop_record() {
        let method = match level {
            Level::Error => "error",
            Level::Warn => "warning",
            Level::Info => "info",
            Level::Debug | Level::Trace => "debug",
        };
        let logger = py.import("logging")?.call_method1("getLogger", ("brownian",))?;
        logger.call_method1(method, (message,))?;
    }
    Ok(())
}
