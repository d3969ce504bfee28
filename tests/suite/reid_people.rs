//! Drawn people, as several cameras show them.

use std::ops::Range;
use std::path::Path;

use brownian::image::{Rgb, RgbImage};
use brownian::io;
use brownian::reid::{Label, Labelled, Sightings};

/// Each camera has its own light, background and size, and each shot its own place and noise.
pub fn crop(person: u64, camera: usize, shot: u64) -> RgbImage {
    let mut own = fastrand::Rng::with_seed(person);
    let [shirt, stripe, trousers] = [(); 3].map(|()| [(); 3].map(|()| 30.0 + 170.0 * own.f32()));
    let (waist, period) = (0.45 + 0.15 * own.f32(), 0.05 + 0.3 * own.f32());

    let mut random = fastrand::Rng::with_seed(1000 * person + 100 * camera as u64 + shot + 1);
    let (middle, light) = (0.42 + 0.16 * random.f32(), 0.9 + 0.2 * random.f32());
    let cast = [[1.0, 1.0, 1.0], [1.15, 0.85, 0.6], [0.6, 0.8, 1.1]][camera - 1];
    let background = [(); 3].map(|()| 30.0 * camera as f32 + 40.0 + 30.0 * random.f32());
    let (width, height) = [(48, 128), (30, 70), (64, 150)][camera - 1];
    RgbImage::from_fn(width, height, |x, y| {
        let (across, down) = ((x as f32 / width as f32 - middle).abs(), y as f32 / height as f32);
        let colour = match down {
            ..0.15 if across < 0.12 => [200.0, 160.0, 130.0],
            0.15.. if down < waist && across < 0.3 => {
                [shirt, stripe][usize::from((down / period).fract() < 0.3)]
            }
            _ if down >= waist && (0.03..0.24).contains(&across) => trousers,
            _ => background,
        };
        Rgb([0, 1, 2]
            .map(|channel| (colour[channel] * cast[channel] * light + 12.0 * random.f32()) as u8))
    })
}

pub fn sightings(people: Range<u64>, camera: usize) -> Sightings {
    Vec::from_iter(people.map(|person| crop(person, camera, 0))).into()
}

/// One shot of each person in each of the first cameras.
pub fn labelled(people: Range<u64>, cameras: usize) -> Labelled {
    let shots = people.flat_map(|person| (1..=cameras).map(move |camera| (person, camera)));
    let (crops, labels): (Vec<_>, Vec<_>) =
        shots.map(|(person, camera)| (crop(person, camera, 0), Label::new(person, camera))).unzip();
    Labelled::new(crops, labels).unwrap()
}

/// Saves a crop in the format of its name, and makes its folder.
pub fn save(folder: &Path, name: &str, crop: &RgbImage) {
    let path = folder.join(name);
    io::create_folder(path.parent().unwrap()).unwrap();
    crop.save(path).unwrap();
}

/// Saves a shot of each person in two cameras, under the names that `name` gives them.
pub fn save_pairs(folder: &Path, people: Range<u64>, name: impl Fn(u64, usize) -> String) {
    for (person, camera) in people.flat_map(|person| [(person, 1), (person, 2)]) {
        save(folder, &name(person, camera), &crop(person, camera, 0));
    }
}
