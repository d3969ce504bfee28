//! A reader that records which bytes the JPEG decoder skips.

use std::ops::Range;

use zune_jpeg::zune_core::bytestream::{ZByteIoError, ZByteReaderTrait, ZCursor, ZSeekFrom};

/// The most bytes that a marker search advances at a time: a stuffed `FF 00`.
const MAX_SEARCH_STEP: usize = 2;

/// Records the bytes that the decoder discards while it searches for a marker.
///
/// `zune-jpeg` does not report them. Its search calls `is_eof` before every byte, and its entropy
/// decoder never does, so those calls locate them at no cost to an intact file.
pub struct SkipRecorder<'a> {
    cursor: ZCursor<&'a [u8]>,
    skipped_ranges: Vec<Range<usize>>,
}

impl<'a> SkipRecorder<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { cursor: ZCursor::new(bytes), skipped_ranges: Vec::new() }
    }

    /// Returns the byte offsets of each run of skipped bytes.
    pub fn into_skipped_ranges(mut self) -> Vec<Range<usize>> {
        self.skipped_ranges.pop_if(|range| range.start == range.end);
        self.skipped_ranges
    }
}

impl ZByteReaderTrait for SkipRecorder<'_> {
    fn is_eof(&mut self) -> Result<bool, ZByteIoError> {
        let offset = self.cursor.z_position()? as usize;
        match self.skipped_ranges.last_mut() {
            Some(range) if (range.end..=range.end + MAX_SEARCH_STEP).contains(&offset) => {
                range.end = offset;
            }
            Some(range) if range.start == range.end => *range = offset..offset,
            _ => self.skipped_ranges.push(offset..offset),
        }
        self.cursor.is_eof()
    }

    #[inline(always)]
    fn read_byte_no_error(&mut self) -> u8 {
        self.cursor.read_byte_no_error()
    }

    #[inline(always)]
    fn read_exact_bytes(&mut self, buffer: &mut [u8]) -> Result<(), ZByteIoError> {
        self.cursor.read_exact_bytes(buffer)
    }

    #[inline(always)]
    fn read_bytes(&mut self, buffer: &mut [u8]) -> Result<usize, ZByteIoError> {
        self.cursor.read_bytes(buffer)
    }

    #[inline(always)]
    fn peek_bytes(&mut self, buffer: &mut [u8]) -> Result<usize, ZByteIoError> {
        self.cursor.peek_bytes(buffer)
    }

    #[inline(always)]
    fn peek_exact_bytes(&mut self, buffer: &mut [u8]) -> Result<(), ZByteIoError> {
        self.cursor.peek_exact_bytes(buffer)
    }

    #[inline(always)]
    fn z_seek(&mut self, target: ZSeekFrom) -> Result<u64, ZByteIoError> {
        self.cursor.z_seek(target)
    }

    #[inline(always)]
    fn z_position(&mut self) -> Result<u64, ZByteIoError> {
        self.cursor.z_position()
    }

    fn read_remaining(&mut self, sink: &mut Vec<u8>) -> Result<usize, ZByteIoError> {
        self.cursor.read_remaining(sink)
    }
}
