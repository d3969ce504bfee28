//! Borrowed frames in every pixel format.

use brownian::image::RgbImage;
use brownian::ndarray::{Array2, Array3, s};
use brownian::{
    Chroma, Descriptor, Detector, Engine, FrameView, Grid, LayerSet, PixelFormat, Plane, Region,
    Regions, Scale, Size, Term, YuvFormat, YuvImage,
};

use crate::support::{assert_mentions, cpu, every_cpu, noise, on_cpu_and_gpu, street};

on_cpu_and_gpu! {
    packed_formats_give_what_their_picture_gives,
    yuv_gives_what_its_picture_gives_in_every_call,
}

/// Rows with noise between them, and none after the last.
fn padded(rows: &[u8], width: usize, stride: usize) -> Vec<u8> {
    let height = rows.len() / width;
    let mut bytes = noise(stride * (height - 1) + width, 1, 1, 1).into_raw_vec_and_offset().0;
    for (row, out) in rows.chunks(width).zip(bytes.chunks_mut(stride)) {
        out[..width].copy_from_slice(row);
    }
    bytes
}

fn packed_formats_give_what_their_picture_gives(engine: &Engine) {
    let (size, colour) = (Size::new(211, 160), street(211, 160));
    let grey = RgbImage::from_fn(211, 160, |x, y| [colour[(x, y)][1]; 3].into());
    let (grid, detector) =
        (Grid::new(16, 8), Detector::people(engine).unwrap().min_height(64.0).threshold(-1.0));
    for (format, order, picture) in [
        (PixelFormat::Rgb, &[0, 1, 2][..], &colour),
        (PixelFormat::Bgr, &[2, 1, 0], &colour),
        (PixelFormat::Rgba, &[0, 1, 2, 1], &colour),
        (PixelFormat::Bgra, &[2, 1, 0, 1], &colour),
        (PixelFormat::Grey, &[1], &grey),
    ] {
        let array = Array3::from_shape_fn((160, 211, order.len()), |(y, x, channel)| {
            colour[(x as u32, y as u32)][order[channel]]
        });
        let (matrices, people) =
            (engine.describe(picture, &grid).unwrap(), detector.detect(picture).unwrap());
        assert!(!people.is_empty(), "{format}");
        let row = 211 * order.len();
        let bytes = padded(array.as_slice().unwrap(), row, row + 13);
        for frame in [
            FrameView::new(format, size, &bytes, row + 13).unwrap(),
            FrameView::from_array(&array, format).unwrap(),
        ] {
            assert!(engine.rgb(frame).unwrap().is_view(), "{format}");
            assert!(engine.to_rgb(frame).unwrap() == *picture, "{format}");
            assert!(engine.describe(frame, &grid).unwrap() == matrices, "{format}");
            assert_eq!(detector.detect(frame).unwrap(), people, "{format}");
        }
    }
}

fn yuv_gives_what_its_picture_gives_in_every_call(engine: &Engine) {
    let luma = street(212, 160).pixels().map(|pixel| pixel[1]).collect();
    let bytes = [luma, vec![120; 212 * 40], vec![140; 212 * 40]].concat();
    let array = Array2::from_shape_vec((240, 212), bytes).unwrap();
    let frame = FrameView::from_array(&array, PixelFormat::I420).unwrap();
    let (picture, grid) = (engine.to_rgb(frame).unwrap(), Grid::new(16, 8));
    let (placed, regions) = ("x,y,r,g,b".parse::<LayerSet>().unwrap(), [Region::new(3, 5, 40, 31)]);
    let all = |frame: FrameView<'_>| {
        let mut bands = Vec::new();
        let keep = |band: brownian::ndarray::ArrayView3<'_, f32>| {
            bands.push(band.to_owned());
            Ok::<_, brownian::Error>(())
        };
        engine.describe_in_bands(frame, &grid, keep).unwrap();
        (
            bands,
            engine.describe(frame, &grid).unwrap(),
            engine.describe_batch([frame; 2], &grid).unwrap(),
            engine.describe_whole([frame], Descriptor::Covariance).unwrap(),
            engine.describe_regions(frame, &Regions::new(&regions)).unwrap(),
            engine.layers(frame).unwrap(),
            engine.integrals(frame, Term::AbsDiff).unwrap(),
            engine.fit_scaling([frame], Scale::Range).unwrap(),
            Detector::people(engine).unwrap().threshold(-1.0).detect(frame).unwrap(),
        )
    };
    assert!(all(frame) == all((&picture).into()));
    assert!(
        engine.describe(placed.of(frame), &grid).unwrap()
            == engine.describe(placed.of(&picture), &grid).unwrap()
    );
}

