//! Keeps several frames in flight, and gets their people in order.

use brownian::{Backend, Detector, Engine};

fn main() -> brownian::Result<()> {
    let detector = Detector::people(&Engine::new(Backend::Auto)?)?;
    let camera = std::iter::repeat_n(brownian::open("samples/street.png")?, 8);
    for (number, people) in detector.stream().results(camera).enumerate() {
        println!("frame {number}: {} people", people?.len());
    }
    Ok(())
}
