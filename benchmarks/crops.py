"""Rotated photos, and crops that carry no usable identity, on people who were not fitted on.

Usage: python -m benchmarks.crops [rotation] [cost] [people] [non-faces] [--animals DIRECTORY]

`--animals` takes photos of animals or objects, each of another one, with no person in them.
"""

import argparse
import logging
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from sightlist import InputError, Sightlist
from sightlist.models.quality import USABLE
from sightlist.pipeline import media, queries
from sightlist.pipeline.orientation import find_upright_faces
from sightlist.video.files import find_media
from sightlist.video.frame import Frame
from sightlist.video.photos import read_photo
from tests import datasets, degrade

_VARIANT_COUNT = 16  # of each animal photo
_AGE_GROUPS = {"0-2": "0 to 2", "3-9": "3 to 9", "60-69": "over 60", "more than 70": "over 60"}


def map_images(sightlist, function, images):
    runtime = sightlist.runtime
    return list(runtime.each(lambda image: function(runtime.engine, image), images))


def format_fraction(flags):
    return f"{sum(flags):,} of {len(flags):,} ({np.mean(flags):.2%})"


def list_image_sets(limit):
    root = datasets.root()
    return {
        "LFW": [paths[0] for paths in datasets.lfw("test").values()][:limit],
        "London": sorted(root.glob("london/*/*.jpg"))[:limit],
        "Portal stills": sorted(root.glob("portal/stills/*"))[:limit],
        "FairFace": list(datasets.read_fairface_labels("test"))[:limit],
        "WIDER FACE": sorted(root.glob("widerface/**/*.jpg"))[:limit],
    }


async def detect_rotation(engine, image):
    frame = await media.load(image)

    def scan(rotation_degrees):
        return media.find_faces(engine, frame, rotation_degrees=rotation_degrees)

    return (await find_upright_faces(engine, frame, scan))[1]


def measure_rotation(sightlist, options):
    """Enroll one photo rotated, and identify another of that person; then the other way round."""
    london = [sorted(path.glob("*.jpg")) for path in sorted(datasets.root().glob("london/*/"))]
    lfw = [paths[:2] for paths in datasets.lfw("test").values() if len(paths) > 1]
    print("| Portraits | Both upright | Enrolled rotated | Identified rotated |")
    for label, pairs in (("LFW", lfw[:60]), ("London", london[:60])):
        cells = []
        for rotated_index in (None, 0, 1):
            with TemporaryDirectory() as directory, Sightlist(Path(directory, "data")) as fresh:
                images = [[read_photo(path) for path in pair] for pair in pairs]
                for index, pair in enumerate(images):
                    if rotated_index is not None:
                        pair[rotated_index] = np.rot90(pair[rotated_index], 1 + index % 3).copy()
                    cv2.imwrite(f"{directory}/{index}.png", pair[0])
                fresh.enroll(*Path(directory).glob("*.png"))
                results = fresh.identify(*(probe for _, probe in images))
            names = [[face.person for face in result.faces] for result in results]
            cells.append(format_fraction([str(i) in found for i, found in enumerate(names)]))
        print(f"| {label} |", " | ".join(cells), "|", flush=True)
    print("| Photos | Rotated though upright | Set upright from 90, 180 or 270 degrees |")
    for label, paths in list_image_sets(min(options.limit, 500)).items():
        wrong = [degrees != 0 for degrees in map_images(sightlist, detect_rotation, paths)]
        images = (np.rot90(read_photo(p), 1 + i % 3).copy() for i, p in enumerate(paths))
        rotations = map_images(sightlist, detect_rotation, images)
        correct = [degrees == 90 * (1 + i % 3) for i, degrees in enumerate(rotations)]
        print(f"| {label} | {format_fraction(wrong)} | {format_fraction(correct)} |", flush=True)


def measure_cost(sightlist, options):
    """CPU time of the rotation check on upright photos, relative to the whole query."""
    print("| Upright photos | Added to `detect` | Added to `identify` |")
    image_sets = list_image_sets(min(options.limit, 200))
    if options.animals:
        image_sets["With no face"] = find_media(options.animals, images=True, videos=False)

    async def scan_unchecked(engine, path):
        return await media.find_faces(engine, await media.load(path))

    async def embed_faces(engine, path):
        return await queries.identify(engine, sightlist.runtime.watchlist, path)

    for label, paths in image_sets.items():
        seconds = defaultdict(float)
        for start in range(0, len(paths), 20):  # interleaved, so that load affects all alike
            for function in (embed_faces, scan_unchecked, detect_rotation):
                start_seconds = time.process_time()
                map_images(sightlist, function, paths[start : start + 20])
                seconds[function] += time.process_time() - start_seconds
        added = seconds[detect_rotation] - seconds[scan_unchecked]
        fractions = added / seconds[scan_unchecked], added / (seconds[embed_faces] - added)
        print(f"| {label} |", " | ".join(f"{f:.1%}" for f in fractions), "|", flush=True)


def list_rejections(sightlist, images):
    """By image: whether the classifier rejects it, or None if it is refused for another reason."""
    return [
        ("no usable identity" in str(result) or None) if isinstance(result, InputError) else False
        for result in map_images(sightlist, queries.portrait, images)
    ]


