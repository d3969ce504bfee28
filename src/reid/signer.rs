//! Passes over crops that make their signatures.

use std::collections::HashMap;

use image::RgbImage;
use ndarray::{Array1, Array2, Axis};

use super::crop_hashes::{CropHash, hash_crop};
use super::signature::{self, BATCH};
use super::{Crops, Method};
use crate::crops::{Reader, as_picture, resized};
use crate::io::Contents;
use crate::{Engine, Error, Observer, Result, progress};

/// The most that the signatures kept between passes take.
const KEPT_BYTES: usize = 2 << 30;

/// What is made of a batch of signatures, row for row.
pub type Embed<'a> = &'a (dyn Fn(Array2<f32>) -> Array2<f32> + Sync);

pub struct Signer<'a> {
    pub engine: &'a Engine,
    pub method: Method,
    reader: Reader<'a>,
    /// By crop.
    kept: Option<HashMap<usize, Array1<f32>>>,
}

impl<'a> Signer<'a> {
    pub fn new(
        engine: &'a Engine,
        method: Method,
        crops: &'a Crops,
        observer: &'a mut dyn Observer,
    ) -> Self {
        Self { engine, method, reader: Reader::new(engine, crops, observer), kept: None }
    }

    /// Keeps signatures for later passes, if this many fit.
    pub fn keep(&mut self, count: usize) {
        let bytes = count.saturating_mul(signature::len(self.method) * size_of::<f32>());
        self.kept = (bytes <= KEPT_BYTES).then(HashMap::new);
    }

    pub fn observer(&mut self) -> &mut dyn Observer {
        self.reader.observer
    }

    pub fn report(&mut self, phase: &str, done: usize, total: usize) -> Result<()> {
        progress::report(self.observer(), phase, done, total)
    }

    /// Returns the index and the content hash of each of `crops` that can be read.
    pub fn hash_crops(&mut self, crops: &[usize]) -> Result<Vec<(usize, CropHash)>> {
        let mut hashes = Vec::with_capacity(crops.len());
        let prepare = |crop| Ok(hash_crop(&validate_crop(crop)?));
        let on_result = |index, hash| hashes.push((index, hash));
        self.reader.read("hashing crops", (crops, BATCH), prepare, Ok, on_result)?;
        Ok(hashes)
    }

    /// Hands `take` each group's place and the mean of its crops' embedded signatures, in order.
    /// No crop is in two groups. A group with none that can be read is left out.
    pub fn means<G: IntoIterator<Item = usize>>(
        &mut self,
        groups: impl IntoIterator<Item = G>,
        embed: Embed<'_>,
        mut take: impl FnMut(usize, &[f32]),
    ) -> Result<()> {
        let numbered =
            |(group, crops): (usize, G)| crops.into_iter().map(move |crop| (crop, group));
        let members = Vec::from_iter(groups.into_iter().enumerate().flat_map(numbered));
        let crops = Vec::from_iter(members.iter().map(|&(crop, _)| crop));
        let groups: HashMap<_, _> = members.into_iter().collect();

        let mut finish = |(group, sum, count): (usize, Array1<f32>, f32)| {
            take(group, (sum / count).as_slice().expect("the layout is standard"));
        };
        let mut open: Option<(usize, Array1<f32>, f32)> = None;
        self.each(&crops, embed, |crop, row| match &mut open {
            Some((group, sum, count)) if *group == groups[&crop] => {
                *sum += &row;
                *count += 1.0;
            }
            _ => open.replace((groups[&crop], row, 1.0)).into_iter().for_each(&mut finish),
        })?;
        open.into_iter().for_each(finish);
        Ok(())
    }

    fn each(
        &mut self,
        crops: &[usize],
        embed: Embed<'_>,
        mut take: impl FnMut(usize, Array1<f32>),
    ) -> Result<()> {
        let Some(mut kept) = self.kept.take() else { return self.read(crops, embed, take) };
        let missing = Vec::from_iter(crops.iter().copied().filter(|crop| !kept.contains_key(crop)));
        self.read(&missing, &|rows| rows, |crop, row| drop(kept.insert(crop, row)))?;

        let crops = Vec::from_iter(crops.iter().copied().filter(|crop| kept.contains_key(crop)));
        let work = |crops: &[usize]| {
            let rows = Vec::from_iter(crops.iter().map(|crop| kept[crop].view()));
            (crops.to_vec(), embed(ndarray::stack(Axis(0), &rows).expect("the lengths agree")))
        };
        self.engine.map_in_order(crops.chunks(BATCH), work, |(crops, rows)| {
            crops.into_iter().zip(rows.rows()).for_each(|(crop, row)| take(crop, row.to_owned()));
            Ok::<_, Error>(())
        })?;
        self.kept = Some(kept);
        Ok(())
    }

    fn read(
        &mut self,
        crops: &[usize],
        embed: Embed<'_>,
        take: impl FnMut(usize, Array1<f32>),
    ) -> Result<()> {
        let (engine, method) = (self.engine, self.method);
        let prepare = |crop| Ok(resized(validate_crop(crop)?, signature::size(method)));
        let sign = |pictures: Vec<_>| {
            let rows = embed(signature::of(engine, method, &pictures)?);
            Ok(rows.rows().into_iter().map(|row| row.to_owned()).collect())
        };
        self.reader.read("signatures", (crops, BATCH), prepare, sign, take)
    }
}

/// Returns `crop` as an RGB image, or an error if it is empty or not 8-bit.
fn validate_crop(crop: Contents) -> Result<RgbImage> {
    crop.inputs(None)?[0].check_shape()?;
    as_picture(crop)
}
