"""The one user data checker, for the handler, lint and CDK. Messages never quote the text: it may hold secrets."""

import base64
import email
import email.errors
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto


class Reader(Enum):
    """What will read the user data."""

    BATCH = auto()
    AMAZON_LINUX_2 = auto()
    AMAZON_LINUX_2023 = auto()
    BOTTLEROCKET = auto()
    WINDOWS = auto()
    # A custom AMI, or a family newer than this code.
    ANYTHING = auto()

    @classmethod
    def of_ami_type(cls, ami_type: str) -> "Reader":
        families = {
            "AL2": cls.AMAZON_LINUX_2,
            "AL2023": cls.AMAZON_LINUX_2023,
            "BOTTLEROCKET": cls.BOTTLEROCKET,
            "WINDOWS": cls.WINDOWS,
        }
        return families.get(ami_type.partition("_")[0].upper(), cls.ANYTHING)


@dataclass(frozen=True)
class Fault:
    # Completes a sentence that starts with "The user data".
    cause: str
    fix: str
    # False when AWS may well put up with it.
    certain: bool = True
    line: int | None = None

    def __str__(self) -> str:
        return f"The user data {self.cause}. {self.fix}"


_WRAP = (
    "Start it with 'MIME-Version: 1.0' and 'Content-Type: multipart/mixed; boundary=...', "
    "and make the script a text/x-shellscript part."
)
_GZIP = b"\x1f\x8b"
_MULTIPART_HEADER = re.compile(r"^([ \t]*)Content-Type:\s*multipart/", re.IGNORECASE | re.MULTILINE)
_BOOTSTRAP = re.compile(r"^[ \t]*(?:(?:sudo|bash|sh) +)*/etc/eks/bootstrap\.sh", re.MULTILINE)
_INDENTED_BOUNDARY = re.compile(r"^[ \t]+--\S", re.MULTILINE)


def decode(encoded: str) -> str | None:
    """None for what is not base64 of text, such as a compressed archive."""
    try:
        return base64.b64decode("".join(encoded.split()), validate=True).decode()
    except ValueError:
        return None


def check_encoded(encoded: str, reader: Reader) -> Fault | None:
    text = decode(encoded)
    if text is not None or reader is Reader.ANYTHING:
        return check(text or "", reader)
    try:
        content = base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError:
        return Fault("is not base64", "Encode it, as Fn::Base64 does.")
    if content.startswith(_GZIP):
        return Fault("is compressed with gzip", "AWS merges it with user data of its own, so give it uncompressed.")
    # A stray byte in a comment may do no harm, if the rest is sound.
    fault = check(content.decode(errors="replace"), reader)
    return fault or Fault("is not UTF-8 text", "Save it as UTF-8.", certain=False)


def check(text: str, reader: Reader) -> Fault | None:
    if not text.strip() or reader is Reader.ANYTHING:
        return None
    if reader is Reader.BOTTLEROCKET:
        return _check_toml(text)
    if reader is Reader.WINDOWS:
        return _check_powershell(text)
    fault = _check_mime(text)
    is_node_config = (
        "node.eks.aws" in text and not _MULTIPART_HEADER.search(text) and not text.lstrip().startswith("#!")
    )
    if fault and reader is Reader.AMAZON_LINUX_2023 and is_node_config:
        fix = "Make it an application/node.eks.aws part of a MIME multipart document."
        return Fault("is a bare NodeConfig, which EKS may refuse", fix, certain=False)
    if not fault and reader is Reader.AMAZON_LINUX_2023 and _BOOTSTRAP.search(text):
        fix = "Remove the call, and give its options as a NodeConfig part."
        return Fault("calls bootstrap.sh, which Amazon Linux 2023 does not have", fix, certain=False)
    return fault


