"""Anchors and losses against worked examples, and each network's way into the runtime."""

import math
from importlib.util import find_spec

import numpy as np
import onnx
import pytest

from sightlist import SettingsError
from sightlist.backends.base import Candidates
from sightlist.models import detection
from sightlist.models.cards import read_json
from sightlist.video.frame import Frame, View
from sightlist_export import sessions
from sightlist_export.model import Model
from sightlist_export.qdq_rules import violations
from sightlist_export.quantize import dense_layer_inputs
from sightlist_training.annotations import read_annotations
from sightlist_training.recipes import recipe_of

if find_spec("timm"):
    import torch
    import torchvision
    from torch import tensor

    from sightlist_training.detector import anchors
    from sightlist_training.detector.loss import DetectorLoss
    from sightlist_training.detector.network import Dpssd
    from sightlist_training.embedder.heads import head_of
    from sightlist_training.job import task_of
    from sightlist_training.landmarks.network import LandmarkLoss
    from sightlist_training.publishing import publish
    from sightlist_training.task import DEVIATION, normalised

pytestmark = pytest.mark.training


def task_for(people, job, recipe, *changes):
    photos = read_annotations(people / "labels.txt")
    return task_of(recipe_of(job, recipe, changes), photos, photos)


def test_there_are_the_papers_anchors_at_512():
    levels = anchors.levels(512, 512)
    assert list(map(len, levels)) == [32_768, 8_192, 2_048, 512, 128, 32]
    for level, size in zip(levels, (16, 32, 64, 128, 256, 512), strict=True):
        assert level[:2, 2:].prod(1).sqrt().tolist() == pytest.approx([size / 2**0.5, size])
        assert (level[:2, 2] / level[:2, 3]).tolist() == pytest.approx([0.8, 0.8])
    with torch.device("meta"):
        logits, offsets = Dpssd("vgg16", 256)(torch.zeros(2, 3, 512, 512))
    assert (logits.shape, offsets.shape) == ((2, 43_680), (2, 43_680, 4))


def test_an_anchor_matches_at_half_and_every_face_gets_one():
    grid = tensor([[x, 5.0, 10, 10] for x in (5, 8, 9, 55, 105, 205)])
    faces, unsure = tensor([[0.0, 0, 10, 10], [51, 1, 5, 5]]), tensor([[100.0, 0, 10, 10]])
    labels, targets = anchors.match(grid, faces, unsure)
    assert labels.tolist() == [1, 1, 0, 1, -1, 0]  # IoU 1, 0.54, 0.43, 0.25, unsure, none
    assert targets[1].tolist() == pytest.approx([-3, 0, 0, 0])
    assert targets[3].tolist() == pytest.approx([-1.5, -1.5, *[5 * math.log(0.5)] * 2])
    assert torch.allclose(anchors.decode(grid, targets)[[1, 3]], faces, atol=1e-5)


def test_the_detectors_loss_takes_three_hard_negatives_for_each_positive():
    odds = tensor([[1, 3, 1 / 3, 1, 7, 1 / 9, 99]])
    labels, offsets = tensor([[1, 0, 0, 0, 0, 0, -1]]), tensor([0.5, -2, 0, 0]).expand(1, 7, 4)
    terms = DetectorLoss()(odds.log(), offsets, labels, torch.zeros(1, 7, 4))
    assert float(terms["score"]) == pytest.approx(math.log(2 * 8 * 4 * 2))
    assert float(terms["box"]) == pytest.approx(0.125 + 1.5)


def test_each_landmark_task_learns_only_from_its_labels():
    outputs = [torch.zeros(2, n) for n in (1, 4, 10, 3)]
    box, points = tensor([[0.1] * 4, [0.3] * 4]), tensor([[0.01] * 10, [math.nan] * 10])
    terms = LandmarkLoss()(*outputs, torch.ones(2, 1), box, points, torch.full((2, 3), math.nan))
    expected = {"score": math.log(2), "box": 5 * 0.2, "points": 30 * 0.01, "pose": 0}
    assert {name: float(term) for name, term in terms.items()} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("loss", "own", "other"),
    [
        ("softmax", 3 + 1, 4),
        ("crystal", 10 * 0.6 + 1, 10 * 0.8),
        ("cosface", 10 * (0.6 - 0.35), 10 * 0.8),
        ("arcface", 10 * math.cos(math.acos(0.6) + 0.5), 10 * 0.8),
        # Four times 53 degrees is in the second half turn, where it is -cos(4t) - 2.
        ("sphereface", 5 * (5 * 0.6 - math.cos(4 * math.acos(0.6)) - 2) / 6, 5 * 0.8),
    ],
)
def test_a_head_gives_its_worked_loss(loss, own, other):
    """The feature is (3, 4), the people are the two axes, and the first has a bias of 1."""
    head = head_of(loss, 2, 2, alpha=10)
    known = {"classifier.weight": torch.eye(2), "classifier.bias": tensor([1.0, 0])}
    head.load_state_dict(known | {"steps": tensor(10_000)}, strict=False)
    actual = head(tensor([[3.0, 4]]), tensor([0]))["identity"].item()
    assert actual == pytest.approx(math.log(1 + math.exp(other - own)), rel=1e-5)


