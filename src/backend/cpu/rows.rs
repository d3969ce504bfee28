//! Scratch rows that vectors may run past the end of.

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

use crate::{Result, limits};

/// The widest vector, in bytes.
const LINE: usize = 64;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; LINE]);

/// Aligned rows with two spare vectors after each, so that no kernel has a scalar tail.
/// The memory is kept when the shape changes, and holds stale values until it is written.
pub struct Rows<T> {
    lines: Vec<Line>,
    pitch: usize,
    count: usize,
    element: PhantomData<T>,
}

impl<T> Default for Rows<T> {
    fn default() -> Self {
        Self { lines: Vec::new(), pitch: 0, count: 0, element: PhantomData }
    }
}

impl<T: Pod> Rows<T> {
    pub fn reshape(&mut self, count: usize, len: usize) -> &mut Self {
        let lines = Self::count_row_lines(len);
        if self.lines.len() < count * lines {
            self.lines.resize(count * lines, Line::zeroed());
        }
        (self.pitch, self.count) = (lines * LINE / size_of::<T>(), count);
        self
    }

    /// Allocates the memory for [`Rows::reshape`] with the same arguments, and discards the contents if it has to.
    /// Use it where `count · len` grows with the input, as `reshape` aborts if the allocation fails.
    pub fn try_reserve(&mut self, count: usize, len: usize) -> Result<()> {
        let line_count = count * Self::count_row_lines(len);
        if self.lines.len() < line_count {
            *self = Self::default();
            self.lines = limits::try_zeroed_vec(line_count)?;
        }
        Ok(())
    }

    /// An odd number of lines spreads a column of the rows over all the sets of a cache.
    fn count_row_lines(len: usize) -> usize {
        ((len * size_of::<T>()).div_ceil(LINE) + 2) | 1
    }

    pub fn reshape_like(&mut self, other: &Self) -> &mut Self {
        self.reshape(other.count, other.pitch - 2 * LINE / size_of::<T>())
    }

    pub fn zero(&mut self) {
        bytemuck::fill_zeroes(self.all_mut());
    }

    /// The distance from one row to the next.
    #[inline(always)]
    pub fn pitch(&self) -> usize {
        self.pitch
    }

    #[inline(always)]
    pub fn all(&self) -> &[T] {
        &bytemuck::must_cast_slice(&self.lines)[..self.count * self.pitch]
    }

    #[inline(always)]
    pub fn all_mut(&mut self) -> &mut [T] {
        &mut bytemuck::must_cast_slice_mut(&mut self.lines)[..self.count * self.pitch]
    }

    /// `count` rows from `first`, as one slice.
    #[inline(always)]
    pub fn rows(&self, first: usize, count: usize) -> &[T] {
        &self.all()[first * self.pitch..][..count * self.pitch]
    }

    #[inline(always)]
    pub fn rows_mut(&mut self, first: usize, count: usize) -> &mut [T] {
        let pitch = self.pitch;
        &mut self.all_mut()[first * pitch..][..count * pitch]
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> &[T] {
        self.rows(index, 1)
    }

    #[inline(always)]
    pub fn row_mut(&mut self, index: usize) -> &mut [T] {
        self.rows_mut(index, 1)
    }
}
