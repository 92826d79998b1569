"""What cameras do to faces, simulated."""

import cv2
import numpy as np

from tests.scenes import LFW_FACE


def camera(photo, random, infrared=False, face=None):
    """An LFW photo as a grab from footage: a face of 36 to 80 px, soft, unevenly lit and noisy.

    Infrared is grey from the red channel, with flat bright skin and more noise.
    """
    side = round((face or random.uniform(36, 80)) / LFW_FACE)
    image = cv2.resize(photo, (side, side), interpolation=cv2.INTER_AREA).astype(np.float32)
    image = cv2.GaussianBlur(image, (0, 0), random.uniform(0.4, 1.1)) / 255
    if infrared:
        image = np.repeat((image @ [0.05, 0.15, 0.8])[..., None], 3, axis=2) ** 0.6
    image = image ** random.uniform(0.8, 1.25) * random.uniform(0.7, 1.05) * 255
    noise = random.normal(0, random.uniform(4, 9) if infrared else 3, (side, side, 1))
    image = np.clip(image + noise, 0, 255).astype(np.uint8)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(35, 75))]
    return cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_COLOR)


def draw_glasses(photo, landmarks):
    """The photo with black elliptical lenses on both eyes. `landmarks` has the five points."""
    image, (left_eye, right_eye) = photo.copy(), np.array(landmarks[:2])
    distance = np.linalg.norm(right_eye - left_eye)
    axes, color = (round(0.45 * distance), round(0.33 * distance)), (15, 15, 15)
    centers = [tuple(eye.round().astype(int).tolist()) for eye in (left_eye, right_eye)]
    for center in centers:
        cv2.ellipse(image, center, axes, 0, 0, 360, color, -1)
    return cv2.line(image, *centers, color, max(round(distance / 12), 1))


def draw_mask(photo, landmarks):
    """The photo with a light blue surgical mask from the nose to the chin."""
    left_eye, right_eye, _, left_lip, right_lip = np.array(landmarks)
    origin, x_axis = (left_eye + right_eye) / 2, right_eye - left_eye
    y_axis = (left_lip + right_lip) / 2 - origin
    outline = [(0, 0.3), (0.95, 0.5), (0.8, 1.3), (0, 1.7), (-0.8, 1.3), (-0.95, 0.5)]
    points = np.array([origin + x * x_axis + y * y_axis for x, y in outline]).round()
    return cv2.fillPoly(photo.copy(), [points.astype(np.int32)], (230, 205, 160))
