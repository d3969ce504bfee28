//! Learning a model from labelled crops.

use std::ops::Range;

use ndarray::{Array2, ArrayView1, Axis};

use super::fusion::Fusion;
use super::labelled::{People, Role, Shot, by_person};
use super::metric::Metric;
use super::model::Learnt;
use super::signer::Signer;
use super::{Labelled, Method, Model, signature};
use crate::error::require;
use crate::{Engine, Error, Observer, Result, limits};

/// Time grows with the cube of the samples, so past this many, shots of one person in one camera are averaged.
const MOST_SAMPLES: usize = 8192;
/// The same for one person, whose pairs grow with the square.
const MOST_EACH: usize = 128;

/// Learns which differences between signatures tell people apart, and which only tell cameras apart.
#[derive(Clone, Debug)]
pub struct Trainer {
    engine: Engine,
    method: Method,
    seed: u64,
}

/// Signatures, with each person's side by side.
pub(super) struct Samples {
    pub rows: Array2<f32>,
    pub people: Vec<Range<usize>>,
    pub cameras: Vec<Option<usize>>,
}

impl Trainer {
    /// A trainer of the default method.
    pub fn new(engine: &Engine) -> Self {
        Self { engine: engine.clone(), method: Method::default(), seed: 0 }
    }

    /// Another method. The fusion methods learn LFDA, and all others XQDA.
    #[must_use]
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// The same crops and seed give the same model on one machine.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Trains on the people who have at least two crops, and warns of the others. Of data with
    /// splits, it takes only the training split. A crop that cannot be read goes to the observer, and
    /// is skipped. The model records a hash of each training crop, so that no evaluation tests on it.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Invalid`] if fewer than two people have two readable crops, or if the crops
    /// are too similar to learn from.
    pub fn train(&self, data: &Labelled, observer: &mut dyn Observer) -> Result<Model> {
        let mut signer = Signer::new(&self.engine, self.method, &data.crops, observer);
        let shots = data.with_role(&[Role::Any, Role::Training]);
        warn_of_unpaired_people(data, &shots, signer.observer());
        let (learnt, crops) = train(&mut signer, &shots, self.seed)?;
        let hashes = signer.hash_crops(&crops)?.into_iter().map(|(_, hash)| hash);
        Ok(Model::trained(self.method, learnt, hashes.collect()))
    }
}

/// Warns of the people who have only one of `shots`, as training cannot use them, and returns their number.
pub(super) fn warn_of_unpaired_people(
    data: &Labelled,
    shots: &[Shot],
    observer: &mut dyn Observer,
) -> usize {
    let mut single_crops = Vec::new();
    for cameras in by_person(shots).values() {
        if let [&crop] = Vec::from_iter(cameras.values().flatten())[..] {
            single_crops.push(crop);
        }
    }
    if let Some(&first_index) = single_crops.first() {
        observer.warning(&Error::Invalid(format!(
            "{} people have only one crop, such as {}, and are excluded from training",
            single_crops.len(),
            data.describe_crop(first_index)
        )));
    }
    single_crops.len()
}

/// Fits the method's parameters to `shots`. Returns them with the indices of the crops that were used.
pub(super) fn train(
    signer: &mut Signer<'_>,
    shots: &[Shot],
    seed: u64,
) -> Result<(Learnt, Vec<usize>)> {
    let (mut people, mut random) = (by_person(shots), fastrand::Rng::with_seed(seed));
    people.retain(|_, cameras| cameras.values().flatten().count() > 1);
    let (groups, left_out) = plan(&people, &mut random);
    if left_out > 0 {
        let why = format!(
            "training takes at most {MOST_SAMPLES} samples, so {left_out} of the people are left out"
        );
        signer.observer().warning(&Error::Invalid(why));
    }

    let mut rows = limits::table(groups.len(), signature::len(signer.method))?;
    let mut read = Vec::new();
    signer.means(groups.iter().map(|group| group.crops.clone()), &|rows| rows, |place, row| {
        rows.row_mut(read.len()).assign(&ArrayView1::from(row));
        read.push(&groups[place]);
    })?;
    rows.slice_axis_inplace(Axis(0), (..read.len()).into());
    let ranges = read
        .chunk_by(|a, b| a.person == b.person)
        .scan(0, |first, own| Some(std::mem::replace(first, *first + own.len())..*first));
    let samples = Samples {
        people: ranges.collect(),
        cameras: read.iter().map(|group| group.camera).collect(),
        rows,
    };
    let paired = samples.people.iter().filter(|own| own.len() > 1).count();
    require!(
        paired >= 2,
        "training needs at least two people with two crops each, and there are {paired}"
    );

    let learnt = if signer.method.needs_training() {
        Learnt::Fusion(Fusion::fit(signer, samples, &mut random)?)
    } else {
        Learnt::Metric(Metric::fit(signer, samples)?)
    };
    Ok((learnt, read.iter().flat_map(|group| &group.crops).copied().collect()))
}

/// The crops that make one sample.
struct Group {
    person: usize,
    camera: Option<usize>,
    crops: Vec<usize>,
}

/// The samples to make, and how many people had no room.
fn plan(people: &People, random: &mut fastrand::Rng) -> (Vec<Group>, usize) {
    // A person keeps two samples, even if they are from one camera.
    let pieces = |shots: usize, cameras: usize, most: usize| {
        shots.min(most.min(MOST_EACH / cameras).max(if cameras == 1 { 2 } else { 1 }))
    };
    let count = |person: &usize, most| -> usize {
        people[person].values().map(|crops| pieces(crops.len(), people[person].len(), most)).sum()
    };
    let fits = |most: &usize| {
        people.keys().map(|person| count(person, *most)).sum::<usize>() <= MOST_SAMPLES
    };
    let most = (1..=MOST_EACH).rev().find(fits).unwrap_or(1);

    let (mut kept, mut total) = (Vec::from_iter(people.keys().copied()), 0);
    random.shuffle(&mut kept);
    kept.retain(|person| {
        total += count(person, most);
        total <= MOST_SAMPLES
    });
    kept.sort_unstable();
    let mut groups = Vec::new();
    for &person in &kept {
        for (&camera, crops) in &people[&person] {
            let pieces = pieces(crops.len(), people[&person].len(), most);
            let bound = |piece: usize| piece * crops.len() / pieces;
            groups.extend((0..pieces).map(|piece| Group {
                person,
                camera,
                crops: crops[bound(piece)..bound(piece + 1)].to_vec(),
            }));
        }
    }
    (groups, people.len() - kept.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn people(count: usize, cameras: usize, shots: usize) -> People {
        let shot = |crop| Shot {
            crop,
            person: crop % count,
            camera: Some(crop / count % cameras),
            role: Role::Any,
        };
        by_person(&Vec::from_iter((0..count * cameras * shots).map(shot)))
    }

    #[test]
    fn a_large_set_is_averaged_before_anyone_is_left_out() {
        let sizes = |people: People| {
            let (groups, left_out) = plan(&people, &mut fastrand::Rng::with_seed(0));
            (groups.len(), groups.iter().map(|group| group.crops.len()).sum::<usize>(), left_out)
        };
        assert_eq!(sizes(people(300, 2, 3)), (1800, 1800, 0));
        assert_eq!(sizes(people(750, 4, 5)), (6000, 15_000, 0));
        assert_eq!(sizes(people(3, 1, 1000)), (3 * MOST_EACH, 3000, 0));
        assert_eq!(sizes(people(5000, 2, 1)), (MOST_SAMPLES, MOST_SAMPLES, 904));
    }
}
