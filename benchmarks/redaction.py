"""Search redacted images for the unlisted people in them: `python -m benchmarks.redaction`.

Every second person of the portal clip is listed. A second store, with everyone enrolled, runs
`identify` on the scenes, snapshots and annotated frames. Previews are rendered like annotated
frames. For close faces, London Set portraits are scaled to fill a frame with a wrong `rotation`.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2

from sightlist import Camera, Sightlist
from sightlist.video.photos import decode
from tests import datasets
from tests.scenes import Actor, film

PORTAL_SETTINGS = {
    "default": {},
    "min_face: 120": {"min_face": 120},
    "zone": {"zones": [[(0.3, 0.4), (0.7, 1)]]},
    "rotation: 90": {"rotation": 90},
}


def collect_images(sightlist, camera, output_directory, frame_interval):
    hits = list(sightlist.watch(camera, annotate=output_directory))
    with av.open(output_directory / f"{camera.stream}.mp4") as container:
        frames = [
            frame.to_ndarray(format="bgr24")
            for index, frame in enumerate(container.decode(video=0))
            if index % frame_interval == 0
        ]
    readers = sightlist.scene, sightlist.snapshot
    return frames + [decode(read(hit.id)) for hit in hits for read in readers]


def identify_names(sightlist, images, scales):
    names = set()
    for scale in scales:
        copies = [
            cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            for image in images
        ]
        names |= {face.person for result in sightlist.identify(*copies) for face in result.faces}
    return names - {None}


def measure_portal(directory, frame_interval):
    stills = sorted((datasets.root() / "portal/stills").iterdir())
    listed_names = {path.stem for path in stills[::2]}
    with Sightlist(directory / "site") as site, Sightlist(directory / "portal") as search:
        site.enroll(*stills[::2])
        search.enroll(*stills)
        for label, settings in PORTAL_SETTINGS.items():
            camera = Camera(url=datasets.root() / "portal/portal.mp4", scene=True, **settings)
            images = collect_images(site, camera, directory / "output", frame_interval)
            names = identify_names(search, images, [1])
            print(
                f"portal, {label}: {len(images)} images; identified {len(names - listed_names)} of "
                f"{len(stills[1::2])} unlisted, {len(names & listed_names)} of "
                f"{len(listed_names)} listed",
                flush=True,
            )


def measure_close_faces(directory, person_count):
    people = sorted(path for path in (datasets.root() / "london").iterdir() if path.is_dir())
    people = people[-person_count:]
    with Sightlist(directory / "empty") as site, Sightlist(directory / "london") as search:
        for person in people:
            search.enroll(person / "neutral.jpg", name=person.name)
        portraits = [cv2.imread(str(person / "smiling.jpg")) for person in people]
        for width in (450, 800):
            actors = [Actor(image, i, i + 1, width=width) for i, image in enumerate(portraits)]
            camera = Camera(url=film(directory / "close.mp4", actors, rate=1), rotation=180)
            images = collect_images(site, camera, directory / "output", 1)
            names = identify_names(search, images, [1, 0.25])
            print(f"portraits {width} px wide in 640x360: identified {len(names)} of {len(people)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frame-interval", type=int, default=6)
    parser.add_argument("--portraits", type=int, default=50)
    arguments = parser.parse_args()
    with TemporaryDirectory() as directory:
        measure_portal(Path(directory), arguments.frame_interval)
        measure_close_faces(Path(directory), arguments.portraits)


if __name__ == "__main__":
    main()
