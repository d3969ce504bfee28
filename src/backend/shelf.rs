//! Working memory that outlives a job.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Lends each concurrent job a workspace of its own, and keeps it for the next.
#[derive(Debug, Default)]
pub(crate) struct Shelf<T>(Mutex<Vec<T>>);

impl<T: Default> Shelf<T> {
    pub fn lend<R>(&self, job: impl FnOnce(&mut T) -> R) -> R {
        let mut workspace = lock(&self.0).pop().unwrap_or_default();
        let result = job(&mut workspace);
        lock(&self.0).push(workspace);
        result
    }
}

/// Locks state that is whole at every step, so that another thread's panic cannot have damaged it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
