//! Jobs as data: levels, cuts and tiles, worked out on the host by code that knows no backend.

mod cascade;
mod cuts;
mod factors;
mod features;
mod level;
mod pieces;
mod scan;
mod source;

pub(crate) use cascade::{Cascade, DEPTH, Gate, LEAVES, MAP_PITCH, NODES, Tree};
pub(crate) use cuts::{Axis, Cuts};
pub(crate) use factors::Factors;
pub(crate) use features::{
    CELL, FEATURE_TOTAL, FeatureMap, Features, Finish, Place, mean_bits, share,
};
pub(crate) use level::{Level, Tap};
pub(crate) use pieces::{LONGEST_PIECE, Piece, Pieces};
pub(crate) use scan::{Hit, ScanPlan, Scorer, Tile, Weights};
pub(crate) use source::{Source, size_of_array};
