//! How a call goes into the library and comes back: without the GIL, and stopped by Ctrl-C.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::str::FromStr;

use brownian::ndarray::{Array, Dimension};
use brownian::{Error, Observer, Progress, Result};
use numpy::{Element, IntoPyArray};
use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::logging::flush_log;

pyo3::create_exception!(
    brownian,
    GpuError,
    PyRuntimeError,
    "There is no GPU to be had, or it failed."
);

pub type Object<'py> = PyResult<Bound<'py, PyAny>>;

pub fn raise(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Io { path, cause } => match cause.raw_os_error() {
            // Python picks the subclass by the number, which only on Unix is an `errno`.
            Some(number) if cfg!(unix) => {
                let text = cause.to_string().replace(&format!(" (os error {number})"), "");
                PyOSError::new_err((number, text, path.into_os_string()))
            }
            _ => std::io::Error::new(cause.kind(), message).into(),
        },
        Error::TooLarge { .. } | Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
        Error::NoAdapter(_) | Error::Gpu(_) => GpuError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

/// Runs `work` with the GIL released, and delivers its log messages. An exception from the handler of
/// a signal or a message ends it.
pub fn run<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let outcome = py.detach(|| {
        let raised = Rc::new(Cell::new(None));
        let keep = Rc::clone(&raised);
        let stop = move || match Python::try_attach(|py| {
            py.check_signals().and_then(|()| flush_log(py))
        }) {
            Some(Err(exception)) => keep.replace(Some(exception)).is_none(),
            _ => false,
        };
        brownian::interruptible(stop, work)
            .map_err(|error| raised.take().unwrap_or_else(|| raise(error)))
    });
    let delivery = flush_log(py);
    outcome.and_then(|value| delivery.map(|()| value))
}

/// The same for work that makes an array, which NumPy then owns.
pub fn array<'py, T: Element, D: Dimension>(
    py: Python<'py>,
    work: impl FnOnce() -> Result<Array<T, D>> + Send,
) -> Object<'py> {
    Ok(run(py, work)?.into_pyarray(py).into_any())
}

/// The same for a long job, which reports to a `_jobs.Watcher`. An exception from that ends it.
pub fn watched<T: Send>(
    watcher: Bound<'_, PyAny>,
    work: impl FnOnce(&mut dyn Observer) -> Result<T> + Send,
) -> PyResult<T> {
    let (py, mut watcher) = (watcher.py(), Watcher { object: watcher.unbind(), raised: None });
    let outcome = run(py, || work(&mut watcher));
    watcher.raised.map_or(outcome, Err)
}

struct Watcher {
    object: Py<PyAny>,
    raised: Option<PyErr>,
}

impl Watcher {
    fn tell(&mut self, call: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<()>) {
        if self.raised.is_none() {
            self.raised = Python::try_attach(|py| call(self.object.bind(py)).err()).flatten();
        }
    }

    /// Passes `error` to the watcher's `method`. A lack of memory is no fault of the input, and is raised.
    fn report(&mut self, method: &str, error: &Error) {
        self.tell(|watcher| match error {
            Error::OutOfMemory { .. } => Err(PyMemoryError::new_err(error.to_string())),
            _ => watcher.call_method1(method, (error.to_string(),)).map(drop),
        });
    }
}

impl Observer for Watcher {
    fn progress(&mut self, Progress { phase, done, total, .. }: Progress<'_>) -> ControlFlow<()> {
        self.tell(|watcher| watcher.call_method1("step", (phase, done, total)).map(drop));
        if self.raised.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn warning(&mut self, why: &Error) {
        self.report("warning", why);
    }

    fn failure(&mut self, why: &Error) {
        self.report("failure", why);
    }
}

/// One of the library's choices, from its name.
#[derive(Clone, Copy)]
pub struct Named<T>(pub T);

impl<T: FromStr<Err = Error>> FromPyObject<'_, '_> for Named<T> {
    type Error = PyErr;

    fn extract(name: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        name.extract::<&str>()?.parse().map(Self).map_err(raise)
    }
}

/// A struct from a dictionary. A derived conversion would turn each field's error into a `TypeError`.
macro_rules! settings {
    (struct $name:ident { $($field:ident: $type:ty,)+ }) => {
        struct $name { $($field: $type,)+ }

        impl FromPyObject<'_, '_> for $name {
            type Error = PyErr;

            fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
                Ok(Self { $($field: given.get_item(stringify!($field))?.extract()?,)+ })
            }
        }
    };
}
pub(crate) use settings;

pub fn chosen<T>(name: Option<Named<T>>) -> Option<T> {
    name.map(|Named(choice)| choice)
}

/// A report as dictionaries and lists.
pub fn plain<'py>(py: Python<'py>, report: &impl serde::Serialize) -> Object<'py> {
    let json = serde_json::to_string(report).expect("a report is plain data");
    py.import("json")?.call_method1("loads", (json,))
}
