//! Runs the table of cases on every backend, and compares each result with the reference's.

use ndarray::{Array3, ArrayD, Axis, Dimension};
use serde::Serialize;

use super::Stage;
use super::cases::cases;
use crate::backend::reference::Reference;
use crate::{Engine, Observer, Result, progress};

/// How far a float may be from the reference, as a share of its matrix's largest entry.
const TOLERANCE: f64 = 1e-5;

/// How one stage of one backend compares with the reference.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Checked {
    /// The stage whose output was compared.
    pub stage: Stage,
    /// The inputs that it was given.
    pub cases: usize,
    /// The largest error, as a share of the largest value beside it. Only floats may have any.
    pub largest_error: f64,
    /// The first case that failed, and how.
    pub failure: Option<String>,
}

/// Runs every stage of each engine on random and extreme inputs. Returns a list of stages for each engine.
pub fn check(engines: &[Engine], observer: &mut dyn Observer) -> Result<Vec<Vec<Checked>>> {
    let cases = cases();
    let mut reports = vec![Vec::<Checked>::new(); engines.len()];
    for (done, case) in cases.iter().enumerate() {
        let expected = (case.run)(&Reference::default())?;
        for (executor, report) in engines.iter().map(Engine::executor).zip(&mut reports) {
            if report.last().is_none_or(|last| last.stage != case.stage) {
                report.push(Checked {
                    stage: case.stage,
                    cases: 0,
                    largest_error: 0.0,
                    failure: None,
                });
            }
            let checked = report.last_mut().expect("the stage has a row");
            checked.cases += 1;
            match (case.run)(executor)
                .map_err(|error| error.to_string())
                .and_then(|found| found.compare(&expected))
            {
                Ok(error) => checked.largest_error = checked.largest_error.max(error),
                Err(how) => drop(checked.failure.get_or_insert(format!("{}: {how}", case.name))),
            }
        }
        progress::report(observer, "checking", done + 1, cases.len())?;
    }
    Ok(reports)
}

pub(super) enum Outcome {
    Exact(ArrayD<i64>),
    Matrices(Array3<f32>),
}

impl Outcome {
    pub fn exact<T: Copy + Into<i64>>(values: Array3<T>) -> Self {
        Self::Exact(values.mapv(Into::into).into_dyn())
    }

    pub fn list(values: impl IntoIterator<Item = i64>) -> Self {
        Self::Exact(ndarray::Array1::from_iter(values).into_dyn())
    }

    /// The largest error, if it is allowed.
    fn compare(&self, expected: &Self) -> Result<f64, String> {
        match (self, expected) {
            (Self::Exact(found), Self::Exact(expected)) if found == expected => Ok(0.0),
            (Self::Exact(found), Self::Exact(expected)) if found.shape() == expected.shape() => {
                let ((at, found), expected) = found
                    .indexed_iter()
                    .zip(expected)
                    .find(|((_, a), b)| a != b)
                    .expect("they differ");
                Err(format!("{found} at {:?} should be {expected}", at.slice()))
            }
            (Self::Matrices(found), Self::Matrices(expected)) => {
                let mut largest = 0.0;
                for (patch, (found, expected)) in
                    found.lanes(Axis(2)).into_iter().zip(expected.lanes(Axis(2))).enumerate()
                {
                    let scale =
                        expected.fold(f32::MIN_POSITIVE, |scale, entry| entry.abs().max(scale));
                    for (found, expected) in found.iter().zip(expected) {
                        let error = f64::from((found - expected).abs()) / f64::from(scale);
                        if error > TOLERANCE || error.is_nan() {
                            return Err(format!("{found} in patch {patch} should be {expected}"));
                        }
                        largest = error.max(largest);
                    }
                }
                Ok(largest)
            }
            _ => Err("the number of results differs".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::arr3;

    use super::*;

    #[test]
    fn a_comparison_fails_on_one_wrong_bit_a_missing_value_or_a_nan() {
        let exact = Outcome::list([1, 2, 3]);
        assert_eq!(exact.compare(&Outcome::list([1, 2, 3])), Ok(0.0));
        assert!(exact.compare(&Outcome::list([1, 2, 2])).unwrap_err().starts_with("3 at"));
        assert!(exact.compare(&Outcome::list([1, 2])).is_err());

        let matrix = |small: f32| Outcome::Matrices(arr3(&[[[100.0, small]]]));
        assert!(matrix(1.0005).compare(&matrix(1.0)).is_ok());
        assert!(matrix(1.002).compare(&matrix(1.0)).is_err());
        assert!(matrix(f32::NAN).compare(&matrix(1.0)).is_err());
    }
}
