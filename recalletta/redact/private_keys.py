"""Detects private keys: PEM, PGP and PuTTY blocks, whole or cut off, and PEM in base64."""

from base64 import b64decode
from collections.abc import Iterator

from recalletta.redact.detector import Detector, LazyPattern, Match, SecretSpan

_BOUNDARY = LazyPattern(r"-{4,5} ?(BEGIN|END)[ A-Z0-9]{0,40}-{4,5}|PuTTY-")
_BASE64_RUN = LazyPattern(r"[A-Za-z0-9+/=]{20,}")
_LINE = LazyPattern(  # line numbers, quoting and diff signs, then a header, key data or the end
    r"""(?>[\s"',>#*|+]|-(?!--+ ?END)|\\+[nrt"]|\d{1,7}(?:[\t :|-]|\\+t|\xe2\x86\x92)"""
    r"|[\w./-]{1,200}?[:-]\d+[:-])*+"
    r"(?:(?:Proc-Type|DEK-Info|Version|Comment|Encryption|P\w+-Lines|Key-\w+|Argon2-\w+):[^\n\\]*"
    r"|((?:Private-MAC: )?(?:[A-Za-z0-9+/=]|\\/){20,}|-+ ?END[ A-Z0-9]+-{4,5}"
    r"""|(?![A-Z]?[a-z]*\b(?![=\w]))[A-Za-z0-9+/=]{4,}(?=$|[\r\n"'\\]| ?-----)))"""
)


def _find_private_key(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the private key that starts at the matched BEGIN line.

    The span runs to the END line, or for a key that was cut off to its last line of key data.
    """
    mark = _BOUNDARY.search(data, match.end(), match.end() + 20_000)
    if mark and mark[1] == b"END":
        body = data[match.end() : mark.start()]
        if sum(map(len, _BASE64_RUN.findall(body))) * 3 > len(body):
            yield match.start(), mark.end(), "private-key"
            return
    end = 0  # of the last line of key data, if there is any
    position = match.end()
    while line := _LINE.match(data, position):
        position = line.end()
        if line[1] and line[1].startswith(b"--"):
            if end:  # the END line belongs to the key only if there was key data
                end = position
            break
        if line[1]:
            end = position
    if end:
        yield match.start(), end, "private-key"


def _find_key_ending(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the lines of key data before a matched END line, for a key whose start was cut off."""
    start = position = match.start()
    for line in reversed(data[max(0, start - 8000) : start].splitlines(keepends=True)):
        position -= len(line)
        if (run := _BASE64_RUN.search(line)) and b"-----" not in line:
            start = position + run.start()
        elif b"-----" in line or match.start() - position > 60:
            break
    if start < match.start():
        yield start, match.end(), "private-key"


def _find_encoded_key(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield a base64-encoded PEM block, unless it holds a certificate or a public key."""
    if b"PRIVATE" in b64decode(match[1]):
        yield match.start(), _ENCODED.match(data, match.start()).end(), "private-key"


_ENCODED = LazyPattern(r"[A-Za-z0-9+/]*=*")
_KEY = r"[A-Z0-9 ]{0,30}(?:PRIVATE|SECRET) KEY(?: BLOCK)? ?-{4,5}"
DETECTORS = [
    # -----BEGIN RSA PRIVATE KEY-----, or PuTTY's first line
    Detector(rf"-{{4,5}} ?BEGIN {_KEY}|PuTTY-User-Key-File-\d: [\w@.-]+", _find_private_key),
    # -----END RSA PRIVATE KEY-----
    Detector(rf"-{{4,5}} ?END {_KEY}", _find_key_ending),
    # "-----BEGIN " in base64
    Detector(r"(LS0tLS1CRUdJTi[A-Za-z0-9+/]{30})", _find_encoded_key),
]
