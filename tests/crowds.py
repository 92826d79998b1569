"""Embeddings of people who do not exist, spread as a model's are."""

import numpy as np

from sightlist_calibration.vectors import unit


def like(embeddings, count, seed=0):
    """With the mean and covariance of these."""
    root = np.linalg.cholesky(np.cov(embeddings.T) + 1e-9 * np.eye(embeddings.shape[1]))
    noise = np.random.default_rng(seed).standard_normal((count, len(root)), np.float32)
    return unit(noise @ root.T.astype(np.float32) + embeddings.mean(axis=0).astype(np.float32))


def around(card, count, seed=0):
    """With a card's mean, for tests that have no data."""
    noise = np.random.default_rng(seed).standard_normal((count, card.dimensions), np.float32)
    return unit(unit(noise) + np.array(card.mean_embedding, np.float32))


def save(path, embeddings, prefix="filler"):
    np.savez(path, names=[f"{prefix}{n}" for n in range(len(embeddings))], embeddings=embeddings)
    return path
