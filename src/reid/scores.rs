//! Cumulative match curves and mean average precision.

use serde::Serialize;

/// A curve has at least this many ranks, however small the gallery.
const FEWEST_RANKS: usize = 50;

/// How well queries found their people. Rates are fractions.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// The queries that were scored, over all the trials.
    pub queries: usize,
    /// Those that were left out, as their person was not in the gallery.
    pub unmatched_queries: usize,
    /// The most entries that a query was ranked against.
    pub gallery: usize,
    /// The first value of the curve.
    pub rank_1: f64,
    /// The area under the curve, over the size of the gallery.
    pub nauc: f64,
    /// Mean average precision.
    pub map: f64,
    /// The share of queries whose person is within the first 1, 2, 3… matches.
    pub cmc: Vec<f64>,
}

/// The scores of one camera's queries against another's gallery.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CameraPair {
    /// The camera of the queries.
    pub query_camera: String,
    /// The camera of the gallery.
    pub gallery_camera: String,
    /// How well they did.
    #[serde(flatten)]
    pub scores: Scores,
}

impl Scores {
    /// The share of queries whose person is within the first `rank` matches.
    pub fn at_rank(&self, rank: usize) -> f64 {
        rank.min(self.cmc.len()).checked_sub(1).map_or(0.0, |place| self.cmc[place])
    }
}

/// How one query fared.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Outcome {
    /// The entries that it was ranked against, so far.
    entries: usize,
    /// The rank of the first right one, from 1.
    first: usize,
    right: usize,
    precisions: f64,
}

impl Outcome {
    /// Takes the next match.
    pub fn push(&mut self, is_right: bool) {
        self.entries += 1;
        if is_right {
            self.right += 1;
            self.first = if self.right == 1 { self.entries } else { self.first };
            self.precisions += self.right as f64 / self.entries as f64;
        }
    }
}

/// `None` if no query's person was in the gallery.
pub(super) fn scores(outcomes: &[Outcome]) -> Option<Scores> {
    let matched = Vec::from_iter(outcomes.iter().filter(|outcome| outcome.right > 0));
    let (gallery, count) =
        (matched.iter().map(|outcome| outcome.entries).max()?, matched.len() as f64);
    let mut firsts = vec![0; gallery.max(FEWEST_RANKS)];
    matched.iter().for_each(|outcome| firsts[outcome.first - 1] += 1);
    let cmc = Vec::from_iter(firsts.iter().scan(0, |found, more| {
        *found += more;
        Some(f64::from(*found) / count)
    }));
    let mean =
        |of: fn(&Outcome) -> f64| matched.iter().map(|outcome| of(outcome)).sum::<f64>() / count;
    Some(Scores {
        queries: matched.len(),
        unmatched_queries: outcomes.len() - matched.len(),
        gallery,
        rank_1: cmc[0],
        nauc: mean(|outcome| (outcome.entries + 1 - outcome.first) as f64 / outcome.entries as f64),
        map: mean(|outcome| outcome.precisions / outcome.right as f64),
        cmc,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_queries_score_as_worked_by_hand() {
        let outcomes = ["+--+", "--+-", "----"].map(|matches| {
            let mut outcome = Outcome::default();
            matches.chars().for_each(|mark| outcome.push(mark == '+'));
            outcome
        });
        let found = scores(&outcomes).unwrap();
        assert_eq!((found.queries, found.unmatched_queries, found.gallery), (2, 1, 4));
        assert_eq!([1, 2, 3, 50, 999].map(|rank| found.at_rank(rank)), [0.5, 0.5, 1.0, 1.0, 1.0]);
        assert_eq!((found.nauc, found.map), (0.75, (0.75 + 1.0 / 3.0) / 2.0));
        assert_eq!(scores(&outcomes[2..]), None);
    }
}
