"""The rule that assigns a file or a table row to one person. It performs no I/O."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from sightlist import names
from sightlist.arrays import Floats
from sightlist.errors import InputError
from sightlist.lists import DEFAULT_LIST, ConflictPolicy
from sightlist.lists.expiry import written
from sightlist.results import Conflict, Terms
from sightlist.store.lookup import describe_namesakes
from sightlist.tracking.template import AGREEMENT
from sightlist_calibration.cohort import OffsetModel, compute_score_matrix
from sightlist_calibration.vectors import unit
from sightlist_export.card import EmbedderCard

_POLICY_EFFECTS = {
    "update": "change the entry",
    "add": "add it anyway",
    "namesake": "enroll another person of this name",
}


@dataclass(eq=False)
class Identity:
    """A listed person. `id` is None until they are stored."""

    id: int | None
    name: str
    terms: Terms
    digests: set[str] = field(default_factory=set)
    """The SHA-256 of each enrolled file."""
    template_sum: Floats | None = None
    """The sum of the files' `EnrollmentRequest.template`; None without vectors of this embedder."""

    def add_file(self, sha256: str, template: Floats | None) -> None:
        self.digests.add(sha256)
        if template is not None:
            self.template_sum = template + (0 if self.template_sum is None else self.template_sum)


class EnrollmentRequest(NamedTuple):
    name: str
    terms: Terms
    sha256: str | None = None
    """None for a table row without a photo."""
    template: Floats | None = None
    """The file's unit vector times its quality. None if the file was known, so not embedded."""
    person_id: int | None = None
    """Selects a stored person. With `group_id` it may be another store's, so need not exist."""
    group_id: str | None = None
    """A table's id for the person: one name with two group ids is two people."""
    is_exported: bool = False
    """The file is a crop from `people export`, whose face and expiry were accepted before."""


class Assignment(NamedTuple):
    identity: Identity
    changed_terms: Terms
    adds_file: bool


class ConflictError(InputError):
    """The request contradicts a listed person of the same name."""

    def __init__(
        self, message: str, identities: Sequence[Identity], choices: list[ConflictPolicy]
    ) -> None:
        person_ids = [identity.id for identity in identities if identity.id is not None]
        self.conflict = Conflict(message, person_ids, choices)
        advice = ", or ".join(
            f"--on-conflict {choice} to {_POLICY_EFFECTS[choice]}" for choice in choices
        )
        if len(identities) > 1:
            advice = ", or ".join(
                filter(None, ["the id of one (--id, or a table's column 'sightlist id')", advice])
            )
        super().__init__(f"{message}. Give {advice}" if advice else message)


class FaceMatcher(NamedTuple):
    """Decides whether files of one name show one person."""

    cohort: OffsetModel
    min_score: float

    @classmethod
    def from_card(cls, card: EmbedderCard) -> "FaceMatcher":
        return cls(card.create_cohort(), _get_min_score(card))

    def match_all(self, templates: Sequence[Floats]) -> NDArray[np.bool_]:
        """`[count, count]`: whether each pair matches. A template always matches itself."""
        scores = compute_score_matrix(self.cohort, unit(np.array(templates)))
        return (scores >= self.min_score) | np.eye(len(scores), dtype=bool)

    def is_match(self, first: Floats, second: Floats) -> bool:
        return bool(self.match_all([first, second])[0, 1])


def _get_min_score(card: EmbedderCard) -> float:
    """Return the normalized score below which two files are taken to show different people.

    It is the 1st percentile of the card's mated scores. Half their median caps it, for cards that
    were measured on photos of one session. An unmeasured card gets the tracker's threshold.
    """
    if not card.mate_scores:
        return AGREEMENT
    first_percentile, median = np.percentile(card.mate_scores, (1, 50))
    return float(min(first_percentile, median / 2))


def make_template(vectors: Floats, qualities: Sequence[float]) -> Floats:
    """Fuse one file's `[faces, dimensions]` vectors, weighted as the gallery weights files."""
    weights = np.maximum(qualities, 1e-3)
    return cast(Floats, unit(weights @ vectors) * weights.max())


def has_expired(terms: Terms) -> bool:
    expires = terms.get("expires")
    return expires is not None and expires <= datetime.now(UTC)


def format_term(key: str, value: Any) -> str:
    if key == "expires":
        return written(value) if value else "never"
    return "" if value is None else str(value)


