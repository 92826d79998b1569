"""Error rates of the check that refuses another person's face under an enrolled name.

Usage: python -m benchmarks.identity [EMBEDDER]

Each person's first file is the entry. FNMR is the fraction of the person's other files that are
refused, and FMR the fraction of other people's files that are accepted.
"""

import json
import sys
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

from sightlist import InputError, Sightlist
from sightlist.lists.identity import FaceMatcher
from sightlist.pipeline.queries import portrait
from tests import datasets


def list_datasets():
    def list_files(directory):
        return [sorted(person.iterdir()) for person in sorted(directory.glob("*/"))]

    return {
        "lfw": [files[:2] for files in datasets.lfw("test").values() if len(files) > 1],
        "london": list_files(datasets.root() / "london"),
        "signers": list_files(datasets.root() / "clips/signers"),
    }


def measure_error_rates(runtime, people):
    embed = partial(portrait, runtime.engine)
    results = list(runtime.each(embed, [file for files in people for file in files]))
    pairs = [
        (entry.vector, probe.vector)
        for entry, probe in zip(results[::2], results[1::2], strict=True)
        if not isinstance(entry, InputError) and not isinstance(probe, InputError)
    ]
    matcher = FaceMatcher.from_card(runtime.engine.embedder)
    is_accepted = matcher.match_all([vector for pair in pairs for vector in pair])[::2, 1::2]
    is_mated = np.eye(len(pairs), dtype=bool)
    return {
        "mated_pairs": len(pairs),
        "refused": int((~is_accepted[is_mated]).sum()),
        "non_mated_pairs": int((~is_mated).sum()),
        "accepted": int(is_accepted[~is_mated].sum()),
    }


def main():
    embedder = next(iter(sys.argv[1:]), None)
    with TemporaryDirectory() as directory, Sightlist(directory, embedder=embedder) as sightlist:
        for name, people in list_datasets().items():
            print(json.dumps({name: measure_error_rates(sightlist.runtime, people)}), flush=True)


if __name__ == "__main__":
    main()
