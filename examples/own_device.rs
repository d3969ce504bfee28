//! Works on the caller's own device: a frame in a texture, and a grid that stays in a buffer.

use brownian::gpu::wgpu::util::{DeviceExt, TextureDataOrder};
use brownian::gpu::{DeviceFrame, wgpu};
use brownian::image::DynamicImage;
use brownian::{Detector, Engine, EngineOptions, Grid, LayerSet};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let adapter =
        pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;

    // This stands for your decoder or renderer.
    let image = DynamicImage::from(brownian::open("samples/street.png")?).into_rgba8();
    let descriptor = wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: image.width(), height: image.height(), ..Default::default() },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::Rgba8UnormSrgb,
        usage: wgpu::TextureUsages::COPY_SRC,
        view_formats: &[],
        texture_binding_view_dimension: None,
    };
    let texture =
        device.create_texture_with_data(&queue, &descriptor, TextureDataOrder::default(), &image);

    let engine = Engine::with_options(&EngineOptions::default().device(&device, &queue))?;
    let frame = DeviceFrame::texture(&texture)?;
    println!("{} people", Detector::people(&engine)?.detect_on_device(&frame)?.len());

    let (layers, grid) = (LayerSet::default(), Grid::new(16, 8));
    let (rows, columns, entries) = frame.grid_shape(&layers, &grid)?;
    let matrices = device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: (rows * columns * entries * size_of::<f32>()) as u64,
        usage: wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::STORAGE,
        mapped_at_creation: false,
    });
    engine.describe_on_device(&frame, &layers, &grid, &matrices)?;
    println!("{rows}×{columns} matrices are ready for your shaders");
    Ok(())
}
