//! The processor's limits: how fast its threads copy, and how fast they compute.

use std::hint::black_box;
use std::time::Instant;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Threads;

const TURNS: usize = 1 << 20;
/// Enough additions under way to fill every port, in registers.
const CHAINS: usize = 12;

/// Bytes copied in a second.
pub fn copy_rate(threads: &Threads, bytes: usize) -> f64 {
    let (from, mut to) = (vec![1u8; bytes], vec![2u8; bytes]);
    let share = bytes.div_ceil(threads.count());
    let shares = from.chunks(share).zip(to.chunks_mut(share)).collect();
    let start = Instant::now();
    threads.for_each(shares, |(from, to)| black_box(to).copy_from_slice(from));
    bytes as f64 / start.elapsed().as_secs_f64()
}

/// Additions of bytes in a second.
pub fn operation_rate<S: Simd>(simd: S, threads: &Threads) -> f64 {
    let start = Instant::now();
    threads.for_each(vec![(); threads.count()], |()| add(simd));
    (threads.count() * TURNS * CHAINS * S::u8s::LEN) as f64 / start.elapsed().as_secs_f64()
}

#[simd]
fn add<S: Simd>(simd: S) {
    let mut values = black_box([S::u8s::splat(simd, 1); CHAINS]);
    for _ in 0..TURNS {
        for chain in 0..CHAINS {
            values[chain] += values[(chain + 1) % CHAINS];
        }
    }
    black_box(values);
}
