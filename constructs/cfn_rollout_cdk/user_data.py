"""User data as MIME multipart, which Batch and Amazon Linux node groups require."""

import base64
import email
import re
import textwrap

from aws_cdk import Token
from aws_cdk import aws_ec2 as ec2

from cfn_rollout.runtime import userdata

_MIME_START = re.compile(r"(MIME-Version|Content-Type):", re.IGNORECASE)
_TYPES_BY_START = {
    "#!": "text/x-shellscript",
    "#cloud-config": "text/cloud-config",
    "#cloud-boothook": "text/cloud-boothook",
}


def multipart_user_data(*parts: str | ec2.UserData) -> ec2.UserData:
    """Each part is a script, cloud-config, a NodeConfig or a whole MIME document, indented or not.

    A script without a #! line runs in bash. Commands that are added to an ec2.UserData later are included.
    """
    if not parts:
        raise ValueError("multipart_user_data() got no parts. Give it a script.")
    document = ec2.MultipartUserData()
    for part in parts:
        text = _dedented(part if isinstance(part, str) else part.render())
        if _MIME_START.match(text):
            for index in range(len(_parts_of(text))):
                document.add_part(_Part(part, index))
        else:
            # Only to raise here, where the traceback shows the caller.
            _as_part(text)
            document.add_part(_Part(part, None))
    return document


class _Part(ec2.MultipartBody):
    """Rendered at synth. `index` picks one part of a source that is MIME already."""

    def __init__(self, source: str | ec2.UserData, index: int | None) -> None:
        super().__init__()
        self._source, self._index = source, index

    def render_body_part(self) -> list[str]:
        text = _dedented(self._source if isinstance(self._source, str) else self._source.render())
        return [_as_part(text) if self._index is None else _parts_of(text)[self._index]]


def _dedented(text: str) -> str:
    first, newline, rest = text.removeprefix("\ufeff").replace("\r\n", "\n").partition("\n")
    # Text that starts right after the opening quotes has no indent on its first line.
    is_flush = first.strip() and not first[0].isspace()
    return (first + newline + textwrap.dedent(rest) if is_flush else textwrap.dedent(f"{first}\n{rest}")).lstrip("\n")


def _parts_of(document: str) -> list[str]:
    fault = userdata.check(document, userdata.Reader.BATCH)
    if fault and fault.certain:
        raise ValueError(str(fault))
    boundary = re.escape(str(email.message_from_string(document).get_boundary()))
    body = re.split(rf"\n--{boundary}--[ \t]*$", document, flags=re.MULTILINE)[0]
    return re.split(rf"\n--{boundary}[ \t]*\n", body)[1:]


def _as_part(text: str) -> str:
    if not text.strip() or text.startswith(("<powershell>", "[settings")):
        kind = "PowerShell or Bottlerocket settings" if text.strip() else "empty"
        raise ValueError(f"A part of the user data is {kind}. Give multipart_user_data() a Linux script.")
    kind = next((kind for start, kind in _TYPES_BY_START.items() if text.startswith(start)), "")
    if not kind and re.search(r"^apiVersion: node\.eks\.aws/", text, re.MULTILINE) and re.match(r"---|\w+:", text):
        kind = "application/node.eks.aws"
    elif not kind:
        kind, text = _TYPES_BY_START["#!"], f"#!/bin/bash\n{text}"
    header = f'Content-Type: {kind}; charset="utf-8"'
    if text.isascii() or Token.is_unresolved(text):
        return f"{header}\n\n{text}"
    return f"{header}\nContent-Transfer-Encoding: base64\n\n{base64.encodebytes(text.encode()).decode()}"