class IdentityResolver:
    """One instance serves one run, and remembers which person each `group_id` resolved to."""

    def __init__(self, matcher: FaceMatcher) -> None:
        self._matcher = matcher
        self._groups_by_name_key: dict[str, dict[str, Identity]] = {}

    def assign(
        self, request: EnrollmentRequest, namesakes: list[Identity], policy: ConflictPolicy
    ) -> Assignment:
        """Apply `request` to one of `namesakes`, the people of its name, or append a new person.

        Raises `InputError` or `ConflictError`, and then leaves `namesakes` unchanged.
        """
        groups: dict[str, Identity] = {}
        if request.group_id is not None:
            groups = self._groups_by_name_key.setdefault(names.make_name_key(request.name), {})
        identity = self._select_identity(request, namesakes, groups, policy)
        if is_new := identity is None:
            if request.sha256 is None:
                raise InputError(f"{request.name} is not on the list, and has no usable photo")
            default_terms = Terms(list=DEFAULT_LIST, reason=None, expires=None)
            identity = Identity(None, request.name, default_terms)
        assert identity is not None
        changed_terms = _get_changed_terms(identity, request.terms)
        adds_file = request.sha256 is not None and request.sha256 not in identity.digests
        if adds_file:
            _require_addable(request, identity.terms | changed_terms)
            identity.add_file(cast(str, request.sha256), request.template)
        identity.terms |= changed_terms
        if is_new:
            namesakes.append(identity)
        if request.group_id is not None:
            groups[request.group_id] = identity
        return Assignment(identity, changed_terms, adds_file)

    def sort_by_consensus(self, requests: Sequence[EnrollmentRequest]) -> list[int]:
        """Return the indexes of one name's `requests`, with each group's outlier faces last.

        A new person is then defined by the majority of their files, not by the first.
        """
        templates = {
            index: request.template
            for index, request in enumerate(requests)
            if request.template is not None and not request.is_exported
        }
        outlier_indexes: set[int] = set()
        for group_id in {request.group_id for request in requests}:
            indexes = [index for index in templates if requests[index].group_id == group_id]
            if len(indexes) > 2:
                is_match = self._matcher.match_all([templates[index] for index in indexes])
                medoid_matches = is_match[is_match.sum(axis=1).argmax()]
                outlier_indexes.update(np.array(indexes)[~medoid_matches].tolist())
        return sorted(range(len(requests)), key=outlier_indexes.__contains__)

    def _select_identity(
        self,
        request: EnrollmentRequest,
        namesakes: Sequence[Identity],
        groups: dict[str, Identity],
        policy: ConflictPolicy,
    ) -> Identity | None:
        """Return the person whom `request` belongs to, or None for a new person."""
        bound = groups.get(request.group_id or "")
        selected = [i for i in namesakes if request.person_id and i.id == request.person_id]
        if bound:
            candidates = [identity for identity in namesakes if _is_same(identity, bound)]
        elif selected:
            candidates = selected
        elif request.person_id and request.group_id is None:
            raise InputError(f"nobody named {request.name} has the id {request.person_id}")
        else:
            candidates = [
                identity
                for identity in namesakes
                if not any(_is_same(identity, other) for other in groups.values())
            ]
        if not candidates:
            if groups and policy != "namesake":
                self._require_distinct_face(request, list(groups.values()))
            return None

        owners = [identity for identity in candidates if request.sha256 in identity.digests]
        may_create = not (owners or bound or request.person_id or request.template is None)
        namesake_choice: list[ConflictPolicy] = ["namesake"] if may_create else []
        matches = owners or [
            identity
            for identity in candidates
            if (bound and request.is_exported) or self._is_match(request, identity)
        ]
        if not matches:
            if policy == "namesake" and may_create:
                return None
            if policy != "add":
                message = f"the face differs from that of {_describe(candidates)}"
                if len(candidates) > 1:
                    raise ConflictError(message, candidates, namesake_choice)
                if changes := _describe_changes(candidates[0], request.terms):
                    message += f", and adding it would change their {changes}"
                raise ConflictError(message, candidates, ["add", *namesake_choice])
            matches = candidates
        elif request.sha256 is not None:
            unchanged = [match for match in matches if not _get_changed_terms(match, request.terms)]
            if owners and unchanged:
                return max(unchanged, key=lambda identity: identity.name == request.name)
            if not unchanged and policy == "namesake" and may_create:
                return None
            matches = unchanged or matches
        if len(matches) > 1:
            raise ConflictError(f"this could be any of {_describe(matches)}", matches, [])

        if policy not in ("update", "add") and (
            changes := _describe_changes(matches[0], request.terms)
        ):
            message = f"this would change {_describe(matches)}: {changes}"
            raise ConflictError(message, matches, ["update", *namesake_choice])
        return matches[0]

    def _is_match(self, request: EnrollmentRequest, identity: Identity) -> bool:
        """False only if both have a template and the two differ."""
        if request.template is None or identity.template_sum is None:
            return True
        return self._matcher.is_match(request.template, identity.template_sum)

    def _require_distinct_face(self, request: EnrollmentRequest, others: list[Identity]) -> None:
        """Reject one name and face under two ids, as when the `id` column numbers the rows."""
        if request.template is None or request.is_exported:
            return
        for other in others:
            if other.template_sum is not None and self._is_match(request, other):
                message = (
                    f"another row has this name and face, but a different id; if both are "
                    f"{request.name}, give them one id or delete the id column"
                )
                raise ConflictError(message, [other], ["namesake"])


def _require_addable(request: EnrollmentRequest, terms: Terms) -> None:
    if request.template is None:
        raise InputError(f"this file is enrolled for another person named {request.name}")
    if has_expired(terms) and not request.is_exported:
        raise InputError(
            f"the expiry {format_term('expires', terms['expires'])} has passed, so {request.name} "
            "would never be matched; give a later expiry, or 'never'"
        )


def _get_changed_terms(identity: Identity, terms: Terms) -> Terms:
    """Return the values of `terms` that differ from the person's, ignoring case and spacing."""

    def normalize(value: object) -> object:
        return names.fold(value) if isinstance(value, str) else value

    return cast(
        Terms,
        {
            key: value
            for key, value in terms.items()
            if normalize(value) != normalize(identity.terms.get(key))
        },
    )


def _is_same(identity: Identity, other: Identity) -> bool:
    """Stored people are loaded again in each transaction, so they are compared by id."""
    return identity is other or (identity.id is not None and identity.id == other.id)


def _describe(identities: Sequence[Identity]) -> str:
    entries = describe_namesakes((identity.id, identity.terms["list"]) for identity in identities)
    return f"{identities[0].name} ({entries})"


def _describe_changes(identity: Identity, terms: Terms) -> str:
    return ", ".join(
        f"{'expiry' if key == 'expires' else key} "
        f"from '{format_term(key, identity.terms.get(key))}' to '{format_term(key, value)}'"
        for key, value in _get_changed_terms(identity, terms).items()
    )
