//! Pictures to look at: boxes on a photo, and a sheet of layers.

use std::convert::Infallible;

use brownian::Detection;
use brownian::image::{DynamicImage, GrayImage, ImageBuffer, Luma, Rgb, RgbImage, imageops};
use brownian::ndarray::ArrayView3;
use embedded_graphics::mono_font::MonoTextStyleBuilder;
use embedded_graphics::mono_font::ascii::FONT_7X13_BOLD;
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{PrimitiveStyleBuilder, Rectangle, StrokeAlignment};
use embedded_graphics::text::{Baseline, Text};

const BOX_COLOUR: Rgb888 = Rgb888::new(40, 230, 90);
pub const LABEL_HEIGHT: u32 = FONT_7X13_BOLD.character_size.height;
/// The longest side of a layer on a sheet.
const SHEET_TILE: u32 = 640;
const SHEET_GAP: u32 = 6;

/// An image whose pixels are drawn in squares, so that lines and text stay legible on a large photo.
struct Canvas<'a> {
    image: &'a mut RgbImage,
    zoom: u32,
}

impl OriginDimensions for Canvas<'_> {
    fn size(&self) -> Size {
        Size::new(self.image.width(), self.image.height()) / self.zoom
    }
}

impl DrawTarget for Canvas<'_> {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(
        &mut self,
        pixels: I,
    ) -> Result<(), Infallible> {
        for Pixel(at, colour) in pixels {
            let square = RgbImage::from_pixel(
                self.zoom,
                self.zoom,
                Rgb([colour.r(), colour.g(), colour.b()]),
            );
            imageops::replace(
                self.image,
                &square,
                i64::from(at.x) * i64::from(self.zoom),
                i64::from(at.y) * i64::from(self.zoom),
            );
        }
        Ok(())
    }
}

impl Canvas<'_> {
    fn label(&mut self, text: &str, at: Point, background: Rgb888) {
        let style = MonoTextStyleBuilder::new()
            .font(&FONT_7X13_BOLD)
            .text_color(Rgb888::BLACK)
            .background_color(background)
            .build();
        let Ok(_) = Text::with_baseline(text, at, style, Baseline::Top).draw(self);
    }
}

/// Writes black on white, from a top left corner.
pub fn caption(image: &mut RgbImage, text: &str, [x, y]: [u32; 2]) {
    Canvas { image, zoom: 1 }.label(text, Point::new(x as i32, y as i32), Rgb888::WHITE);
}

/// Draws each box with its score, the best on top.
pub fn boxes(image: &mut RgbImage, detections: &[Detection]) {
    let zoom = image.width().max(image.height()).div_ceil(1200);
    let mut canvas = Canvas { image, zoom };
    let outline = PrimitiveStyleBuilder::new()
        .stroke_color(BOX_COLOUR)
        .stroke_width(2)
        .stroke_alignment(StrokeAlignment::Inside)
        .build();
    for Detection { bbox, score } in detections.iter().rev() {
        let [x, y, width, height] =
            <[f64; 4]>::from(*bbox).map(|pixels| (pixels / f64::from(zoom)).round() as i32);
        let Ok(()) = Rectangle::new(Point::new(x, y), Size::new(width as u32, height as u32))
            .into_styled(outline)
            .draw(&mut canvas);
        canvas.label(
            &format!("{score:.2}"),
            Point::new(x, (y - LABEL_HEIGHT as i32).max(0)),
            BOX_COLOUR,
        );
    }
}

/// Lays `(height, width, n)` layers out in rows, each under its name.
pub fn sheet(layers: ArrayView3<'_, u8>, names: &[String]) -> brownian::Result<RgbImage> {
    let (height, width) = (layers.dim().0 as u32, layers.dim().1 as u32);
    let [tile_width, tile_height] =
        [width, height].map(|side| (side * SHEET_TILE).div_ceil(width.max(height)).min(side));
    let longest_name = names.iter().map(|name| name.len() as u32).max().unwrap_or(0);
    let across = tile_width.max(longest_name * FONT_7X13_BOLD.character_size.width) + SHEET_GAP;
    let down = tile_height + LABEL_HEIGHT + SHEET_GAP;
    let columns = (names.len() as f64).sqrt().ceil() as u32;
    let rows = (names.len() as u32).div_ceil(columns);

    let mut sheet = try_white_image(columns * across + SHEET_GAP, rows * down + SHEET_GAP)?;
    let mut layer: GrayImage = try_white_image(width, height)?;
    for (index, name) in (0..).zip(names) {
        for (x, y, pixel) in layer.enumerate_pixels_mut() {
            *pixel = Luma([layers[[y as usize, x as usize, index as usize]]]);
        }
        let tile =
            DynamicImage::from(imageops::thumbnail(&layer, tile_width, tile_height)).into_rgb8();
        let (x, y) = (SHEET_GAP + index % columns * across, SHEET_GAP + index / columns * down);
        imageops::replace(&mut sheet, &tile, x.into(), (y + LABEL_HEIGHT).into());
        caption(&mut sheet, name, [x, y]);
    }
    Ok(sheet)
}

/// Allocates a white image.
///
/// # Errors
///
/// Returns [`brownian::Error::OutOfMemory`] where `ImageBuffer::new` would abort.
pub fn try_white_image<P: brownian::image::Pixel<Subpixel = u8>>(
    width: u32,
    height: u32,
) -> brownian::Result<ImageBuffer<P, Vec<u8>>> {
    let bytes = width as usize * height as usize * usize::from(P::CHANNEL_COUNT);
    let mut samples = Vec::new();
    samples
        .try_reserve_exact(bytes)
        .map_err(|_| brownian::Error::OutOfMemory { path: None, bytes })?;
    samples.resize(bytes, u8::MAX);
    Ok(ImageBuffer::from_raw(width, height, samples).expect("the length matches the size"))
}
