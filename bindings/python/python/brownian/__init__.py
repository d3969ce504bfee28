"""Second-order image descriptors, people detection and re-identification, on the GPU and in SIMD.

    import brownian

    image = brownian.open("street.jpg")
    people = brownian.Detector.people().detect(image)
    grid = brownian.describe(image)

A picture is a uint8 array: (height, width, 3) RGB, (height, width, 4) RGBA or (height, width) grey, with any
strides. `format="bgr"` is for OpenCV's order, and "bgra", "nv12" and "i420" are there too. A path or a Pillow
image will also do.

uint16 arrays and 16-bit files are scaled by the range that their samples use, so 10 to 14 bits and thermal images
work as they are. `sample_range=(black, white)` sets that range, and admits floats and other integers too.

Every call releases the GIL and stops at Ctrl-C. Bad input raises TypeError for a dtype or a masked entry, ValueError
for a shape or a value, OSError for a file that cannot be read, and MemoryError for a buffer that cannot be allocated.
Problems that a call works around, such as a faulty GPU under "auto", go to the logger "brownian".
"""

import atexit

from . import _native, reid
from ._classify import Classifier
from ._describe import (
    describe,
    describe_batch,
    describe_regions,
    describe_whole,
    fit_scaling,
    integrals,
    layer_names,
    layers,
    open,
    to_rgb,
)
from ._detect import Detector
from ._detections import Detection, Detections
from ._engine import Engine, devices
from ._native import VERSION, GpuError
from ._spd import (
    distance_correlation,
    distance_covariance,
    distances,
    from_matrices,
    from_tangent,
    karcher_mean,
    nearest,
    sectional_curvature,
    to_matrices,
    to_pyriemann,
    to_tangent,
)

# An engine's threads may log after the last call has returned.
atexit.register(_native.flush_log)

__version__ = VERSION
__all__ = [
    "Classifier",
    "Detection",
    "Detections",
    "Detector",
    "Engine",
    "GpuError",
    "describe",
    "describe_batch",
    "describe_regions",
    "describe_whole",
    "devices",
    "distance_correlation",
    "distance_covariance",
    "distances",
    "fit_scaling",
    "from_matrices",
    "from_tangent",
    "integrals",
    "karcher_mean",
    "layer_names",
    "layers",
    "nearest",
    "open",
    "reid",
    "sectional_curvature",
    "to_matrices",
    "to_pyriemann",
    "to_rgb",
    "to_tangent",
]
