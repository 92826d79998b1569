"""The survey's classical methods on LFW's pairs, beside the default embedder.

Usage: python -m benchmarks.classical

They see the runtime's aligned crops, in grey. As in `sightlist evaluate lfw`, each fold is scored
by a model fitted on the people of the other folds, and a pair with a refused photo is a non-match.
"""

import cv2
import numpy as np
from skimage.feature import local_binary_pattern
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from sightlist import InputError, Sightlist
from sightlist.evaluation.lfw import judged, read_pairs
from sightlist.evaluation.photos import subjects
from sightlist_calibration.matching import pair_scores
from sightlist_calibration.space import fit_space
from sightlist_calibration.vectors import unit
from sightlist_export.progress import quietly
from tests import datasets

SIDE, CELL, PATTERNS = 56, 8, 59
COMPONENTS = 200


def pixels(crops):
    flat = crops.reshape(len(crops), -1).astype(np.float32)
    return unit(flat - flat.mean(axis=1, keepdims=True))


def histograms(crops):
    """Of uniform local binary patterns, in 7 by 7 regions."""
    codes = np.array([local_binary_pattern(crop, 8, 2, "nri_uniform") for crop in crops], int)
    region = np.arange(SIDE) // CELL
    bins = codes + PATTERNS * (region[:, None] * (SIDE // CELL) + region)
    length = PATTERNS * (SIDE // CELL) ** 2
    return np.array([np.bincount(b.ravel(), minlength=length) for b in bins], np.float32)


def principal(features, fit, whiten=False):
    pca = PCA(min(COMPONENTS, fit.sum() // 3), whiten=whiten, random_state=0)
    return pca.fit(features[fit]).transform(features)


def with_mates(people, fit):
    """Only people with several photos show how one face varies."""
    return fit & (np.bincount(people, fit)[people] > 1)


# Each method learns from the rows `fit`, and scores the pairs of rows `left` and `right`.
def eigenfaces(features, people, fit, left, right):
    return pair_scores(unit(principal(features, fit, whiten=True)), left, right)


def fisherfaces(features, people, fit, left, right):
    reduced, rows = principal(features, fit), with_mates(people, fit)
    lda = LinearDiscriminantAnalysis().fit(reduced[rows], people[rows])
    return pair_scores(unit(lda.transform(reduced)), left, right)


def chi_square(features, people, fit, left, right):
    a, b = features[left], features[right]
    return -((a - b) ** 2 / np.maximum(a + b, 1)).sum(axis=1)


def joint_bayesian(features, people, fit, left, right):
    """The log-likelihood ratio when a face is a person plus a variation, both Gaussian.

    The two covariances are the scatter between and within people, not refined by EM.
    """
    reduced, rows = principal(np.sqrt(features), fit).astype(float), with_mates(people, fit)
    lda = LinearDiscriminantAnalysis(solver="lsqr").fit(reduced[rows], people[rows])
    within = lda.covariance_ * rows.sum() / (rows.sum() - len(lda.classes_))
    between = np.cov(lda.means_.T)
    total = between + within
    same = np.linalg.inv(np.block([[total, between], [between, total]]))
    apart = np.kron(np.eye(2), np.linalg.inv(total))
    joined = np.hstack([reduced[left], reduced[right]])
    return ((joined @ (apart - same)) * joined).sum(axis=1)


def cosine(features, people, fit, left, right):
    return pair_scores(fit_space(features[fit], people[fit]).apply(features), left, right)


METHODS = {
    "Eigenfaces": ("pixels", eigenfaces),
    "Fisherfaces": ("pixels", fisherfaces),
    "LBP, chi-square": ("patterns", chi_square),
    "Joint Bayesian on LBP": ("patterns", joint_bayesian),
    "SFace": ("embeddings", cosine),
}


class Protocol:
    """A pairs file, as rows of its photos."""

    def __init__(self, file=None):
        folds = read_pairs(datasets.root() / "lfw", file)
        every = [pair for fold in folds for pair in fold]
        self.photos = sorted({photo for pair in every for photo in pair[:2]})
        self.people = np.unique([photo.parent.name for photo in self.photos], False, True)[1]
        rows = {photo: row for row, photo in enumerate(self.photos)}
        self.left, self.right = np.array([(rows[p.left], rows[p.right]) for p in every]).T
        self.same = np.array([pair.same for pair in every])
        self.folds = np.split(np.arange(len(every)), len(folds))

    def judge(self, method, features, usable):
        left, right, people = self.left, self.right, self.people

        def scores_for(fold):
            fit = usable & ~np.isin(people, people[[left[fold], right[fold]]])
            scores = method(features, people, fit, left, right)
            return np.where(usable[left] & usable[right], scores, -np.inf)

        return judged(scores_for, self.same, self.folds, quietly)


def accuracies(protocol):
    """Each method's name and `PairScores`."""
    count = len(protocol.photos)
    crops, usable = np.zeros((count, SIDE, SIDE), np.uint8), np.zeros(count, bool)
    with Sightlist(device="cpu") as sightlist:
        engine = sightlist.runtime.engine
        embeddings = np.zeros((count, engine.embedder.dimensions), np.float32)
        for row, subject in enumerate(subjects(sightlist, protocol.photos, quietly)):
            if not isinstance(subject, InputError):
                (crop,) = engine.backend.download([subject.looks[0].crop]).result()
                grey = cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY)
                crops[row] = cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
                embeddings[row], usable[row] = subject.looks[0].embedding, True
    features = {"pixels": pixels(crops), "patterns": histograms(crops), "embeddings": embeddings}
    for name, (kind, method) in METHODS.items():
        yield name, protocol.judge(method, features[kind], usable)


def show(name, scores, more=""):
    print(f"{name:32} {scores.accuracy:.1%} ± {scores.standard_error:.1%}{more}", flush=True)


if __name__ == "__main__":
    for result in accuracies(Protocol()):
        show(*result)
