//! What the kernels need beyond `fearless_simd`'s own operations.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32};

/// The most 32-bit lanes that a vector has.
pub const MAX_LANES: usize = 16;

#[inline(always)]
pub fn load<S: Simd, V: SimdBase<S>>(simd: S, from: &[V::Element], at: usize) -> V {
    V::from_slice(simd, &from[at..at + V::LEN])
}

#[inline(always)]
pub fn store<S: Simd, V: SimdBase<S>>(vector: V, to: &mut [V::Element], at: usize) {
    vector.store_slice(&mut to[at..at + V::LEN]);
}

/// The first few vectors of some bytes.
#[inline(always)]
pub fn vectors<S: Simd, const DEPTH: usize>(simd: S, bytes: &[u8]) -> [S::u8s; DEPTH] {
    let bytes = &bytes[..DEPTH * S::u8s::LEN];
    let mut vectors = [S::u8s::splat(simd, 0); DEPTH];
    for (index, vector) in vectors.iter_mut().enumerate() {
        *vector = load(simd, bytes, index * S::u8s::LEN);
    }
    vectors
}

/// Loads each block of 16 bytes from a place of its own.
#[inline(always)]
pub fn load_blocks<'a, S: Simd>(simd: S, from: impl Fn(usize) -> &'a [u8]) -> S::u8s {
    #[inline(always)]
    fn two<S: Simd>(simd: S, low: &[u8], high: &[u8]) -> u8x32<S> {
        load::<S, u8x16<S>>(simd, low, 0).combine(load::<S, u8x16<S>>(simd, high, 0))
    }
    match S::u8s::LEN {
        16 => load(simd, from(0), 0),
        32 => S::u8s::from_slice(simd, two(simd, from(0), from(1)).as_slice()),
        _ => S::u8s::from_slice(
            simd,
            two(simd, from(0), from(1)).combine(two(simd, from(2), from(3))).as_slice(),
        ),
    }
}

/// Runs `body` for each of `0..count`. Where that is a small constant the loop is written out, and
/// so are then the loops within it that depend on it, such as the rows of a triangle.
#[inline(always)]
pub fn unrolled<const COUNT: usize>(count: usize, mut body: impl FnMut(usize)) {
    macro_rules! each {
        ($($index:literal)*) => { $(if $index < COUNT { body($index) })* };
    }
    match COUNT {
        ANY_COUNT => {
            for index in 0..count {
                body(index);
            }
        }
        _ => {
            each!(0 1 2 3 4 5 6 7 8 9 10 11);
        }
    }
}

/// The layers of the default set and of the built-in models' matrices, which kernels are specialised for.
pub const USUAL_COUNT: usize = 12;
/// The kernel for all the other counts.
pub const ANY_COUNT: usize = 0;

/// The count that a kernel is specialised for, or else the one that it was given.
#[inline(always)]
pub const fn known<const COUNT: usize>(count: usize) -> usize {
    if COUNT == ANY_COUNT { count } else { COUNT }
}

/// Stores as many lanes as the slice has room for.
#[inline(always)]
pub fn store_clipped<S: Simd, V: SimdBase<S>>(vector: V, to: &mut [V::Element], at: usize) {
    match to.get_mut(at..at + V::LEN) {
        Some(whole) => vector.store_slice(whole),
        None => {
            let rest = &mut to[at..];
            rest.copy_from_slice(&vector.as_slice()[..rest.len()]);
        }
    }
}

/// Stores the low byte of each lane.
#[inline(always)]
pub fn store_bytes<S: Simd>(vector: S::u16s, to: &mut [u8], at: usize) {
    let len = S::u16s::LEN;
    to[at..at + len].copy_from_slice(&vector.narrow(vector).as_slice()[..len]);
}

