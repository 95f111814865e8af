"""Reading the JSON records of a transcript in bounded memory, compressed or not."""

import io
import json
import os
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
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
_LONG_TAIL_BYTES = 2**22

_decode = msgspec.json.Decoder().decode
_decode_first = json.JSONDecoder(strict=False).raw_decode
_OUTERMOST_OBJECT = re.compile(rb'(?<![:,\[\s])\{"')  # an inner one follows `:`, `,` or `[`
_MAX_GLUED_GUESSES = 16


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
    last line is left for the next reading. Records with no line break between them are split.
    """
    with io.BufferedReader(io.FileIO(path), _BUFFER) as file:
        stream = _open_utf8_stream(path, file, offset)
        while line := stream.readline(MAX_RECORD_BYTES):
            start, offset = offset, offset + len(line)
            if len(line) < MAX_RECORD_BYTES or line.endswith(b"\n"):
                data = parse(line)
                if data is not None:
                    yield Record(start, offset, data)
                elif line.strip():
                    yield from _split_glued_records(line, start)
                if data is None and not line.endswith(b"\n"):
                    return
                continue
            while not line.endswith(b"\n"):
                if not (line := stream.readline(_BUFFER)):
                    return
                offset += len(line)
            yield Record(start, offset, None)


def _split_glued_records(line: bytes, offset: int) -> Iterator[Record]:
    """Yield the records of a line at `offset` that is not one JSON object.

    Two writers, or a crash, can leave records with no line break between them. A broken part is a
    record with no data, unless the line is unfinished and the rest may still come.
    """
    text = line.decode("latin-1")  # one character for each byte, so that offsets stay true
    start = 0
    while (opening := text.find("{", start)) >= 0 and not line[start:opening].strip():
        try:
            end = _decode_first(text, opening)[1]
        except (ValueError, RecursionError):
            break
        yield Record(offset + start, offset + end, parse(line[opening:end]))
        start = end
    if not (line.endswith(b"\n") and line[start:].strip()):
        return
    for guess in islice(_OUTERMOST_OBJECT.finditer(line, start + 1), _MAX_GLUED_GUESSES):
        if data := parse(line[guess.start() :]):
            yield Record(offset + start, offset + guess.start(), None)
            yield Record(offset + guess.start(), offset + len(line), data)
            return
    yield Record(offset + start, offset + len(line), None)


def read_record_at(path: Path, offset: int) -> Json:
    """Return the record that starts at `offset`, or an empty one if it is broken or gone.

    A parser's memory may hold no text, so it keeps the offset of a record that it will need again.
    """
    record = next(read_json_lines(path, offset), None)
    return (record.data or {}) if record else {}


def find_record(path: Path, field: str, value: str, before: int) -> int | None:
    """Return the offset of the last record before `before` whose `field` is `value`, or None.

    Only the lines that have the value in them are parsed.
    """
    wanted, found, offset = value.encode(errors="replace"), None, 0
    with io.BufferedReader(io.FileIO(path), _BUFFER) as file:
        stream = _open_utf8_stream(path, file, 0)
        while offset < before and (line := stream.readline(MAX_RECORD_BYTES)):
            if wanted in line:
                data = parse(line)
                in_line = [Record(offset, 0, data)] if data else _split_glued_records(line, offset)
                for record in in_line:
                    if record.start < before and (record.data or {}).get(field) == value:
                        found = record.start
            offset += len(line)
    return found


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
    lines = _read_tail(path, _TAIL_BYTES).split(b"\n")[-_TAIL_LINES:]
    return [record for line in reversed(lines) if (record := parse(line))]


def find_last_records(path: str, text: str) -> Iterator[Json]:
    """Yield the records near a file's end that contain a text, newest first, perhaps more than once.

    This is for hooks too. Megabytes are read only if the caller wants more than the last lines hold.
    """
    wanted = text.encode(errors="replace")
    for size in (_TAIL_BYTES, _LONG_TAIL_BYTES):
        lines = _read_tail(path, size).split(b"\n")
        yield from (
            record for line in reversed(lines) if wanted in line and (record := parse(line))
        )


def _read_tail(path: str, size: int) -> bytes:
    """Return the last `size` bytes of a regular file, or none if it cannot be read."""
    try:
        if not os.path.isfile(path):
            return b""
        with Path(path).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - size))
            return file.read(size)
    except OSError:
        return b""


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
