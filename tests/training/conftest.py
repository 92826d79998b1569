import cv2
import numpy as np
import pytest

from sightlist import demo
from sightlist_training.annotations import write_annotations
from sightlist_training.labelling import label


@pytest.fixture(scope="session")
def people(tmp_path_factory, faces):
    """Four photos of each of three people, and their labels in `labels.txt`."""
    folder = tmp_path_factory.mktemp("people")
    for name, picture in vars(faces).items():
        (folder / name).mkdir()
        for number in range(4):
            image = np.full((160, 192, 3), 60 + 40 * number, np.uint8)
            demo.paste(image, picture, 75 + 12 * number, 80, 100 + 10 * number)
            cv2.imwrite(str(folder / name / f"{number}.jpg"), image)
    write_annotations(folder / "labels.txt", label(folder))
    return folder
