//! The arrays that callers hold until a `_free` call.
//!
//! A caller may narrow the struct that describes an array, so its fields cannot say what to free.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use brownian::{Error, Result};

struct Allocation {
    /// The address one past the last item.
    end: usize,
    _items: Box<dyn Send>,
}

/// The allocations by the address of their first item.
type Registry = BTreeMap<usize, Allocation>;

static REGISTRY: Mutex<Registry> = Mutex::new(BTreeMap::new());

fn lock_registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps `items` alive until [`release`], and returns the pointer to the first.
///
/// # Errors
///
/// Returns [`Error::OutOfMemory`] if the array cannot grow by one item.
pub fn register<T: Send + 'static>(mut items: Vec<T>) -> Result<*mut T> {
    #[cfg(unix)]
    fork::install_handlers();
    // With room for one more item, the end address belongs to this allocation and to no other.
    items.try_reserve_exact(1).map_err(|_| Error::OutOfMemory {
        path: None,
        bytes: size_of_val(items.as_slice()) + size_of::<T>(),
    })?;
    let start = items.as_mut_ptr();
    let end = start.wrapping_add(items.len()).addr();
    lock_registry().insert(start.addr(), Allocation { end, _items: Box::new(items) });
    Ok(start)
}

/// Frees the registered array that `pointer` points into or just past. Any other pointer is ignored.
pub fn release<T>(pointer: *const T) {
    let address = pointer.addr();
    let mut registry = lock_registry();
    let candidate = registry.range(..=address).next_back();
    let start =
        candidate.filter(|(_, allocation)| address <= allocation.end).map(|(&start, _)| start);
    let allocation = start.and_then(|start| registry.remove(&start));
    // Unmapping a large image must not block the other threads.
    drop(registry);
    drop(allocation);
}

/// Holds the registry's lock during a `fork`, so that the child never inherits it from another thread.
#[cfg(unix)]
mod fork {
    use std::cell::Cell;
    use std::sync::{MutexGuard, Once};

    use super::{Registry, lock_registry};

    thread_local! {
        static GUARD: Cell<Option<MutexGuard<'static, Registry>>> = const { Cell::new(None) };
    }

    // An exit handler may fork after the thread's locals are destroyed, so both use `try_with`.
    extern "C" fn lock_before_fork() {
        let _ = GUARD.try_with(|guard| guard.set(Some(lock_registry())));
    }

    extern "C" fn unlock_after_fork() {
        let _ = GUARD.try_with(Cell::take);
    }

    pub fn install_handlers() {
        static INSTALLED: Once = Once::new();
        INSTALLED.call_once(|| {
            // SAFETY: the handlers take no arguments, never unwind, and live as long as the library.
            unsafe {
                libc::pthread_atfork(
                    Some(lock_before_fork),
                    Some(unlock_after_fork),
                    Some(unlock_after_fork),
                );
            }
        });
    }
}
