//! How long jobs report back.

use std::ops::ControlFlow;

use crate::{Error, Result};

/// Where a long job stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// What it is doing, in a few words.
    pub phase: &'a str,
    /// The steps of this phase that are done.
    pub done: usize,
    /// The steps that this phase has, at most.
    pub total: usize,
}

/// Follows a long job, on the thread that started it. `()` ignores everything.
pub trait Observer {
    /// Called after each step. `Break` ends the job with [`Error::Cancelled`].
    fn progress(&mut self, _progress: Progress<'_>) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// Called once for each box or line that the job leaves out.
    fn warning(&mut self, _why: &Error) {}

    /// Called once for each file that the job cannot read, and goes on without.
    fn failure(&mut self, _why: &Error) {}
}

impl Observer for () {}

pub(crate) fn report(
    observer: &mut dyn Observer,
    phase: &str,
    done: usize,
    total: usize,
) -> Result<()> {
    crate::interrupt::checkpoint();
    observer.progress(Progress { phase, done, total }).continue_value().ok_or(Error::Cancelled)
}
