//! Each window's features times the weights.

use crate::plan::{CELL, FeatureMap, Features, Hit, Tile, Weights, share};

pub fn scores(
    tile: &Tile,
    map: FeatureMap<'_>,
    features: &Features,
    weights: &Weights,
) -> Vec<Hit> {
    let (step, by_patch) = (features.stride / CELL, weights.by_patch(features.entries()));
    let score = |x: usize, y: usize| {
        by_patch.indexed_iter().fold(0, |score, ((row, column, entry), &weight)| {
            score
                + i32::from(weight)
                    * i32::from(share(&map, y + row * step, entry, x + column * step))
        })
    };
    ndarray::indices((tile.windows.size.height, tile.windows.size.width))
        .into_iter()
        .map(|(y, x)| tile.hit(x, y, score(x, y)))
        .filter(|hit| hit.score >= weights.floor)
        .collect()
}