@pytest.mark.parametrize("recipe", ["small", "paper"])
def test_augmentation_keeps_the_boxes_on_their_faces(people, listed, recipe):
    task, right = task_for(people, "detector", recipe, "size=256", "crop=0.7,1"), []
    for index in range(len(task)):
        torch.manual_seed(index)
        image, labels, targets = task.example(index, np.random.default_rng(index))
        box = anchors.decode(anchors.anchors_of(256, 256), targets)[labels == anchors.FACE][0]
        for face in listed.detect(image.contiguous().numpy())[0].faces[:1]:
            right.append(math.dist(face.box.centre, box[:2] + box[2:] / 2) < box[2] / 4)
    assert len(right) >= 8
    assert all(right)


def test_mirrored_close_ups_keep_their_points_left_to_right(people):
    task = task_for(people, "landmarks", "small")
    examples = [task.example(0, np.random.default_rng(seed)) for seed in range(20)]
    points = [points for _, face, _, points, _ in examples if face]
    assert 10 < len(points) < 20
    assert all(p[0] < p[2] and p[6] < p[8] for p in points)


def test_vgg_starts_from_torchvisions_ssd(people, tmp_path):
    ssd = torchvision.models.detection.ssd.SSDFeatureExtractorVGG(_vgg_features(), False)
    weights = {f"backbone.{name}": value for name, value in ssd.state_dict().items()}
    task = task_for(people, "detector", "paper")
    task.adopt(network := task.objective().network, weights, tmp_path)
    images = torch.randn(1, 3, 64, 64)
    with torch.no_grad():
        expected = ssd.extra[0](ssd.features(images * tensor(DEVIATION)[:, None, None]))
        assert torch.allclose(network.trunk(images)[2], expected, rtol=1e-3, atol=1e-3)
    with pytest.raises(SettingsError, match="another network"):
        task.adopt(network, {"backbone.features.0.weight": images}, tmp_path)


def _vgg_features():
    return torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])


@pytest.mark.parametrize(
    ("job", "recipe"),
    [
        ("embedder", "paper"),
        ("embedder", "paper-inception"),
        ("detector", "paper"),
        ("landmarks", "paper"),
    ],
)
def test_a_full_size_network_gives_the_same_in_the_runtime_and_quantises(
    people, faces, tmp_path, job, recipe
):
    torch.manual_seed(0)
    task = task_for(people, job, recipe)
    network = task.objective().network
    kind = type(task.card(name="a", file="a", channels="rgb", mean=DEVIATION, deviation=DEVIATION))
    card = read_json(kind, publish(task, network, tmp_path, "full"))
    model = Model(card, tmp_path / card.file, tmp_path)
    graph = model.graph("fp32")

    height, width = (96, 160) if job == "detector" else (task.size, task.size)
    image = np.pad(faces.grace, [(0, 100), (0, 100), (0, 0)])[:height, :width].copy()
    (actual,) = sessions.runner(graph)([image])
    with torch.no_grad():
        expected = [part[0] for part in network(normalised(torch.from_numpy(image)[None]))]
    if job == "embedder":
        assert np.abs(actual[0] - expected[0].numpy()).max() < 1e-3 * expected[0].abs().max()
    else:
        scores, offsets = actual
        assert scores == pytest.approx(expected[0].sigmoid().numpy(), abs=1e-4)
        for anchor in range(len(scores) - 1, -1, -37):
            chosen = Candidates(np.array([anchor]), scores[[anchor]], offsets[[anchor]])
            (face,) = detection.decode(card, View.whole(Frame.of_image(image)), chosen)
            if job == "detector":
                box = anchors.decode(anchors.anchors_of(height, width), expected[1])[anchor]
                assert face.box == pytest.approx(box.tolist(), abs=0.01)
            else:
                assert np.ravel(face.landmarks) == pytest.approx(128 * expected[2], abs=0.01)

    prepared = onnx.load_from_string(graph)
    assert prepared.graph.input[0].type.tensor_type.shape.dim[0].dim_param == "batch"
    tensors = dense_layer_inputs(prepared)
    lowered = model.with_ranges(dict.fromkeys(tensors, 8.0)).graph("int8-fp16")
    assert b"QuantizeLinear" in lowered
    assert violations(onnx.load_from_string(lowered)) == []
