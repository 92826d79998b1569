"""A second public-domain photo for the tests. scikit-image is not a runtime dependency."""

from functools import partial

from sightlist.arrays import Box
from sightlist.demo import Portrait, read_package_image

EILEEN = Portrait(
    "Eileen Collins",
    partial(read_package_image, "scikit-image", "skimage/data/astronaut.png"),
    Box(125, 10, 200, 253),
)
