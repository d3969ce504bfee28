//! Who is trained on, asked for and searched through in one trial.

use std::collections::BTreeSet;

use super::Labelled;
use super::labelled::{People, Role, Shot, by_person};

/// The crops that make one signature.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub person: usize,
    pub camera: Option<usize>,
    pub crops: Vec<usize>,
    pub is_query: bool,
    pub in_gallery: bool,
}

pub struct Trial {
    pub training: Vec<Shot>,
    pub entries: Vec<Entry>,
    /// Whether a gallery also holds other people from the query's own camera.
    pub own_camera: bool,
    /// Whether the cameras are the data's, and not two made up from each person's shots.
    pub real_cameras: bool,
}

/// How the crops of one person in one camera become signatures.
#[derive(Clone, Copy)]
pub enum Shots {
    Each,
    MeanOf(usize),
}

impl Shots {
    /// Shots that are averaged follow each other, from a random start.
    fn groups(self, crops: &[usize], random: &mut fastrand::Rng) -> Vec<Vec<usize>> {
        let Self::MeanOf(count) = self else {
            return crops.iter().map(|&crop| vec![crop]).collect();
        };
        let count = count.min(crops.len());
        vec![crops[random.usize(..=crops.len() - count)..][..count].to_vec()]
    }

    fn entries(
        self,
        people: &People,
        roles: impl Fn(usize) -> [bool; 2],
        random: &mut fastrand::Rng,
    ) -> Vec<Entry> {
        let mut entries = Vec::new();
        for (&person, cameras) in people {
            let [is_query, in_gallery] = roles(person);
            for (&camera, crops) in cameras {
                let entry = |crops| Entry { person, camera, crops, is_query, in_gallery };
                entries.extend(self.groups(crops, random).into_iter().map(entry));
            }
        }
        entries
    }
}

impl Trial {
    /// The data's own split, as Market-1501 has.
    pub fn given(data: &Labelled, shots: Shots, random: &mut fastrand::Rng) -> Self {
        let mut part = |role| {
            shots.entries(
                &by_person(&data.with_role(&[role])),
                |_| [role == Role::Query, role == Role::Gallery],
                random,
            )
        };
        Self {
            training: data.with_role(&[Role::Training]),
            entries: [part(Role::Query), part(Role::Gallery)].concat(),
            own_camera: true,
            real_cameras: true,
        }
    }

    /// With `halves`, half the people that two cameras saw are for training, and those that only one
    /// saw swell the gallery. Without, the gallery has the former and nobody else.
    pub fn random(data: &Labelled, shots: Shots, halves: bool, random: &mut fastrand::Rng) -> Self {
        let mut people = by_person(&data.shots);
        let real_cameras = data.shots.iter().any(|shot| shot.camera.is_some());
        let is_paired = |person: &usize| match real_cameras {
            true => people[person].len() > 1,
            false => people[person].values().flatten().count() > 1,
        };
        let mut paired = Vec::from_iter(people.keys().copied().filter(is_paired));
        random.shuffle(&mut paired);
        let tested =
            BTreeSet::from_iter(paired.split_off(if halves { paired.len() / 2 } else { 0 }));
        let trained = BTreeSet::from_iter(paired);
        people.retain(|person, _| !trained.contains(person));

        for cameras in people.values_mut().filter(|_| !real_cameras) {
            let mut crops = Vec::from_iter(std::mem::take(cameras).into_values().flatten());
            random.shuffle(&mut crops);
            let sides = crops.chunks(crops.len().div_ceil(2)).map(<[usize]>::to_vec);
            cameras.extend([Some(0), Some(1)].into_iter().zip(sides));
        }
        Self {
            training: data
                .shots
                .iter()
                .filter(|shot| trained.contains(&shot.person))
                .copied()
                .collect(),
            entries: shots.entries(
                &people,
                |person| [true, halves || tested.contains(&person)],
                random,
            ),
            own_camera: false,
            real_cameras,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_person_is_in_both_halves_and_no_crop_in_two_signatures() {
        for (seed, cameras) in (0..20).zip([1, 2, 3].into_iter().cycle()) {
            let mut random = fastrand::Rng::with_seed(seed);
            let shot = |crop| Shot {
                crop,
                person: random.usize(..30),
                camera: (cameras > 1).then(|| random.usize(..cameras)),
                role: Role::Any,
            };
            let data = Labelled { shots: (0..120).map(shot).collect(), ..Labelled::default() };
            let trial = Trial::random(&data, Shots::MeanOf(2), true, &mut random);
            let trained: HashSet<_> = trial.training.iter().map(|shot| shot.person).collect();
            assert!(trained.len() >= 8 && trial.entries.len() >= 16);
            let mut used = HashSet::new();
            for entry in &trial.entries {
                assert!(!trained.contains(&entry.person));
                assert!(
                    entry
                        .crops
                        .iter()
                        .all(|&crop| used.insert(crop) && data.shots[crop].person == entry.person)
                );
            }
        }
    }
}