#[test]
fn nv12_and_i420_with_any_stride_are_the_tight_planes() {
    for (size, full_range) in
        [(Size::new(131, 7), false), (Size::new(64, 2), true), (Size::new(1, 1), false)]
    {
        let (width, half) = (size.width, size.width.div_ceil(2));
        let plane = |width, height, seed| noise(width, height, 1, seed).into_raw_vec_and_offset().0;
        let [u, v] = [2, 3].map(|seed| plane(half, size.height.div_ceil(2), seed));
        let (y, uv) = (
            plane(width, size.height, 1),
            Vec::from_iter(u.iter().zip(&v).flat_map(|(&u, &v)| [u, v])),
        );
        let format = YuvFormat { size, chroma: Chroma::C420, bits: 8, full_range };
        let (i420, nv12) = ([&y[..], &u, &v].concat(), [&y[..], &uv].concat());
        let wanted = cpu().to_rgb(&YuvImage::new(format, i420.clone()).unwrap()).unwrap();

        let rows = [(&y, width), (&u, half), (&v, half), (&uv, 2 * half)]
            .map(|(rows, width)| (padded(rows, width, width + 9), width + 9));
        let [y, u, v, uv] = rows.each_ref().map(|(bytes, stride)| Plane { bytes, stride: *stride });
        for frame in [
            FrameView::from_planes(PixelFormat::I420, size, &[y, u, v]),
            FrameView::from_planes(PixelFormat::Nv12, size, &[y, uv]),
            FrameView::new(PixelFormat::I420, size, &i420, width),
            FrameView::new(PixelFormat::Nv12, size, &nv12, width),
        ] {
            let frame = frame.unwrap().full_range(full_range);
            for engine in every_cpu() {
                assert!(engine.to_rgb(frame).unwrap() == wanted, "{size} on {engine}");
            }
        }
    }
}

#[test]
fn bt709_has_the_colours_of_its_standard() {
    // The 100% colour bars of BT.709, in 8 bits.
    for ([y, u, v], rgb) in [
        ([63, 102, 240], [255, 0, 0]),
        ([173, 42, 26], [0, 255, 0]),
        ([32, 240, 118], [0, 0, 255]),
        ([219, 16, 138], [255, 255, 0]),
    ] {
        let bytes = [y, u, v];
        let frame = FrameView::new(PixelFormat::Nv12, Size::new(1, 1), &bytes, 1).unwrap();
        let found = cpu().to_rgb(frame.bt709(true)).unwrap()[(0, 0)].0;
        assert!(
            found.iter().zip(rgb).all(|(found, wanted)| found.abs_diff(wanted) <= 1),
            "{found:?}"
        );
    }
}

#[test]
fn a_stepped_grey_array_is_its_copy() {
    let array = noise(90, 70, 2, 4);
    let view = array.slice(s![3..;2, ..;-3, 1]);
    let picture = cpu().to_rgb(FrameView::from_array(&view, PixelFormat::Grey).unwrap()).unwrap();
    assert!(picture.pixels().map(|pixel| pixel.0).eq(view.iter().map(|&value| [value; 3])));
}

#[test]
fn a_wrong_frame_says_what_was_expected() {
    let (size, bytes) = (Size::new(10, 4), [0; 119]);
    let refusal = |format, size, stride| FrameView::new(format, size, &bytes, stride).unwrap_err();
    assert_mentions(refusal(PixelFormat::Bgr, size, 29), &["bgr", "29 bytes", "at least 30"]);
    assert_mentions(refusal(PixelFormat::Rgb, size, 30), &["120 bytes are needed, not 119"]);
    assert_mentions(
        refusal(PixelFormat::Nv12, size, 25),
        &["plane 1", "35 bytes are needed, not 19"],
    );
    assert_mentions(refusal(PixelFormat::Grey, size, usize::MAX), &["fits no memory"]);
    assert_mentions(refusal(PixelFormat::I420, Size::new(0, 4), 0), &["empty"]);
    assert_mentions(refusal(PixelFormat::Rgba, Size::new(usize::MAX, 4), 0), &["limit"]);
    let one = [Plane { bytes: &bytes, stride: 10 }];
    assert_mentions(
        FrameView::from_planes(PixelFormat::I420, size, &one).unwrap_err(),
        &["3 planes, not 1"],
    );
    let array = noise(8, 6, 3, 0);
    for (format, shape) in [
        (PixelFormat::Bgra, "(height, width, 4)"),
        (PixelFormat::Grey, "(height, width)"),
        (PixelFormat::Nv12, "(height * 3 / 2, width)"),
    ] {
        assert_mentions(FrameView::from_array(&array, format).unwrap_err(), &[shape, "[6, 8, 3]"]);
    }
    assert_mentions("yuyv".parse::<PixelFormat>().unwrap_err(), &["`yuyv`", "rgb, bgr"]);
}