/// Transposes the square made of the first `V::LEN` vectors.
#[inline(always)]
pub fn transpose<S: Simd, V: SimdBase<S>>(mut square: [V; MAX_LANES]) -> [V; MAX_LANES] {
    #[inline(always)]
    fn shuffle<S: Simd, V: SimdBase<S>>(square: [V; MAX_LANES]) -> [V; MAX_LANES] {
        let mut next = square;
        for i in 0..V::LEN / 2 {
            (next[2 * i], next[2 * i + 1]) = square[i].interleave(square[i + V::LEN / 2]);
        }
        next
    }
    #[cfg(target_arch = "x86_64")]
    if let (fearless_simd::Level::Avx2(simd), 8, 4) =
        (square[0].token().level(), V::LEN, size_of::<V::Element>())
    {
        return avx2::transpose(simd, square);
    }
    // Written out, as a loop would keep the square in memory.
    square = shuffle(shuffle(square));
    if V::LEN >= 8 {
        square = shuffle(square);
    }
    if V::LEN >= 16 {
        square = shuffle(square);
    }
    square
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use core::arch::x86_64::*;

    use fearless_simd::prelude::*;
    use fearless_simd::{Avx2, kernel, u8x32};

    use super::MAX_LANES;

    /// Shuffles that cross the halves of a vector are slow here, so only the last round has them.
    #[inline(always)]
    pub fn transpose<S: Simd, V: SimdBase<S>>(
        simd: Avx2,
        mut square: [V; MAX_LANES],
    ) -> [V; MAX_LANES] {
        kernel!(
            #[inline(always)]
            fn shuffle(simd: Avx2, rows: [__m256i; 8]) -> [__m256i; 8] {
                let (mut pairs, mut quads, mut columns) = (rows, rows, rows);
                for i in [0, 2, 4, 6] {
                    pairs[i] = _mm256_unpacklo_epi32(rows[i], rows[i + 1]);
                    pairs[i + 1] = _mm256_unpackhi_epi32(rows[i], rows[i + 1]);
                }
                for (i, from) in [(0, 0), (2, 1), (4, 4), (6, 5)] {
                    quads[i] = _mm256_unpacklo_epi64(pairs[from], pairs[from + 2]);
                    quads[i + 1] = _mm256_unpackhi_epi64(pairs[from], pairs[from + 2]);
                }
                for i in 0..4 {
                    columns[i] = _mm256_permute2x128_si256::<0x20>(quads[i], quads[i + 4]);
                    columns[i + 4] = _mm256_permute2x128_si256::<0x31>(quads[i], quads[i + 4]);
                }
                columns
            }
        );
        let mut rows = [u8x32::splat(simd, 0).into(); 8];
        for (row, vector) in rows.iter_mut().zip(&square) {
            *row = u8x32::from_slice(simd, vector.to_bytes().as_slice()).into();
        }
        for (vector, column) in square.iter_mut().zip(shuffle(simd, rows)) {
            let bytes = u8x32::simd_from(simd, column);
            *vector = V::from_bytes(V::ByteVector::from_slice(vector.token(), bytes.as_slice()));
        }
        square
    }
}

/// Lanes as signed whole numbers, in floats.
#[inline(always)]
pub fn to_float<S: Simd>(vector: S::u32s) -> S::f32s {
    vector.bitcast::<S::i32s>().to_float()
}

/// The even and the odd 16-bit lanes, in floats.
#[inline(always)]
pub fn to_floats<S: Simd>(vector: S::u16s) -> [S::f32s; 2] {
    let pairs = vector.bitcast::<S::u32s>();
    [to_float::<S>(pairs & 0xffff), to_float::<S>(pairs >> 16)]
}

/// Whole quotients that fit 16 bits, of dividends laid out as by [`to_floats`].
/// A correctly rounded quotient of integers below 2²⁴ has the exact floor.
#[inline(always)]
pub fn quotients<S: Simd>(dividends: [S::f32s; 2], divisors: S::u16s) -> S::u16s {
    let divisors = to_floats::<S>(divisors);
    let even: S::i32s = (dividends[0] / divisors[0]).to_int();
    let odd: S::i32s = (dividends[1] / divisors[1]).to_int();
    (even | (odd << 16)).bitcast()
}

/// Returns the result of a two-operand instruction, on the x86 levels that have it.
macro_rules! return_x86 {
    ($simd:expr, $avx512:ident, $avx2:ident, $a:expr, $b:expr) => {
        #[cfg(target_arch = "x86_64")]
        {
            use core::arch::x86_64::{__m256i, __m512i, $avx2, $avx512};
            use fearless_simd::{Level, kernel, u8x32, u8x64};
            kernel!(
                #[inline(always)]
                fn wide(simd: Avx512, a: __m512i, b: __m512i) -> __m512i {
                    $avx512(a, b)
                }
            );
            kernel!(
                #[inline(always)]
                fn narrow(simd: Avx2, a: __m256i, b: __m256i) -> __m256i {
                    $avx2(a, b)
                }
            );
            let (a, b) = ($a.to_bytes(), $b.to_bytes());
            let (a, b) = (a.as_slice(), b.as_slice());
            match $simd.level() {
                Level::Avx512(simd) => {
                    let bytes = wide(
                        simd,
                        u8x64::from_slice(simd, a).into(),
                        u8x64::from_slice(simd, b).into(),
                    );
                    return S::u8s::from_slice($simd, u8x64::simd_from(simd, bytes).as_slice())
                        .bitcast();
                }
                Level::Avx2(simd) => {
                    let bytes = narrow(
                        simd,
                        u8x32::from_slice(simd, a).into(),
                        u8x32::from_slice(simd, b).into(),
                    );
                    return S::u8s::from_slice($simd, u8x32::simd_from(simd, bytes).as_slice())
                        .bitcast();
                }
                _ => {}
            }
        }
    };
}

/// Adds neighbouring bytes, each times its weight. Weights are at most 64.
#[inline(always)]
pub fn weighted_pairs<S: Simd>(bytes: S::u8s, weights: S::u8s) -> S::u16s {
    return_x86!(bytes.token(), _mm512_maddubs_epi16, _mm256_maddubs_epi16, bytes, weights);
    bytes.pairwise_dot_product(weights)
}

