//! Each window through the trees, until a gate stops it.

use crate::plan::{Cascade, FeatureMap, Hit, Place, Tile};

pub fn cascade(tile: &Tile, map: FeatureMap<'_>, cascade: &Cascade) -> Vec<Hit> {
    let hit = |(y, x): (usize, usize)| {
        let read = |address| {
            let Place { row, plane, column } = Place::at(address, map.dim().1);
            map[[y + row, plane, x + column]]
        };
        let mut score = 0;
        for (trees, floor) in (0..cascade.gates.len()).map(|index| cascade.stage(index)) {
            score += trees.iter().map(|tree| tree.leaf(read)).sum::<i32>();
            if score < floor {
                return None;
            }
        }
        let offsets = [0, 1, 2, 3].map(|axis| {
            let trees = cascade.box_trees().iter().skip(axis).step_by(4);
            trees.map(|tree| tree.leaf(read)).sum::<i32>() as i16
        });
        Some(Hit { offsets, ..tile.hit(x, y, score) })
    };
    ndarray::indices((tile.windows.size.height, tile.windows.size.width))
        .into_iter()
        .filter_map(hit)
        .collect()
}
