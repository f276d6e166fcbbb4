"""A run's images, each kept once under its hash."""

import base64
import hashlib
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path

from judge.errors import InputError
from judge.files import SpillStore, write_bytes
from judge.messages import Image, markers_in
from judge.types import Sample

IMAGES = "images"
"""The folder, within a run's, that holds them."""

_SIGNATURES = {b"\x89PNG\r\n\x1a\n": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif"}


class ImageStore:
    """The bytes wait in a temporary file, or lie in the `folder` of a finished run."""

    def __init__(self, folder: Path | None = None) -> None:
        self.used: set[Image] = set()
        self._folder = folder
        self._spill: SpillStore | None = None
        self._known: dict[str, Image] = {}

    def add(self, data: bytes) -> Image:
        """Raises ValueError for what no judge can be shown."""
        formats = [name for start, name in _SIGNATURES.items() if data.startswith(start)]
        if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
            formats = ["webp"]
        if not formats:
            raise ValueError("is not a PNG, JPEG, GIF or WebP image")
        image = Image(hashlib.sha256(data).hexdigest(), f"image/{formats[0]}")
        if image.marker not in self._known:
            if self._spill is None:
                self._spill = SpillStore()
            self._spill.put(image.sha256, base64.b64encode(data) + b"\n")
            self._known[image.marker] = image
        return image

    def shown_in(self, texts: Iterable[str]) -> list[Image]:
        """The known images whose markers the texts hold, without their bytes."""
        markers = markers_in(texts) if self._known else []
        return [self._known[marker] for marker in markers if marker in self._known]

    def attached(self, sample: Sample) -> Sample:
        """A sample that has just been read, with the images that its texts show."""
        if self._known:
            said = (message.content for message in sample.messages)
            sample.images = self.shown_in(
                chain(sample.input, sample.output, sample.baseline or (), said)
            )
        return self.filled(sample)

    def filled(self, sample: Sample) -> Sample:
        """The sample with its images' bytes."""
        if not sample.images:
            return sample
        self._known.update((image.marker, image) for image in sample.images)
        return replace(sample, images=[replace(i, data=self._read(i)) for i in sample.images])

    def write(self, run_folder: Path) -> None:
        """Those of the samples that were `used`."""
        for image in self.used:
            (run_folder / IMAGES).mkdir(exist_ok=True)
            write_bytes(run_folder / IMAGES / Path(image.file_name).name, self._read(image))

    def close(self) -> None:
        if self._spill is not None:
            self._spill.close()

    def _read(self, image: Image) -> bytes:
        if self._spill is not None and (line := self._spill.get(image.sha256)):
            return base64.b64decode(line)
        if self._folder is None:
            raise InputError(f"the bytes of {image.marker} are not at hand")
        return stored_image(self._folder, image)


def stored_image(run_folder: Path, image: Image) -> bytes:
    """Raises InputError unless the run's folder holds the very image."""
    path = run_folder / IMAGES / Path(image.file_name).name
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if hashlib.sha256(data).hexdigest() != image.sha256:
        raise InputError(f"{path}: damaged (its hash is not its name)")
    return data