/// The high half of each product.
#[inline(always)]
pub fn mul_high<S: Simd>(a: S::u16s, b: S::u16s) -> S::u16s {
    return_x86!(a.token(), _mm512_mulhi_epu16, _mm256_mulhi_epu16, a, b);
    let (low, high) = a.widening_mul(b);
    (low >> 16).narrow(high >> 16)
}

/// Σ|a − b| over each eight bytes.
#[inline(always)]
pub fn distances_of_eights<S: Simd>(a: S::u8s, b: S::u8s) -> S::u64s {
    return_x86!(a.token(), _mm512_sad_epu8, _mm256_sad_epu8, a, b);
    (a.max(b) - a.min(b)).pairwise_widening_add().pairwise_widening_add().pairwise_widening_add()
}

/// Picks bytes within each block of 16. A pick of 255 gives zero.
#[inline(always)]
pub fn pick_in_blocks<S: Simd>(bytes: S::u8s, picks: S::u8s) -> S::u8s {
    return_x86!(bytes.token(), _mm512_shuffle_epi8, _mm256_shuffle_epi8, bytes, picks);
    picks
        .simd_lt(16)
        .select(bytes.swizzle_dyn_within_blocks(picks), S::u8s::splat(bytes.token(), 0))
}

/// Interleaves the low halves of each block of 16 bytes.
#[inline(always)]
pub fn zip_low_in_blocks<S: Simd>(a: S::u8s, b: S::u8s) -> S::u8s {
    return_x86!(a.token(), _mm512_unpacklo_epi8, _mm256_unpacklo_epi8, a, b);
    zip_in_blocks::<S, _>(a, b, false)
}

/// The same for the high halves.
#[inline(always)]
pub fn zip_high_in_blocks<S: Simd>(a: S::u8s, b: S::u8s) -> S::u8s {
    return_x86!(a.token(), _mm512_unpackhi_epi8, _mm256_unpackhi_epi8, a, b);
    zip_in_blocks::<S, _>(a, b, true)
}

#[inline(always)]
fn zip_in_blocks<S: Simd, V: SimdBase<S>>(a: V, b: V, high: bool) -> V {
    let block = 16 / size_of::<V::Element>();
    match (V::LEN == block, high) {
        (true, false) => a.zip_low(b),
        (true, true) => a.zip_high(b),
        _ => V::from_fn(a.token(), |lane| {
            [a, b][lane % 2][lane / block * block + (usize::from(high) * block + lane % block) / 2]
        }),
    }
}

/// Interleaves the 32-bit lanes of the low halves of each block, and those of the high halves.
#[inline(always)]
pub fn zip_words_in_blocks<S: Simd>(a: S::u8s, b: S::u8s) -> [S::u8s; 2] {
    #[inline(always)]
    fn low<S: Simd>(a: S::u32s, b: S::u32s) -> S::u32s {
        return_x86!(a.token(), _mm512_unpacklo_epi32, _mm256_unpacklo_epi32, a, b);
        zip_in_blocks::<S, _>(a, b, false)
    }
    #[inline(always)]
    fn high<S: Simd>(a: S::u32s, b: S::u32s) -> S::u32s {
        return_x86!(a.token(), _mm512_unpackhi_epi32, _mm256_unpackhi_epi32, a, b);
        zip_in_blocks::<S, _>(a, b, true)
    }
    [low::<S>(a.bitcast(), b.bitcast()).bitcast(), high::<S>(a.bitcast(), b.bitcast()).bitcast()]
}

/// In each block, the lanes of `a` and then those of `b`, all of which fit 16 bits.
#[inline(always)]
pub fn narrow_in_blocks<S: Simd>(a: S::u32s, b: S::u32s) -> S::u16s {
    return_x86!(a.token(), _mm512_packus_epi32, _mm256_packus_epi32, a, b);
    match S::u8s::LEN {
        16 => a.narrow(b),
        _ => {
            S::u16s::from_fn(a.token(), |lane| [a, b][lane / 4 % 2][lane / 8 * 4 + lane % 4] as u16)
        }
    }
}

/// Each lane of `left` plus the `span - 1` after it, which run on into `right`. A span is at most 4.
#[inline(always)]
pub fn sliding_sum<S: Simd, V: SimdInt<S>>(left: V, right: V, span: usize) -> V {
    match span {
        1 => left,
        2 => left + left.slide::<1>(right),
        3 => left + left.slide::<1>(right) + left.slide::<2>(right),
        _ => (left + left.slide::<1>(right)) + (left.slide::<2>(right) + left.slide::<3>(right)),
    }
}

/// Starts to fetch bytes that will soon be needed.
#[inline(always)]
pub fn prefetch<S: Simd>(simd: S, bytes: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = simd.level().as_sse4_2() {
        use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        fearless_simd::kernel!(
            #[inline(always)]
            fn lines(simd: Sse4_2, bytes: &[u8]) {
                for line in bytes.chunks(64) {
                    _mm_prefetch::<_MM_HINT_T0>(line.as_ptr().cast());
                }
            }
        );
        lines(simd, bytes);
    }
    let _ = (simd, bytes);
}
