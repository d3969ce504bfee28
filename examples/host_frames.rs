//! Finds people in borrowed frames, as a camera, a screen and a video decoder hand them over.

use brownian::{Backend, Detector, Engine, FrameView, Grid, PixelFormat, Plane, Size};

fn main() -> brownian::Result<()> {
    let engine = Engine::new(Backend::Auto)?;
    let detector = Detector::people(&engine)?;
    let (picture, size) = (brownian::open("samples/street.png")?, Size::new(640, 480));

    // BGRA, with rows that start 4,096 bytes apart.
    let mut screen = vec![0; 4096 * size.height];
    for (x, y, &brownian::image::Rgb([red, green, blue])) in picture.enumerate_pixels() {
        screen[4096 * y as usize + 4 * x as usize..][..3].copy_from_slice(&[blue, green, red]);
    }
    let frame = FrameView::new(PixelFormat::Bgra, size, &screen, 4096)?;
    assert_eq!(detector.detect(frame)?, detector.detect(&picture)?);
    println!("BGRA: a grid of {:?}", engine.describe(frame, &Grid::new(16, 8))?.dim());

    // NV12 in two planes, here with no colour.
    let (luma, chroma) = (brownian::image::imageops::grayscale(&picture), vec![128; 640 * 240]);
    let planes = [Plane { bytes: &luma, stride: 640 }, Plane { bytes: &chroma, stride: 640 }];
    let frame = FrameView::from_planes(PixelFormat::Nv12, size, &planes)?.full_range(true);
    println!("NV12: {} people", detector.detect(frame)?.len());
    Ok(())
}
