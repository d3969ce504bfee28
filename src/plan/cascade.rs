//! Boosted trees over planes of bytes, in a soft cascade.

use bytemuck::{Pod, Zeroable};

use super::Place;
use crate::Result;
use crate::error::require;

pub(crate) const DEPTH: usize = 4;
pub(crate) const LEAVES: usize = 1 << DEPTH;
pub(crate) const NODES: usize = LEAVES - 1;

/// A [`Tree`] addresses its window as if each line of the map were this long.
pub(crate) const MAP_PITCH: usize = 320;

/// These keep a shader's loops short, and a box's corrections within 16 bits.
const MOST_TREES: usize = 8192;
const MOST_STAGES: usize = 64;
const MOST_BOX_TREES: usize = 1024;

/// Nodes are in breadth-first order. A window goes right where one byte exceeds another by more than the threshold.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Tree {
    pub addresses: [[u32; 2]; NODES],
    /// The last is spare.
    pub thresholds: [u8; LEAVES],
    pub leaves: [i8; LEAVES],
}

/// Windows whose sum is under the floor after the first `end` trees are dropped.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Gate {
    pub end: usize,
    pub floor: i32,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cascade {
    /// Those after the last gate correct the box: they add to each of a hit's four offsets in turn.
    pub trees: Vec<Tree>,
    pub gates: Vec<Gate>,
}

impl Cascade {
    pub fn check(&self) -> Result<()> {
        let ends = self.gates.iter().map(|gate| gate.end);
        require!(
            (1..=MOST_STAGES).contains(&ends.len())
                && std::iter::once(0).chain(ends).is_sorted_by(|a, b| a < b)
                && self.scoring_trees() <= self.trees.len().min(MOST_TREES)
                && self.box_trees().len() <= MOST_BOX_TREES,
            "the cascade's gates do not suit its {} trees",
            self.trees.len()
        );
        Ok(())
    }

    pub fn scoring_trees(&self) -> usize {
        self.gates.last().map_or(0, |gate| gate.end)
    }

    pub fn box_trees(&self) -> &[Tree] {
        &self.trees[self.scoring_trees()..]
    }

    /// The trees before gate `index`, and its floor.
    #[inline(always)]
    pub fn stage(&self, index: usize) -> (&[Tree], i32) {
        let start = index.checked_sub(1).map_or(0, |before| self.gates[before].end);
        (&self.trees[start..self.gates[index].end], self.gates[index].floor)
    }
}

impl Tree {
    /// The child that a window goes to, whose bytes `read` finds by their addresses.
    #[inline(always)]
    pub fn child(&self, node: usize, read: impl Fn(u32) -> u8) -> usize {
        let [plus, minus] = self.addresses[node];
        let excess = i32::from(read(plus)) - i32::from(read(minus));
        2 * node + 1 + usize::from(excess > self.thresholds[node].into())
    }

    #[inline(always)]
    pub fn leaf(&self, read: impl Fn(u32) -> u8) -> i32 {
        self.leaves[(0..DEPTH).fold(0, |node, _| self.child(node, &read)) - NODES].into()
    }
}

impl Place {
    pub fn address(self, planes: usize) -> u32 {
        ((self.row * planes + self.plane) * MAP_PITCH + self.column) as u32
    }

    pub fn at(address: u32, planes: usize) -> Self {
        let (line, column) = (address as usize / MAP_PITCH, address as usize % MAP_PITCH);
        Self { row: line / planes, plane: line % planes, column }
    }
}
