//! Results on stdout; messages and the progress bar on stderr.

use std::fmt::Display;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use brownian::{Observer, Progress};
use indicatif::{ProgressBar, ProgressStyle};

/// Work that ends sooner shows no bar.
const QUIET_START: Duration = Duration::from_millis(200);

/// Writes messages above the progress bar. Clones share the bar, and any thread may use them.
#[derive(Clone, Default)]
pub struct StderrWriter {
    /// Drawn only on a terminal.
    bar: Arc<OnceLock<ProgressBar>>,
}

impl StderrWriter {
    /// Writes `message` as one line, with control characters escaped.
    pub fn write_line(&self, message: impl Display) {
        let line = printable(&message.to_string()) + "\n";
        // A failure to write to stderr cannot be reported anywhere.
        let _ = self.above_bar(|| io::stderr().write_all(line.as_bytes()));
    }

    fn above_bar<T>(&self, write: impl FnOnce() -> T) -> T {
        match self.bar.get() {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }
}

pub struct Console {
    start: Instant,
    stderr: StderrWriter,
    failed: bool,
}

impl Console {
    pub fn new(stderr: StderrWriter) -> Self {
        Self { start: Instant::now(), stderr, failed: false }
    }

    /// Writes lines of results.
    pub fn print(&self, text: impl Display) -> Result<()> {
        self.write(&format!("{text}\n"))
    }

    /// Writes results as they are, and at once.
    pub fn write(&self, text: &str) -> Result<()> {
        let mut stdout = io::stdout().lock();
        self.stderr
            .above_bar(|| stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()))
            .context("cannot write the results")
    }

    pub fn print_json(&self, value: &impl serde::Serialize) -> Result<()> {
        self.print(serde_json::to_string_pretty(value)?)
    }

    pub fn note(&self, message: impl Display) {
        self.stderr.write_line(message);
    }

    /// Reports a failure. The command may go on, and will exit with 1.
    pub fn fail(&mut self, message: impl Display) {
        self.failed = true;
        self.note(format_args!("error: {message}"));
    }

    pub fn has_failed(&self) -> bool {
        self.failed
    }

    pub fn step(&mut self, phase: &str, done: usize, total: usize) {
        if self.start.elapsed() < QUIET_START {
            return;
        }
        let bar = self.stderr.bar.get_or_init(|| {
            let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} {elapsed}")
                .expect("the template is valid");
            ProgressBar::no_length().with_style(style)
        });
        bar.set_length(total as u64);
        bar.set_position(done as u64);
        bar.set_message(phase.to_owned());
    }
}

impl Drop for Console {
    /// The logger keeps the bar alive until the process exits, so the bar's own `Drop` never clears it.
    fn drop(&mut self) {
        if let Some(bar) = self.stderr.bar.get() {
            bar.finish_and_clear();
        }
    }
}

impl Observer for Console {
    fn progress(&mut self, progress: Progress<'_>) -> ControlFlow<()> {
        self.step(progress.phase, progress.done, progress.total);
        ControlFlow::Continue(())
    }

    fn warning(&mut self, why: &brownian::Error) {
        self.note(format_args!("warning: {why}"));
    }

    fn failure(&mut self, why: &brownian::Error) {
        self.fail(why);
    }
}

/// Whether the reader of an output has gone away.
pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.chain().any(|error| {
        let cause = match error.downcast_ref() {
            Some(brownian::Error::Io { cause, .. }) => Some(cause),
            _ => error.downcast_ref::<io::Error>(),
        };
        cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
    })
}

/// Text from a file or its name, with nothing in it that a terminal would obey.
pub fn printable(text: &str) -> String {
    let shown = |letter: char| match letter.is_control() {
        true => letter.escape_default().to_string(),
        false => letter.into(),
    };
    text.chars().map(shown).collect()
}