def print_rejections(label, rejections):
    flags = [flag for flag in rejections if flag is not None]
    print(f"| {label} | {format_fraction(flags)} |", flush=True)


def measure_people(sightlist, options):
    print("| People | Rejected, of the photos that would otherwise enroll |")
    image_sets, random = list_image_sets(options.limit), np.random.default_rng(0)
    for label in ("LFW", "London", "Portal stills"):
        print_rejections(label, list_rejections(sightlist, image_sets[label]))
    groups = defaultdict(list)
    rejections = list_rejections(sightlist, image_sets["FairFace"])
    for row, flag in zip(datasets.read_fairface_labels("test").values(), rejections, strict=False):
        for group in ("all", row["race"], row["gender"], _AGE_GROUPS.get(row["age"], "10 to 59")):
            groups[group].append(flag)
    for group, flags in sorted(groups.items()):
        print_rejections(f"FairFace, {group}", flags)
    paths = image_sets["LFW"][:400]
    landmarks = [get_central_face(result).landmarks for result in sightlist.detect(*paths)]
    for label, transform in {
        "camera grabs": lambda image, _: degrade.camera(image, random),
        "infrared": lambda image, _: degrade.camera(image, random, infrared=True),
        "dark glasses": degrade.draw_glasses,
        "masks": degrade.draw_mask,
    }.items():
        images = map(transform, map(read_photo, paths), landmarks)
        print_rejections(f"LFW, {label}", list_rejections(sightlist, images))


def get_central_face(detection):
    return min(detection.faces, key=lambda face: np.hypot(*np.subtract(face.box.centre, 125)))


async def create_variants(engine, path):
    """The photo, and close-ups of its most face-like region, which the detector accepts more."""
    image, random = read_photo(path), np.random.default_rng(0)
    faces = await media.find_faces(engine, Frame.of_image(image), 0.15, pixels=640 * 640)
    variants = [image]
    for box in [face.box for face in faces if face.box.size > 28][:1]:
        for index in range(_VARIANT_COUNT):
            scale = random.uniform(70, 130) / max(box.w, box.h)
            scaled = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            center = np.multiply(box.centre, scale)
            matrix = cv2.getRotationMatrix2D(center, random.uniform(-20, 20), 1)
            matrix[:, 2] += 112 - center
            variant = cv2.warpAffine(scaled, matrix, (224, 224), borderMode=cv2.BORDER_REPLICATE)
            variants.append(cv2.flip(variant, 1) if index % 2 else variant)
    return variants


async def is_rejected_unrotated(engine, image):
    """As in video: no rotation check and no mirror image. None if no face gets embedded."""
    frame = Frame.of_image(image)
    looks = await engine.look(frame, media._now(), (await media.find_faces(engine, frame))[:1])
    return next((look.quality < USABLE for look in looks if look), None)


def measure_non_faces(sightlist, options):
    print("| Crops | Rejected, of those that would otherwise be used |")
    images = [read_photo(path) for path in list_image_sets(min(options.limit, 300))["LFW"]]
    for label, transform in {
        "Upside down, as in video": lambda image: np.rot90(image, 2).copy(),
        "Sideways, as in video": lambda image: np.rot90(image).copy(),
        "Blurred, sigma 6 px on a 100 px face": lambda image: cv2.GaussianBlur(image, (0, 0), 6),
        "Blurred, sigma 9 px": lambda image: cv2.GaussianBlur(image, (0, 0), 9),
    }.items():
        print_rejections(
            label, map_images(sightlist, is_rejected_unrotated, map(transform, images))
        )
    if not options.animals:
        return
    paths = find_media(options.animals, images=True, videos=False)
    variants = map_images(sightlist, create_variants, paths)
    rejections = [list_rejections(sightlist, images) for images in variants]
    print_rejections(f"{len(paths)} animal photos", [flags[0] for flags in rejections])
    print_rejections("Their close-ups", [flag for flags in rejections for flag in flags[1:]])
    with TemporaryDirectory() as directory, Sightlist(Path(directory, "data")) as fresh:
        for index, flags in enumerate(rejections):
            if False in flags:
                print(f"Enrolls: {paths[index].name}, variant {flags.index(False)}")
                cv2.imwrite(f"{directory}/{index}.png", variants[index][flags.index(False)])
                fresh.enroll(f"{directory}/{index}.png")
        is_misnamed = [
            any(
                face.person not in (None, str(index))
                for result in fresh.identify(*images)
                for face in result.faces
            )
            for index, images in enumerate(variants)
        ]
    print(f"Named as another animal, in any variant: {format_fraction(is_misnamed)}")


def main():
    parts = {
        "rotation": measure_rotation,
        "cost": measure_cost,
        "people": measure_people,
        "non-faces": measure_non_faces,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--animals", type=Path, metavar="DIRECTORY")
    parser.add_argument("--limit", type=int, default=5000, help="the most photos of each set")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as directory, Sightlist(directory) as sightlist:
        for name in options.parts or parts:
            parts[name](sightlist, options)


if __name__ == "__main__":
    main()
