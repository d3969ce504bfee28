//! What crosses the boundary: statuses, messages and pointers.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::io::ErrorKind;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use brownian::{Error, Result};

/// How a call ended.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::enum_variant_names, reason = "C has one namespace")]
pub enum BrownianStatus {
    /// It did its work.
    BrownianOk = 0,
    /// An argument is null, is out of range, or does not suit the input.
    BrownianInvalid = 1,
    /// The operating system could not read a file.
    BrownianIo = 2,
    /// A file does not hold what it should.
    BrownianBadFile = 3,
    /// Out of memory: a result or a working buffer cannot be allocated, or exceeds the size limit.
    BrownianTooLarge = 4,
    /// The GPU backend was asked for, and no adapter fits.
    BrownianNoAdapter = 5,
    /// The GPU refused a job, ran out of memory or was lost.
    BrownianGpuFailed = 6,
    /// A fault in the library itself.
    BrownianInternal = 7,
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Why this thread's last failed call failed. It is never null, and holds until the next one fails.
#[unsafe(no_mangle)]
pub extern "C" fn brownian_last_error() -> *const c_char {
    // An exit handler may run after the thread's locals are gone.
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn brownian_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Runs a call's body, and turns its error or its panic into a status.
pub fn guard(body: impl FnOnce() -> Result<()>) -> BrownianStatus {
    use BrownianStatus::*;
    let (status, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return BrownianOk,
        Ok(Err(error)) => {
            let status = match error {
                Error::Invalid(_) => BrownianInvalid,
                Error::Io { ref cause, .. } if cause.kind() == ErrorKind::OutOfMemory => {
                    BrownianTooLarge
                }
                Error::Io { .. } => BrownianIo,
                Error::File { .. } => BrownianBadFile,
                Error::TooLarge { .. } | Error::OutOfMemory { .. } => BrownianTooLarge,
                Error::NoAdapter(_) => BrownianNoAdapter,
                Error::Gpu(_) => BrownianGpuFailed,
                _ => BrownianInternal,
            };
            (status, error.to_string())
        }
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            (BrownianInternal, format!("a fault in Brownian: {text}"))
        }
    };
    let _ = LAST_ERROR.try_with(|last| last.replace(to_c_string(&message)));
    status
}

/// Converts `message` to a C string, with a space in place of each zero byte.
pub fn to_c_string(message: &str) -> CString {
    CString::new(message.replace('\0', " ")).unwrap_or_default()
}

pub fn given<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| Error::Invalid(format!("`{name}` is null")))
}

/// Fills a caller's variable. After a failure it holds zeros, which are safe to free.
pub fn fill<T: Default>(
    out: Option<&mut MaybeUninit<T>>,
    make: impl FnOnce() -> Result<T>,
) -> BrownianStatus {
    guard(|| {
        let out = given(out, "out")?.write(T::default());
        *out = make()?;
        Ok(())
    })
}

pub fn free<T>(object: T) {
    guard(|| {
        drop(object);
        Ok(())
    });
}

pub fn unknown(what: &str, value: u32, prefix: &str) -> Error {
    Error::Invalid(format!("{value} is not a {what}; its constants start with {prefix}_"))
}

/// `text` is null, or a string that lasts for `'a`.
pub unsafe fn text<'a>(text: *const c_char, name: &str) -> Result<Option<&'a str>> {
    // SAFETY: the caller's promise.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str());
    text.transpose().map_err(|_| Error::Invalid(format!("`{name}` is not UTF-8")))
}

fn check_array<T>(start: *const T, len: usize, name: &str) -> Result<()> {
    given((!start.is_null()).then_some(()), name)?;
    let fault = match len.checked_mul(size_of::<T>()) {
        _ if !start.is_aligned() => format!("is not aligned to {} bytes", align_of::<T>()),
        Some(bytes) if bytes <= isize::MAX as usize => return Ok(()),
        _ => format!("cannot hold {len} values"),
    };
    Err(Error::Invalid(format!("`{name}` {fault}")))
}

/// `start` is null, or has `len` values that nobody writes during `'a`.
pub unsafe fn slice<'a, T>(start: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    if len == 0 {
        return Ok(&[]);
    }
    // SAFETY: the caller's promise, and the check.
    check_array(start, len, name).map(|()| unsafe { std::slice::from_raw_parts(start, len) })
}

/// The first `needed` of the `capacity` floats at `start`, which nobody else uses during `'a`.
pub unsafe fn output<'a>(start: *mut f32, capacity: usize, needed: usize) -> Result<&'a mut [f32]> {
    if capacity < needed {
        return Err(Error::Invalid(format!(
            "the result has {needed} floats, and `out` has room for {capacity}"
        )));
    }
    if needed == 0 {
        return Ok(&mut []);
    }
    check_array(start, needed, "out")?;
    // SAFETY: the caller's promise, and the checks. C may hand over floats that it never wrote, and
    // the library reads none before writing it. Clearing them first would slow every grid.
    Ok(unsafe { std::slice::from_raw_parts_mut(start, needed) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status() {
        assert_eq!(guard(|| panic!("lane {}", 3)), BrownianStatus::BrownianInternal);
        // SAFETY: the message lasts until the next failure.
        let message = unsafe { CStr::from_ptr(brownian_last_error()) };
        assert_eq!(message, c"a fault in Brownian: lane 3");
    }
}
