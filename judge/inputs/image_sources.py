"""Gets the bytes of an image that a row names, from nowhere that the user has not allowed."""

import base64
import binascii
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from judge.inputs.reading import current_reading
from judge.messages import Image

MAX_IMAGE_BYTES = 20_000_000

_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_FETCH_SECONDS = 30


def load_image(source: str, folder: Path | None) -> Image:
    """`source` is a data URL, an address, or a path from `folder`, where the row's file lies.

    Raises ValueError with the cause.
    """
    reading = current_reading()
    inline = source.startswith("data:")
    try:
        if reading.images is None:
            raise ValueError("this command cannot use")
        if inline:
            data = _decoded(source)
        elif source.startswith("file://"):
            data = _read(url2pathname(urlsplit(source).path), folder, reading.images_from)
        elif _ADDRESS.match(source):
            data = _fetched(source, reading.images_from)
        else:
            data = _read(source, folder, reading.images_from)
        if len(data) > MAX_IMAGE_BYTES:
            raise ValueError(f"is over the limit of {MAX_IMAGE_BYTES:,} bytes")
        return reading.images.add(data)
    except ValueError as error:
        named = (
            "an image"
            if inline or reading.images is None
            else f"the image {source.partition('?')[0][:200]!r}"
        )
        raise ValueError(f"holds {named}, which {error}") from None


def _decoded(url: str) -> bytes:
    head, _, body = url.partition(",")
    if not head.endswith(";base64"):
        raise ValueError("is not in base64")
    try:
        return base64.urlsafe_b64decode(body + "==")  # it reads the standard alphabet as well
    except binascii.Error:
        raise ValueError("is not valid base64") from None


def _read(name: str, folder: Path | None, allowed: Sequence[str]) -> bytes:
    roots = [Path(place).expanduser() for place in allowed if not _ADDRESS.match(place)]
    roots = [root.resolve() for root in ([folder, *roots] if folder else roots)]
    candidates = [(root / name.replace("\\", "/")).resolve() for root in roots]
    inside = [path for path in candidates if any(map(path.is_relative_to, roots))]
    if not inside:
        raise ValueError("is outside the data's folder. Allow its folder with --images-from DIR")
    if (path := next((path for path in inside if path.is_file()), None)) is None:
        raise ValueError("is not there")
    try:
        with path.open("rb") as file:
            return file.read(MAX_IMAGE_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None


def _fetched(address: str, allowed: Sequence[str]) -> bytes:
    import httpx

    try:
        url = httpx.URL(address)  # with any `..` resolved
        if url.scheme not in ("http", "https"):
            raise ValueError("judge cannot fetch. Save it beside the data")
        if not any(str(url).startswith(place.rstrip("/") + "/") for place in allowed):
            site = f"{url.scheme}://{url.netloc.decode()}"
            raise ValueError(f"is not fetched unless you allow it with --images-from {site}")
        data = bytearray()
        # A redirect could lead to an address that was not allowed.
        with httpx.stream("GET", url, timeout=_FETCH_SECONDS, follow_redirects=False) as reply:
            if reply.status_code != httpx.codes.OK:
                raise ValueError(f"cannot be fetched: status {reply.status_code}")
            for chunk in reply.iter_bytes():
                data += chunk
                if len(data) > MAX_IMAGE_BYTES:
                    break
        return bytes(data)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ValueError(f"cannot be fetched: {type(error).__name__}") from None
