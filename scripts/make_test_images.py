"""Writes the fixtures in tests/data/images. It needs numpy, pillow, tifffile and imagecodecs."""

import io
import itertools
import struct
from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image, ImageCms

ROOT = Path(__file__).resolve().parent.parent
OUTPUT_DIRECTORY = ROOT / "tests/data/images"


def draw_gradient() -> NDArray[np.uint8]:
    """Returns the image that `draw_gradient` in tests/suite/image_decoding/tiff_layouts.rs draws."""
    y, x = np.mgrid[:21, :37]
    return np.dstack([7 * x, 12 * y, 3 * (x + y)]).astype(np.uint8)


def scale_samples(samples: NDArray[np.uint8], bit_depth: int) -> NDArray[np.uint16]:
    """Scales 8-bit `samples` to `bit_depth` bits."""
    return np.asarray(np.round(samples / 255 * (2**bit_depth - 1)), np.uint16)


def write_jpegs(street: Image.Image) -> None:
    """Writes each kind of scan, and a flat image whose entropy-coded data is all zeros."""
    # Zeros decode to fewer blocks than the smooth half held, and to more than the noisy half held.
    pixels = np.array(street.resize((256, 192)))
    pixels[:96] = np.random.default_rng(0).integers(0, 256, pixels[:96].shape)
    image = Image.fromarray(pixels)
    image.save(OUTPUT_DIRECTORY / "baseline.jpg", quality=92)
    image.save(OUTPUT_DIRECTORY / "restart-markers.jpg", quality=92, restart_marker_rows=3)
    image.save(OUTPUT_DIRECTORY / "progressive.jpg", quality=92, progressive=True)
    Image.new("RGB", (640, 480), "gray").save(OUTPUT_DIRECTORY / "flat.jpg", optimize=True)


def write_tiffs() -> None:
    """Writes the gradient in layouts that need more than plain strips."""
    rgb = draw_gradient()
    gray = rgb[..., 0]
    planes = np.moveaxis(rgb, 2, 0)
    tifffile.imwrite(
        OUTPUT_DIRECTORY / "planar-tiles-16-bit.tif",
        scale_samples(planes, 16),
        photometric="rgb",
        planarconfig="separate",
        tile=(16, 16),
        compression="zlib",
        predictor=True,
        byteorder=">",
    )
    tifffile.imwrite(OUTPUT_DIRECTORY / "packed-12-bit.tif", scale_samples(rgb, 12), bitspersample=12)
    tifffile.imwrite(
        OUTPUT_DIRECTORY / "float-predictor.tif",
        (rgb / 255).astype(np.float16),
        photometric="rgb",
        compression="zlib",
        predictor=True,
    )
    tifffile.imwrite(
        OUTPUT_DIRECTORY / "extra-sample-predictor.tif",
        np.dstack([rgb, gray]),
        photometric="rgb",
        extrasamples=["unspecified"],
        compression="lzw",
        predictor=True,
    )
    tifffile.imwrite(
        OUTPUT_DIRECTORY / "planar-cmyk-packbits.tif",
        np.stack([*(255 - planes), np.zeros_like(gray)]),
        photometric="separated",
        planarconfig="separate",
        compression="packbits",
    )
    tifffile.imwrite(
        OUTPUT_DIRECTORY / "planar-gray-alpha.tif",
        np.stack([gray, np.full_like(gray, 255)]),
        photometric="minisblack",
        planarconfig="separate",
        extrasamples=["unassalpha"],
        compression="zlib",
    )
    tifffile.imwrite(
        OUTPUT_DIRECTORY / "white-is-zero-12-bit.tif",
        scale_samples(255 - gray, 12),
        photometric="miniswhite",
        compression="zlib",
    )
    tifffile.imwrite(OUTPUT_DIRECTORY / "signed-32-bit.tif", gray.astype(np.int32), compression="zlib")
    Image.fromarray(rgb[..., 2] > 80).save(OUTPUT_DIRECTORY / "group-4.tif", compression="group4")


def write_lzw_tiles(street: Image.Image) -> None:
    """Writes tiles whose last LZW code spans more than one row."""
    crop = street.crop((100, 100, 132, 132))
    crop.save(OUTPUT_DIRECTORY / "lzw-tiles-expected.png")
    tifffile.imwrite(
        OUTPUT_DIRECTORY / "lzw-tiles.tif",
        np.asarray(crop),
        tile=(16, 16),
        compression="lzw",
        predictor=True,
    )


def build_cmyk_profile() -> bytes:
    """Returns an ICC profile of inks whose effects add up in CIELAB."""
    paper = np.array([255, 128, 128])
    inks = np.array([[-60, -20, -30], [-70, 45, -5], [-15, -5, 50], [-100, 0, 0]])
    corners = np.array(list(itertools.product([0, 1], repeat=4)))
    grid: bytes = (paper + corners @ inks).astype(np.uint8).tobytes()
    identity_matrix: bytes = (np.eye(3) * 65536).astype(">i4").tobytes()
    identity_curve = bytes(range(256))
    table = b"mft1\0\0\0\0\4\3\2\0" + identity_matrix + identity_curve * 4 + grid
    table += identity_curve * 3
    tag_table = struct.pack(">I4sII", 1, b"A2B0", 144, len(table))
    header = struct.pack(">I4xI", 144 + len(table), 0x02100000) + b"scnrCMYKLab "
    header += struct.pack(">6H", 2000, 1, 1, 0, 0, 0) + b"acsp"
    d50_white = struct.pack(">3i", 0xF6D6, 0x10000, 0xD32D)
    return (header.ljust(68, b"\0") + d50_white).ljust(128, b"\0") + tag_table + table


def write_cmyk() -> None:
    """Writes CMYK images with a profile, and Little CMS's conversion of them to sRGB."""
    profile = build_cmyk_profile()
    image = Image.new("CMYK", (8, 8), (30, 150, 90, 40))
    image.save(OUTPUT_DIRECTORY / "cmyk-profile.jpg", icc_profile=profile, quality=100)
    image.save(OUTPUT_DIRECTORY / "cmyk-profile.tif", icc_profile=profile)
    source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    srgb = ImageCms.createProfile("sRGB")
    expected = ImageCms.buildTransform(source, srgb, "CMYK", "RGB").apply(image)
    expected.save(OUTPUT_DIRECTORY / "cmyk-profile-expected.png", icc_profile=None)


def write_animation() -> None:
    """Writes `DISPLAYED_FRAMES` of tests/suite/image_decoding/frames.rs as an animated WebP."""
    rows = [[10, 200, 30], [40, 200, 30], [10, 50, 30], [10, 255, 60]]
    first, *rest = (Image.fromarray(np.array([row], np.uint8)) for row in rows)
    first.save(OUTPUT_DIRECTORY / "animation.webp", save_all=True, append_images=rest, lossless=True)


def main() -> None:
    """Writes all fixtures."""
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    street = Image.open(ROOT / "samples/street.png").convert("RGB")
    write_jpegs(street)
    write_tiffs()
    write_lzw_tiles(street)
    write_cmyk()
    write_animation()


if __name__ == "__main__":
    main()
