//! Checks that an evaluation does not test on its training crops.

use super::crop_hashes::CropHashes;
use super::labelled::Role;
use super::signer::Signer;
use super::{Labelled, Model};
use crate::{Error, Result};

/// Returns an error if `model` was trained on a crop that an evaluation on `data` can test.
pub fn check_model(signer: &mut Signer<'_>, data: &Labelled, model: &Model) -> Result<()> {
    let advice = "evaluate the model on other people, or omit the model to train on half of these \
                  people and test the other half";
    // Without a given split, a random trial can test a crop of any role.
    let roles: &[Role] = match data.has_split() {
        true => &[Role::Query, Role::Gallery],
        false => &[Role::Any, Role::Training, Role::Query, Role::Gallery],
    };
    let overlap = Overlap { description: format!("{model} was trained on"), advice };
    overlap.check(signer, data, roles, &model.training_crops)
}

/// Returns an error if the training split of `data` has a copy of a query or of a gallery crop.
pub fn check_splits(signer: &mut Signer<'_>, data: &Labelled) -> Result<()> {
    let advice = "remove the copies, or pass `--layout market-shared` to exclude the tested people \
                  from training";
    let hashes = signer.hash_crops(&list_crops(data, &[Role::Training]))?;
    let training_crops = hashes.into_iter().map(|(_, hash)| hash).collect();
    let overlap = Overlap { description: "the training split contains".to_owned(), advice };
    overlap.check(signer, data, &[Role::Query, Role::Gallery], &training_crops)
}

/// The parts of the error message for test crops that are also training crops.
struct Overlap {
    /// It precedes "N of the M test crops".
    description: String,
    advice: &'static str,
}

impl Overlap {
    fn check(
        &self,
        signer: &mut Signer<'_>,
        data: &Labelled,
        tested_roles: &[Role],
        training_crops: &CropHashes,
    ) -> Result<()> {
        if training_crops.is_empty() {
            return Ok(());
        }
        let tested_crops = list_crops(data, tested_roles);
        let mut leaked_crops = signer.hash_crops(&tested_crops)?;
        leaked_crops.retain(|(_, hash)| training_crops.contains(hash));
        let Some(&(first_index, _)) = leaked_crops.first() else { return Ok(()) };
        Err(Error::Invalid(format!(
            "{} {} of the {} test crops, such as {}, so the scores would be inflated; {}",
            self.description,
            leaked_crops.len(),
            tested_crops.len(),
            data.describe_crop(first_index),
            self.advice
        )))
    }
}

fn list_crops(data: &Labelled, roles: &[Role]) -> Vec<usize> {
    data.with_role(roles).iter().map(|shot| shot.crop).collect()
}
