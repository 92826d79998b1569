"""Reports as text."""

from collections.abc import Iterator, Mapping, Sequence

from sightlist.evaluation.folder import FolderReport
from sightlist.evaluation.ijb import IjbReport
from sightlist.evaluation.lfw import LfwReport
from sightlist.evaluation.reports import Report, populations, searches, verifications
from sightlist.evaluation.video import VideoReport
from sightlist.evaluation.widerface import WiderFaceReport
from sightlist_calibration.metrics import Curve, Share

type Table = tuple[Sequence[str], Sequence[Sequence[object]]]
"""Headings and rows."""

_RANKS = (1, 5, 10)
_RATES = [float(f"1e-{power}") for power in range(6, 0, -1)]


def tables(report: Report) -> Iterator[Table]:
    match report:
        case LfwReport():
            yield from _lfw(report)
        case WiderFaceReport():
            yield _facts({"Images": report.images, "Absent, not scored": report.absent})
            rows = [(name, f"{v.faces:,}", f"{v.ap:.4f}") for name, v in report.levels.items()]
            yield ("Level", "Faces", "AP"), rows
        case IjbReport():
            yield _ijb(report)
        case FolderReport():
            yield from _folder(report)
        case VideoReport():
            yield from _video(report)
    if curves := verifications(report):
        yield _curves("1:1", "TAR at", curves)
    if found := searches(report):
        yield _curves("1:N", "TPIR at", {label: s.tpir_at_fpir for label, s in found.items()})
        ranks = [
            (label, *(_percent(s.cmc[rank - 1] if s.cmc else None) for rank in _RANKS))
            for label, s in found.items()
        ]
        yield ("CMC", *(f"Rank {rank}" for rank in _RANKS)), ranks


def _lfw(report: LfwReport) -> Iterator[Table]:
    yield _facts(
        {
            "Pairs": report.pairs,
            "Photos": report.photos,
            "Refused photos": report.refused_photos,
            "Pairs with one, taken as non-matches": report.refused_pairs,
        }
    )
    kinds = zip(verifications(report), (report.fitted, report.raw), strict=True)
    rows = [(label, _percent(s.accuracy), _percent(s.standard_error)) for label, s in kinds]
    yield (f"{len(report.raw.folds)} folds", "Accuracy", "Standard error"), rows


def _ijb(report: IjbReport) -> Table:
    facts = {"Images": report.images, "Templates": report.templates}
    if wild := report.end_to_end:
        facts |= {
            "Probe images": wild.images,
            "Refused probe images": wild.refused_images,
            "Probes with no image left": wild.refused_templates,
        }
    return _facts(facts)


def _folder(report: FolderReport) -> Iterator[Table]:
    yield _facts(
        {
            "Listed at a time": report.listed,
            "False-alert rate asked for": f"{100 * report.false_alert_rate:g}%",
            "Threshold": report.threshold,
        }
    )
    rows = [
        (label, f.people, f.files, f.refused, _share(f.false_alerts), _share(f.misses))
        for label, f in populations(report).items()
    ]
    yield ("", "People", "Files", "Refused", "False alerts (95%)", "Misses (95%)"), rows


def _video(report: VideoReport) -> Iterator[Table]:
    scores = report.tracking
    yield _facts(
        {
            "Frames analysed": f"{report.analysed:,} of {report.frames:,}",
            "IDF1": f"{scores.idf1:.3f}",
            "IDR": f"{scores.idr:.3f}",
            "IDP": f"{scores.idp:.3f}",
            "Switches": scores.switches,
            "Missed boxes": f"{scores.missed_boxes:,} of {scores.truth_boxes:,}",
            "Extra boxes": scores.extra_boxes,
        }
    )
    if alerts := report.alerts:
        missed = f": {', '.join(alerts.missed)}" if alerts.missed else ""
        slowest, middle = [*alerts.seconds_to_alert.values()], alerts.median_seconds_to_alert
        delay = f"median {middle:.2f} s, slowest {max(slowest):.2f} s" if slowest else "-"
        yield _facts(
            {
                "Listed": alerts.listed,
                "Listed people missed": f"{len(alerts.missed)} of {alerts.present}{missed}",
                "Repeated alerts": alerts.repeats,
                "False alerts": f"{alerts.false_alerts}, {alerts.unlabelled} on unlabelled faces",
                "False alerts an hour": f"{alerts.false_alerts_an_hour:.1f}, "
                f"from {report.seconds:,.0f} s of video",
                "Time to alert": delay,
            }
        )


def _curves(title: str, measure: str, curves: Mapping[str, Curve]) -> Table:
    rates = [rate for rate in _RATES if any(rate in curve.found for curve in curves.values())]
    rows = [
        (label, f"{c.mates:,}", f"{c.strangers:,}", *(_percent(c.found.get(r)) for r in rates))
        for label, c in curves.items()
    ]
    return (title, "Mates", "Strangers", *(f"{measure} {rate:g}" for rate in rates)), rows


def _facts(facts: Mapping[str, object]) -> Table:
    return ("", ""), [(k, f"{v:,}" if isinstance(v, int) else v) for k, v in facts.items()]


def _share(share: Share) -> str:
    if not share.trials:
        return "-"
    interval = f"{_percent(share.low)} to {_percent(share.high)}"
    return f"{share.count:,} of {share.trials:,}, {_percent(share.rate)} ({interval})"


def _percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.2%}"