def _check_mime(text: str) -> Fault | None:
    message = email.message_from_string(text)
    if message.is_multipart() and message.get_content_maintype() == "multipart":
        if any(isinstance(defect, email.errors.CloseBoundaryNotFoundDefect) for defect in message.defects):
            return Fault("is MIME multipart without its end", "End it with the line --BOUNDARY--.", certain=False)
        return None
    header = _MULTIPART_HEADER.search(text)
    if header is None or text.lstrip().startswith("#!"):
        return Fault("is not MIME multipart", _WRAP)
    if header[1] or _INDENTED_BOUNDARY.search(text):
        return Fault("is not MIME multipart, because it is indented", "Start headers and boundaries in column 1.")
    if message.get_content_maintype() != "multipart":
        return Fault(
            "is not MIME multipart, because a blank line or other text comes before its Content-Type",
            "Start it with the headers, and leave no blank line between them.",
        )
    if message.get_boundary() is None:
        return Fault("is not MIME multipart, because it declares no boundary", "Add boundary=... to Content-Type.")
    return Fault(
        "is not MIME multipart, because no line opens a part",
        "Put two hyphens and the declared boundary on a line before each part.",
    )


def _check_toml(text: str) -> Fault | None:
    try:
        settings = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # Before Python 3.14, tomllib gives the place only in its message.
        place = re.search(r" \(at (?:line ([0-9]+))?.*\)$", str(error))
        cause, line = f"is not TOML{place[0] if place else ''}", int(place[1]) if place and place[1] else None
        return Fault(cause, "Bottlerocket takes only settings, in TOML.", line=line)
    except RecursionError:
        return Fault("nests too deeply to be checked", "Flatten it.", certain=False)
    for form, fix in (*_doubtful_spellings(text), *_mixed_arrays(settings)):
        return Fault(f"is TOML with {form}, which EKS may reject", fix, certain=False)
    return None


def _doubtful_spellings(toml: str) -> Iterator[tuple[str, str]]:
    """Parsing loses these, so the text is scanned. It must be valid TOML."""
    position, depth, in_value = 0, 0, False
    while position < len(toml):
        character, end = toml[position], position + 1
        if character == "#":
            newline = toml.find("\n", position)
            end = len(toml) if newline < 0 else newline
        elif character in "\"'":
            end, has_escaped_quote = _scan_string(toml, position)
            # Left of any equals sign, only a header has brackets.
            if depth and not in_value:
                yield (
                    "a quoted key in a table header",
                    "Move the quoted part out of the header, into the keys below it.",
                )
            if has_escaped_quote:
                yield "an escaped quote", "Put that string in single quotes, where a double quote needs no escape."
        elif character in "[{]}":
            depth += 1 if character in "[{" else -1
        elif character in "=\n" and not depth:
            in_value = character == "="
        position = end


def _scan_string(toml: str, start: int) -> tuple[int, bool]:
    """Where the string at `start` ends, and whether it has an escaped quote."""
    quote = toml[start]
    delimiter = quote * 3 if toml.startswith(quote * 3, start) else quote
    position, has_escaped_quote = start + len(delimiter), False
    while not toml.startswith(delimiter, position):
        if quote == '"' and toml[position] == "\\":
            position += 1
            has_escaped_quote |= toml[position] == quote
        position += 1
    position += len(delimiter)
    # A multi-line string may end in quotes of its own.
    while delimiter != quote and toml.startswith(quote, position):
        position += 1
    return position, has_escaped_quote


def _mixed_arrays(settings: object) -> Iterator[tuple[str, str]]:
    pending = [settings]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list):
            if len(set(map(type, value))) > 1:
                yield "an array of mixed types", "Give all its items one type. Integers and floats count as two."
                return
            pending += value


def _check_powershell(text: str) -> Fault | None:
    if "<powershell>" in text.lower():
        return None
    for_linux = text.lstrip().startswith("#!") or bool(_MULTIPART_HEADER.search(text))
    return Fault("is not PowerShell", "Put the commands between <powershell> and </powershell>.", certain=for_linux)
