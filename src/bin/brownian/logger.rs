//! Prints the library's `log` warnings on stderr.

use log::{Level, LevelFilter, Log, Metadata, Record};

use crate::console::StderrWriter;

struct WarningLogger {
    stderr: StderrWriter,
}

/// Installs the process's logger. Call it once, before the library is used.
pub fn install_logger(stderr: StderrWriter) {
    if log::set_logger(Box::leak(Box::new(WarningLogger { stderr }))).is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
}

impl Log for WarningLogger {
    /// Dependencies are excluded: wgpu warns about every driver that it probes.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() <= Level::Warn && metadata.target().split("::").next() == Some("brownian")
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            self.stderr.write_line(format_args!("warning: {}", record.args()));
        }
    }

    fn flush(&self) {}
}
