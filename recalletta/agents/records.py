"""Reading the JSON records of a transcript in bounded memory, compressed or not."""

import io
import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
import zstandard

from recalletta import files
from recalletta.errors import RecallettaError
from recalletta.model import Json

MAX_RECORD_BYTES = 64 * 2**20
MAX_DOCUMENT_BYTES = 256 * 2**20
_BUFFER = 2**18
_TAIL_BYTES, _TAIL_LINES = 2**17, 16

_decode = msgspec.json.Decoder().decode


class Record(NamedTuple):
    """One line, or one item of a document, with its place in the file."""

    start: int  # orders the records of a file: the byte offset, or the index in a document
    end: int  # the size that the file had reached with this record
    data: Json | None  # None if it is not a JSON object, or is too large


def is_compressed(path: Path) -> bool:
    """Return whether a file's name says that it is compressed with Zstandard."""
    return path.suffix.lower() == ".zst"


def parse(data: bytes) -> Json | None:
    """Parse a JSON object, or return None if the data is anything else.

    Invalid bytes, lone surrogates and raw control characters are tolerated.
    """
    try:
        value = _decode(data)
    except (ValueError, RecursionError):
        try:
            value = json.loads(files.decode(data, "replace"), strict=False)
        except (ValueError, RecursionError):
            return None
    return value if isinstance(value, dict) else None


def read_json_lines(path: Path, offset: int = 0) -> Iterator[Record]:
    """Yield a record for each line from the byte `offset` on, decompressing a `.zst` file.

    A broken or oversized line is a record with no data, and a blank line is skipped. An unfinished
    last line is left for the next reading.
    """
    with io.BufferedReader(io.FileIO(path), _BUFFER) as file:
        stream = _open_utf8_stream(path, file, offset)
        while line := stream.readline(MAX_RECORD_BYTES):
            start, offset = offset, offset + len(line)
            if len(line) < MAX_RECORD_BYTES or line.endswith(b"\n"):
                data = parse(line)
                if data is None and not line.endswith(b"\n"):
                    return
                if data is not None or line.strip():
                    yield Record(start, offset, data)
                continue
            while not line.endswith(b"\n"):
                if not (line := stream.readline(_BUFFER)):
                    return
                offset += len(line)
            yield Record(start, offset, None)


def has_partial_last_line(path: Path, offset: int) -> bool:
    """Return whether part of a line follows the last record, which ended at `offset`."""
    with io.BufferedReader(io.FileIO(path), _BUFFER) as file:
        return any(
            map(
                bytes.strip, iter(partial(_open_utf8_stream(path, file, offset).read, _BUFFER), b"")
            )
        )


def _open_utf8_stream(path: Path, file: "io.BufferedReader[io.FileIO]", offset: int) -> BinaryIO:
    """Return the file's content, decompressed and as UTF-8, positioned at `offset`."""
    if is_compressed(path):
        reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
        reader.seek(offset)
        return io.BufferedReader(reader, _BUFFER)
    stream: BinaryIO = file
    if files.bom_and_codec(file.peek(4))[1] != "utf-8":
        stream = io.BytesIO(read_whole_file(path))
    stream.seek(offset)
    return stream


def read_last_records(path: str) -> list[Json]:
    """Return the last few records of a file, newest first, or none if it cannot be read.

    This is for hooks, which must neither wait nor fail.
    """
    try:
        if not os.path.isfile(path):
            return []
        with Path(path).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = file.read(_TAIL_BYTES).split(b"\n")[-_TAIL_LINES:]
    except OSError:
        return []
    return [record for line in reversed(lines) if (record := parse(line))]


def read_json_document(path: Path) -> Json | None:
    """Return a whole file as one JSON object, or None if it is not one."""
    return parse(read_whole_file(path))


def read_whole_file(path: Path) -> bytes:
    """Return a file's content as UTF-8. Raise `RecallettaError` if it is over the size limit."""
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        limit = MAX_DOCUMENT_BYTES // 2**20
        raise RecallettaError(f"it must be read whole, and is over the limit of {limit} MiB")
    bom, codec = files.bom_and_codec(data := path.read_bytes())
    return data.removeprefix(bom) if codec == "utf-8" else files.decode(data, "replace").encode()
