//! Detects the damage that the JPEG decoder tolerates. JPEG has no checksum, so these checks rely
//! on the scans being consistent with the headers.

use std::ops::Range;

use memchr::memmem;

use super::structure::{FrameHeader, Process, Scan, Structure};
use crate::io::Cause;
use crate::io::image::damaged;

const BLOCK_WIDTH: usize = 8;
const BLOCK_COEFFICIENT_COUNT: usize = BLOCK_WIDTH * BLOCK_WIDTH;
/// One AC symbol can fill a band of this many coefficients, as in an image of regular stripes.
const MAX_COEFFICIENTS_PER_SYMBOL: usize = 16;
/// Some cameras leave up to this many arbitrary bytes before a marker.
const MAX_STRAY_BYTES: usize = 64;
/// Half of a disk sector. A lost sector or download segment reads as zeros.
const ZERO_RUN: [u8; 256] = [0; 256];
/// More than the decoder reads ahead of the bits that it has used.
const MAX_READ_AHEAD_BYTES: usize = 32;

/// Verifies a decoded image. `skipped_ranges` are the offsets in `bytes` that the decoder discarded.
pub fn verify_scans(
    bytes: &[u8],
    structure: &Structure,
    skipped_ranges: &[Range<usize>],
) -> Result<(), Cause> {
    let Some(frame) = structure.frame.as_ref().filter(|frame| frame.process != Process::Lossless)
    else {
        return Ok(());
    };
    verify_coverage(frame, &structure.scans)?;
    for scan in &structure.scans {
        verify_restart_markers(frame, scan)?;
        verify_skipped_bytes(bytes, scan, skipped_ranges)?;
        let has_wide_band = frame.process == Process::Sequential
            || scan.coefficients.clone().count() > MAX_COEFFICIENTS_PER_SYMBOL;
        if has_wide_band && !scan.zero_code_ends_block {
            verify_no_zero_run(bytes, scan, skipped_ranges)?;
        }
    }
    Ok(())
}

/// Verifies that the scans send every bit of every coefficient of every component, in order.
fn verify_coverage(frame: &FrameHeader, scans: &[Scan]) -> Result<(), Cause> {
    for component in &frame.components {
        let mut low_bits = [None; BLOCK_COEFFICIENT_COUNT];
        for scan in scans.iter().filter(|scan| scan.component_ids.contains(&component.id)) {
            if frame.process == Process::Sequential {
                low_bits.fill(Some(0));
                continue;
            }
            for low_bit in low_bits.get_mut(scan.coefficients.clone()).unwrap_or_default() {
                if low_bit.unwrap_or(0) != scan.previous_low_bit {
                    return Err(damaged("a progressive scan refines data that is missing"));
                }
                *low_bit = Some(scan.low_bit);
            }
        }
        // Some encoders number the components of a single scan differently from the frame's.
        let is_in_full_scan = frame.process == Process::Sequential
            && scans.iter().any(|scan| scan.component_ids.len() == frame.components.len());
        if !is_in_full_scan && low_bits != [Some(0); BLOCK_COEFFICIENT_COUNT] {
            let scan_count = scans.len();
            return Err(damaged(format!("the image is incomplete after scan {scan_count}")));
        }
    }
    Ok(())
}

fn verify_restart_markers(frame: &FrameHeader, scan: &Scan) -> Result<(), Cause> {
    if scan.restart_interval == 0 {
        return Ok(());
    }
    let expected_count = count_mcus(frame, scan).div_ceil(scan.restart_interval).saturating_sub(1);
    let actual_count = scan.restart_marker_count;
    if actual_count < expected_count {
        return Err(damaged(format!(
            "a scan has {actual_count} of its {expected_count} restart markers"
        )));
    }
    Ok(())
}

/// Returns the number of minimum coded units in `scan`. In a scan of one component, each is a block.
fn count_mcus(frame: &FrameHeader, scan: &Scan) -> usize {
    let mut max_sampling = [1, 1];
    let mut mcus_per_unit = [1, 1];
    for component in &frame.components {
        let sampling = [component.horizontal_sampling, component.vertical_sampling];
        max_sampling = [0, 1].map(|axis| max_sampling[axis].max(sampling[axis]));
        if scan.component_ids == [component.id] {
            mcus_per_unit = sampling;
        }
    }
    let extents = [frame.size.width, frame.size.height];
    (0..2)
        .map(|axis| {
            (extents[axis] * mcus_per_unit[axis]).div_ceil(BLOCK_WIDTH * max_sampling[axis])
        })
        .product()
}

/// Verifies that a scan of AC coefficients has no long run of zeros, other than skipped padding.
///
/// Unless the all-zero code ends a block, such a run decodes to block after block whose AC
/// coefficients repeat one negative value. This finds it even if the block count happens to match,
/// and in refinement scans, where the decoder does not report that the data ends early.
fn verify_no_zero_run(
    bytes: &[u8],
    scan: &Scan,
    skipped_ranges: &[Range<usize>],
) -> Result<(), Cause> {
    let mut offset = scan.data_range.start;
    while let Some(index) = memmem::find(&bytes[offset..scan.data_range.end], &ZERO_RUN) {
        let run_start = offset + index;
        let run_length = bytes[run_start..].iter().take_while(|&&byte| byte == 0).count();
        offset = run_start + run_length;
        let unread_offset = run_start + MAX_READ_AHEAD_BYTES;
        let is_padding = skipped_ranges.iter().any(|range| range.contains(&unread_offset));
        if !is_padding {
            return Err(damaged(format!(
                "the compressed data is corrupt: {run_length} bytes at offset {run_start} are zero"
            )));
        }
    }
    Ok(())
}

/// Verifies that the decoder used all of the scan's data.
///
/// Overwritten data decodes to more or fewer blocks than it held. With fewer, the data ends early,
/// which the decoder reports. With more, the last block comes before the end of the data.
fn verify_skipped_bytes(
    bytes: &[u8],
    scan: &Scan,
    skipped_ranges: &[Range<usize>],
) -> Result<(), Cause> {
    let mut interval_start = scan.data_range.start;
    for range in skipped_ranges.iter().filter(|range| scan.data_range.contains(&range.start)) {
        let (Some(used), Some(skipped @ [first_skipped, ..])) =
            (bytes.get(interval_start..range.start), bytes.get(range.clone()))
        else {
            continue;
        };
        interval_start = range.end;
        let is_padding = skipped.iter().all(|byte| byte == first_skipped)
            && !used.ends_with(&[*first_skipped; MAX_READ_AHEAD_BYTES]);
        // A zero run alone is valid: with optimized Huffman tables, it codes a flat region.
        let is_stray = skipped.len() <= MAX_STRAY_BYTES && memmem::find(used, &ZERO_RUN).is_none();
        if !is_padding && !is_stray {
            return Err(damaged(format!(
                "the compressed data is corrupt: {} bytes at offset {} belong to no block",
                skipped.len(),
                range.start
            )));
        }
    }
    Ok(())
}
