//! The marker structure of a JPEG file (ITU-T T.81, annex B), parsed without entropy decoding.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use memchr::memchr_iter;

use crate::Size;

/// The SOI marker, and the first byte of the marker after it.
pub const START_OF_IMAGE: &[u8] = b"\xff\xd8\xff";

const MARKER_PREFIX: u8 = 0xff;
const STUFFED_ZERO: u8 = 0x00;
const TEM: u8 = 0x01;
const SOF_BASELINE: u8 = 0xc0;
const SOF_PROGRESSIVE: u8 = 0xc2;
const SOF_LOSSLESS: u8 = 0xc3;
const DHT: u8 = 0xc4;
const RST_FIRST: u8 = 0xd0;
const RST_LAST: u8 = 0xd7;
const SOI: u8 = 0xd8;
const EOI: u8 = 0xd9;
const SOS: u8 = 0xda;
const DRI: u8 = 0xdd;
/// The class of AC tables, in the high half of a Huffman table's identifier.
const AC_TABLE_CLASS: u8 = 0x10;
/// The AC symbol for 16 zeros. The other symbols without a magnitude end one or more blocks.
const ZERO_RUN_SYMBOL: u8 = 0xf0;
/// Parsing stops after this many scans, which is more than the decoder accepts.
const MAX_SCANS: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Process {
    Sequential,
    Progressive,
    Lossless,
}

pub struct Component {
    pub id: u8,
    pub horizontal_sampling: usize,
    pub vertical_sampling: usize,
}

pub struct FrameHeader {
    pub process: Process,
    pub bit_depth: u8,
    pub size: Size,
    pub components: Vec<Component>,
}

pub struct Scan {
    pub component_ids: Vec<u8>,
    /// Whether the all-zero code of each of its AC Huffman tables ends a block.
    pub zero_code_ends_block: bool,
    /// The zigzag indices of the coefficients in a progressive scan.
    pub coefficients: RangeInclusive<usize>,
    /// The lowest bit that earlier scans sent of those coefficients, or 0 if this is their first.
    pub previous_low_bit: u8,
    /// The lowest bit that this scan sends of them.
    pub low_bit: u8,
    /// The number of MCUs between restart markers, or 0 if there are none.
    pub restart_interval: usize,
    pub restart_marker_count: usize,
    /// The byte offsets of the entropy-coded data.
    pub data_range: Range<usize>,
}

/// The parts of one image that could be parsed.
#[derive(Default)]
pub struct Structure {
    pub frame: Option<FrameHeader>,
    pub scans: Vec<Scan>,
    /// The offset after the EOI marker, if there is one.
    pub end_offset: Option<usize>,
    /// The latest restart interval.
    restart_interval: usize,
    /// The symbol of the all-zero code in the latest Huffman table with each identifier.
    zero_code_symbols: BTreeMap<u8, u8>,
}

impl Structure {
    /// Parses the image at the start of `bytes`, up to its end or its first malformed segment.
    pub fn parse(bytes: &[u8]) -> Self {
        let mut structure = Self::default();
        if bytes.starts_with(START_OF_IMAGE) {
            structure.end_offset = structure.parse_segments(bytes);
        }
        structure
    }

    /// Returns the offset after the EOI marker.
    fn parse_segments(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut offset = 0;
        while self.scans.len() < MAX_SCANS {
            let (marker_offset, marker) = iter_markers(bytes, offset).next()?;
            offset = marker_offset + 2;
            match marker {
                EOI => return Some(offset),
                SOI | TEM | RST_FIRST..=RST_LAST => continue,
                _ => {}
            }
            let segment_length = parse_u16(bytes.get(offset..)?)?;
            let payload = bytes.get(offset + 2..offset + segment_length)?;
            offset += segment_length;
            match marker {
                SOF_BASELINE..=SOF_LOSSLESS => self.frame = Some(parse_frame(marker, payload)?),
                DHT => self.parse_huffman_tables(payload),
                DRI => self.restart_interval = parse_u16(payload)?,
                SOS => {
                    let scan = self.parse_scan(payload, bytes, offset)?;
                    offset = scan.data_range.end;
                    self.scans.push(scan);
                }
                _ => {}
            }
        }
        None
    }

    /// Parses tables, each an identifier, the number of codes of each length, and their symbols.
    fn parse_huffman_tables(&mut self, mut payload: &[u8]) {
        while let Some(([identifier, code_counts @ ..], symbols)) =
            payload.split_first_chunk::<17>()
        {
            let symbol_count: usize = code_counts.iter().copied().map(usize::from).sum();
            if let Some(&first_symbol) = symbols.first() {
                self.zero_code_symbols.insert(*identifier, first_symbol);
            }
            payload = symbols.get(symbol_count..).unwrap_or_default();
        }
    }

    /// Parses the scan whose header is `payload`, and whose data starts at `bytes[data_offset]`.
    fn parse_scan(&self, payload: &[u8], bytes: &[u8], data_offset: usize) -> Option<Scan> {
        let [_, components @ .., first_coefficient, last_coefficient, approximation] = payload
        else {
            return None;
        };
        let mut restart_marker_count = 0;
        let mut data_end = bytes.len();
        for (marker_offset, marker) in iter_markers(bytes, data_offset) {
            if !(RST_FIRST..=RST_LAST).contains(&marker) {
                data_end = marker_offset;
                break;
            }
            restart_marker_count += 1;
        }
        Some(Scan {
            component_ids: components.iter().copied().step_by(2).collect(),
            zero_code_ends_block: components.as_chunks().0.iter().all(|[_, tables]| {
                let symbol = self.zero_code_symbols.get(&(AC_TABLE_CLASS | tables & 0xf));
                symbol.is_some_and(|&symbol| symbol & 0xf == 0 && symbol != ZERO_RUN_SYMBOL)
            }),
            coefficients: usize::from(*first_coefficient)..=usize::from(*last_coefficient),
            previous_low_bit: approximation >> 4,
            low_bit: approximation & 0xf,
            restart_interval: self.restart_interval,
            restart_marker_count,
            data_range: data_offset..data_end,
        })
    }
}

/// Iterates over the offset and the code of each marker from `start` on.
fn iter_markers(bytes: &[u8], start: usize) -> impl Iterator<Item = (usize, u8)> {
    memchr_iter(MARKER_PREFIX, &bytes[start..])
        .filter_map(move |index| Some((start + index, *bytes.get(start + index + 1)?)))
        .filter(|&(_, code)| code != STUFFED_ZERO && code != MARKER_PREFIX)
}

fn parse_u16(bytes: &[u8]) -> Option<usize> {
    Some(u16::from_be_bytes(*bytes.first_chunk()?).into())
}

fn parse_frame(marker: u8, payload: &[u8]) -> Option<FrameHeader> {
    let (header, components) = payload.split_first_chunk::<6>()?;
    let components = components.as_chunks().0.iter().map(|&[id, sampling, _]| Component {
        id,
        horizontal_sampling: usize::from(sampling >> 4),
        vertical_sampling: usize::from(sampling & 0xf),
    });
    Some(FrameHeader {
        process: match marker {
            SOF_PROGRESSIVE => Process::Progressive,
            SOF_LOSSLESS => Process::Lossless,
            _ => Process::Sequential,
        },
        bit_depth: header[0],
        size: Size::new(parse_u16(&header[3..])?, parse_u16(&header[1..])?),
        components: components.collect(),
    })
}
