"""Questions about uploaded photos, which stay in memory."""

from fastapi import APIRouter, UploadFile
from starlette.formparsers import MultiPartParser

from sightlist import names
from sightlist.errors import InputError, NoFaceError
from sightlist.results import IdentifiedFace, Verification
from sightlist.server.access import OPERATOR
from sightlist.server.context import Site
from sightlist.server.guard import MAX_UPLOAD
from sightlist.video.photos import PhotoFile

router = APIRouter(tags=["queries"], dependencies=OPERATOR)

MultiPartParser.spool_max_size = MAX_UPLOAD  # or strangers' photos would be spooled to the disk


@router.post("/identify")
async def identify(site: Site, file: UploadFile) -> list[IdentifiedFace]:
    """Search the list for each face of a photo."""
    (result,) = await site.pace.run(lambda: site.sightlist.identify(_named(file)))
    if result.error and not isinstance(result.error, NoFaceError):
        raise InputError(f"{result.source}: {result.error}")
    return result.faces


@router.post("/verify")
async def verify(site: Site, a: UploadFile, b: UploadFile) -> Verification:
    """Whether two photos are of the same person."""
    return await site.pace.run(lambda: site.sightlist.verify(_named(a), _named(b)))


def _named(file: UploadFile) -> PhotoFile:
    return PhotoFile(names.printable(file.filename or "photo"), file.file.read())
