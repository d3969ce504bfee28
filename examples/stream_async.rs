//! Streams frames of the caller's own type from async code. Any runtime will do in place of pollster.

use std::sync::Arc;

use brownian::{Backend, Detector, Engine, FrameView, PixelFormat, Size};

/// A buffer that goes back to the camera's pool when the last `Arc` is dropped.
struct Captured {
    number: usize,
    bytes: Arc<[u8]>,
}

async fn watch(camera: impl Iterator<Item = Captured>) -> brownian::Result<()> {
    let engine = Engine::new(Backend::Auto)?;
    let detector = Detector::people(&engine)?;
    let mut stream = engine.stream(move |Captured { number, bytes }| {
        let frame = FrameView::new(PixelFormat::Rgb, Size::new(640, 480), &bytes, 3 * 640)?;
        Ok(format!("frame {number}: {} people", detector.detect(frame)?.len()))
    });
    for frame in camera {
        if let Some(earlier) = stream.push_async(frame).await {
            println!("{}", earlier?);
        }
    }
    while let Some(rest) = stream.pop_async().await {
        println!("{}", rest?);
    }
    Ok(())
}

fn main() -> brownian::Result<()> {
    let bytes: Arc<[u8]> = brownian::open("samples/street.png")?.into_raw().into();
    pollster::block_on(watch((0..8).map(|number| Captured { number, bytes: Arc::clone(&bytes) })))
}
