//! The PNG files that we write.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::Path;

use image::RgbImage;
use png::{ColorType, Compression, Decoder, Encoder, EncodingError, Filter};

use crate::{Error, Result};

/// The keyword and the text that mark a drawing.
const MARK: (&str, &str) = ("Software", "brownian");
/// The most compressed bytes in one `IDAT` chunk.
const CHUNK_BYTES: usize = 1 << 16;

/// Writes a PNG. An existing file is replaced whole, or not at all.
pub fn save_png(path: impl AsRef<Path>, image: &RgbImage) -> Result<()> {
    let bytes = encode_png(image).map_err(|error| error.blame(path.as_ref()))?;
    super::write(path, &bytes)
}

/// The bytes of a PNG, compressed for speed.
pub(crate) fn encode_png(image: &RgbImage) -> Result<Vec<u8>> {
    encode(image, None)
}

/// The bytes of a PNG that [`is_drawing`] can tell from a photo or a crop.
pub fn encode_drawing(image: &RgbImage) -> Result<Vec<u8>> {
    encode(image, Some(MARK))
}

/// Whether a file came from [`encode_drawing`], and so can be made again.
pub fn is_drawing(path: &Path) -> bool {
    let is_marked = || {
        let reader = Decoder::new(BufReader::new(File::open(path).ok()?)).read_info().ok()?;
        let mut texts = reader.info().uncompressed_latin1_text.iter();
        Some(texts.any(|it| (&*it.keyword, &*it.text) == MARK))
    };
    path.is_file() && is_marked() == Some(true)
}

fn encode(image: &RgbImage, text: Option<(&str, &str)>) -> Result<Vec<u8>> {
    let mut buffer = FallibleBuffer::default();
    let mut write = || -> Result<(), EncodingError> {
        let mut encoder = Encoder::new(&mut buffer, image.width(), image.height());
        encoder.set_color(ColorType::Rgb);
        encoder.set_compression(Compression::Fast);
        encoder.set_filter(Filter::Adaptive);
        if let Some((keyword, text)) = text {
            encoder.add_text_chunk(keyword.into(), text.into())?;
        }
        let mut writer = encoder.write_header()?;
        let mut stream = writer.stream_writer_with_size(CHUNK_BYTES)?;
        // The buffer may be longer than the picture.
        stream.write_all(&image.as_raw()[..3 * image.pixels().len()])?;
        stream.finish()?;
        writer.finish()
    };
    let outcome = write();
    if let Some(bytes) = buffer.failed_allocation_bytes {
        return Err(Error::OutOfMemory { path: None, bytes });
    }
    outcome.map_err(|cause| Error::Invalid(format!("cannot make a PNG: {cause}")))?;
    Ok(buffer.bytes)
}

/// A growing buffer that records a failed allocation and then discards its input.
///
/// It does not return the failure, as the compressor panics on a write error.
#[derive(Default)]
struct FallibleBuffer {
    bytes: Vec<u8>,
    failed_allocation_bytes: Option<usize>,
}

impl Write for FallibleBuffer {
    fn write(&mut self, input: &[u8]) -> io::Result<usize> {
        if self.failed_allocation_bytes.is_none() {
            match self.bytes.try_reserve(input.len()) {
                Ok(()) => self.bytes.extend_from_slice(input),
                Err(_) => self.failed_allocation_bytes = Some(self.bytes.len() + input.len()),
            }
        }
        Ok(input.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
