//! How well a classifier does.

use serde::Serialize;

use super::{Labelled, Model};
use crate::error::require;
use crate::{Engine, Error, Observer, Result};

/// A model's scores on labelled crops.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The crops that could be read.
    pub crops: usize,
    /// The share of them that got their own class.
    pub accuracy: f64,
    /// In the order of the model's classes.
    pub classes: Vec<ClassScores>,
}

/// One class against all the others. A rate is `None` unless there are crops of both.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ClassScores {
    /// The class.
    pub name: String,
    /// Its row of the confusion matrix: how many of its crops got each class.
    pub predicted: Vec<usize>,
    /// The share of its crops that are missed at a threshold that accepts at most 1% of the others.
    pub miss_rate_at_1_percent: Option<f64>,
    /// The chance that one of its crops outscores one of the others. A tie counts half.
    pub area_under_roc: Option<f64>,
    /// The DET curve, as `[false positive rate, miss rate]` by falling threshold.
    pub curve: Vec<[f64; 2]>,
}

impl Model {
    /// Scores the model. A crop that cannot be read goes to the observer, and is left out.
    pub fn evaluate(
        &self,
        engine: &Engine,
        data: &Labelled,
        observer: &mut dyn Observer,
    ) -> Result<Evaluation> {
        let place = |name: &String| {
            let unknown = || {
                Error::Invalid(format!(
                    "the model has no class `{name}`; it has {}",
                    self.classes.join(", ")
                ))
            };
            self.classes.iter().position(|class| class == name).ok_or_else(unknown)
        };
        let places = data.classes.iter().map(place).collect::<Result<Vec<_>>>()?;
        let predictions = data.labels.iter().zip(self.predict(engine, &data.crops, observer)?);
        let outcomes =
            Vec::from_iter(predictions.filter_map(|(&label, found)| Some((places[label], found?))));
        require!(!outcomes.is_empty(), "no crop could be classified");

        let scores = |(class, name): (usize, &String)| {
            let mut predicted = vec![0; self.classes.len()];
            outcomes
                .iter()
                .filter(|(truth, _)| *truth == class)
                .for_each(|(_, found)| predicted[found.class] += 1);
            let curve = det_curve(
                outcomes
                    .iter()
                    .map(|(truth, found)| (found.scores[class], *truth == class))
                    .collect(),
            );
            let area = |step: &[[f64; 2]]| {
                (step[1][0] - step[0][0]) * (1.0 - (step[0][1] + step[1][1]) / 2.0)
            };
            ClassScores {
                name: name.clone(),
                predicted,
                miss_rate_at_1_percent: curve
                    .iter()
                    .rfind(|[rate, _]| *rate <= 0.01)
                    .map(|[_, missed]| *missed),
                area_under_roc: (!curve.is_empty()).then(|| curve.windows(2).map(area).sum()),
                curve,
            }
        };
        let right = outcomes.iter().filter(|(truth, found)| *truth == found.class).count();
        Ok(Evaluation {
            crops: outcomes.len(),
            accuracy: right as f64 / outcomes.len() as f64,
            classes: self.classes.iter().enumerate().map(scores).collect(),
        })
    }
}

/// From each crop's score and whether it is of the class. Equal scores pass a threshold together.
fn det_curve(mut crops: Vec<(f32, bool)>) -> Vec<[f64; 2]> {
    let own = crops.iter().filter(|(_, own)| *own).count();
    let (others, mut accepted, mut missed) = (crops.len() - own, 0, own);
    if own == 0 || others == 0 {
        return Vec::new();
    }
    crops.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let mut curve = vec![[0.0, 1.0]];
    for tied in crops.chunk_by(|a, b| a.0 == b.0) {
        let found = tied.iter().filter(|(_, own)| *own).count();
        (accepted, missed) = (accepted + tied.len() - found, missed - found);
        let point = [accepted as f64 / others as f64, missed as f64 / own as f64];
        // A straight stretch needs only its ends.
        if let [.., before, _] = curve[..]
            && (before[0] == point[0] || before[1] == point[1])
        {
            curve.pop();
        }
        curve.push(point);
    }
    curve
}

#[cfg(test)]
mod tests {
    use super::det_curve;

    #[test]
    fn a_curve_keeps_its_corners_and_takes_ties_together() {
        let own = [9.0, 8.0, 5.0, 3.0].map(|score| (score, true));
        let others = [7.0, 5.0, 2.0, 1.0].map(|score| (score, false));
        assert_eq!(
            det_curve([own, others].concat()),
            [[0.0, 1.0], [0.0, 0.5], [0.25, 0.5], [0.5, 0.25], [0.5, 0.0], [1.0, 0.0]]
        );
        assert!(det_curve(own.to_vec()).is_empty());
    }
}
