//! The library's log messages, passed to a callback.

use std::ffi::{c_char, c_void};
use std::sync::{LazyLock, PoisonError, RwLock};

use brownian::Error;
use log::{Level, LevelFilter, Log, Metadata, Record};

use crate::status::{BrownianStatus, guard, to_c_string};

/// The level of a failure that no status reports.
pub const BROWNIAN_LOG_ERROR: u32 = 1;
/// The level of a problem that a call worked around, such as a faulty GPU under the automatic backend.
pub const BROWNIAN_LOG_WARNING: u32 = 2;
/// The level of a decision that the library made, which needs no action.
pub const BROWNIAN_LOG_INFO: u32 = 3;

/// Receives a `BROWNIAN_LOG_` level, a message that is valid during the call, and the registered `user_data`.
pub type BrownianLogCallback =
    Option<unsafe extern "C" fn(level: u32, message: *const c_char, user_data: *mut c_void)>;

struct Subscriber {
    callback: BrownianLogCallback,
    user_data: *mut c_void,
}

// SAFETY: `brownian_set_log_callback` requires that any thread may call `callback` with `user_data`.
unsafe impl Send for Subscriber {}
// SAFETY: `brownian_set_log_callback` requires that concurrent calls are allowed too.
unsafe impl Sync for Subscriber {}

struct CallbackLogger(RwLock<Subscriber>);

static LOGGER: CallbackLogger =
    CallbackLogger(RwLock::new(Subscriber { callback: None, user_data: std::ptr::null_mut() }));

impl Log for CallbackLogger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        // Dependencies such as wgpu log their internals.
        metadata.target().starts_with("brownian")
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let level = match record.level() {
            Level::Error => BROWNIAN_LOG_ERROR,
            Level::Warn => BROWNIAN_LOG_WARNING,
            Level::Info | Level::Debug | Level::Trace => BROWNIAN_LOG_INFO,
        };
        let message = to_c_string(&record.args().to_string());
        // The lock is held during the call, so that replacing the callback waits for it.
        let subscriber = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(callback) = subscriber.callback {
            // SAFETY: the callback and its `user_data` are valid until they are replaced.
            unsafe { callback(level, message.as_ptr(), subscriber.user_data) };
        }
    }

    fn flush(&self) {}
}

/// Sets the process's receiver of log messages. A null `callback`, the default, discards them.
///
/// Any thread may run `callback`, several at once, and it must not call this library. Once this
/// function returns, the previous callback has finished and its `user_data` may be freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn brownian_set_log_callback(
    callback: BrownianLogCallback,
    user_data: *mut c_void,
) -> BrownianStatus {
    static IS_INSTALLED: LazyLock<bool> = LazyLock::new(|| log::set_logger(&LOGGER).is_ok());
    guard(|| {
        if !*IS_INSTALLED {
            return Err(Error::Invalid(
                "the process already has a Rust logger, which receives the messages".into(),
            ));
        }
        *LOGGER.0.write().unwrap_or_else(PoisonError::into_inner) =
            Subscriber { callback, user_data };
        log::set_max_level(if callback.is_some() { LevelFilter::Info } else { LevelFilter::Off });
        Ok(())
    })
}
