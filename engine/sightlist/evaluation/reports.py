"""What the five kinds of report have in common."""

from sightlist.evaluation.folder import Figures, FolderReport
from sightlist.evaluation.ijb import IjbReport
from sightlist.evaluation.lfw import LfwReport
from sightlist.evaluation.video import VideoReport
from sightlist.evaluation.widerface import WiderFaceReport
from sightlist_calibration.matching import SearchScores
from sightlist_calibration.metrics import Curve

type Report = LfwReport | WiderFaceReport | IjbReport | FolderReport | VideoReport


def populations(report: FolderReport) -> dict[str, Figures]:
    groups = {f"group {name}": figures for name, figures in report.groups.items()}
    return {"everyone": report.overall, **groups}


def verifications(report: Report) -> dict[str, Curve]:
    """The report's 1:1 results, by label."""
    match report:
        case LfwReport():
            return {"Sightlist": report.fitted.tar_at_far, "raw cosine": report.raw.tar_at_far}
        case IjbReport() if report.tar_at_far:
            return {"templates": report.tar_at_far}
        case FolderReport():
            return {label: figures.tar_at_far for label, figures in populations(report).items()}
    return {}


def searches(report: Report) -> dict[str, SearchScores]:
    """The report's 1:N results, by label."""
    match report:
        case IjbReport():
            wild = report.end_to_end.search if report.end_to_end else {}
            return report.search | {f"{name}, end to end": found for name, found in wild.items()}
        case FolderReport():
            return {label: figures.search for label, figures in populations(report).items()}
    return {}
