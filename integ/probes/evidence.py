"""Keeps each call and reply, so that a verdict can be checked and a real reply can become a test's sample."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

_ACCOUNT = re.compile(r"(?<![0-9A-Za-z-])[0-9]{12}(?![0-9A-Za-z])")
# An ARN in a URL is percent-encoded.
_ENCODED_ACCOUNT = re.compile(r"(?<=%3A)[0-9]{12}(?=%3A)")
_URL_DATE = re.compile(r"X-Amz-Date=[0-9TZ]+")


class Evidence:
    def __init__(self, session):
        self.calls = []
        session.events.register("before-parameter-build", self._note_request)
        session.events.register("after-call", self._note_reply)

    def _note_request(self, params, context, **_):
        context["probe_request"] = dict(params)

    def _note_reply(self, model, parsed, context, **_):
        service = model.service_model.service_name
        reply = {key: value for key, value in parsed.items() if key != "ResponseMetadata"}
        call = {"call": f"{service}:{model.name}", "request": context.get("probe_request"), "reply": reply}
        # S3 only carries the recorder's notes, and most polls repeat the last.
        if service != "s3" and self.calls[-1:] != [call]:
            self.calls.append(call)

    def save(self, folder, **sections):
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, content in {"calls": self.calls, **sections}.items():
            Path(folder, f"{name}.json").write_text(json.dumps(scrubbed(content), indent=1, default=str) + "\n")


def scrubbed(value, key=""):
    """Without account ids and response URLs. Of a URL, only the date stays."""
    if isinstance(value, Mapping):
        return {name: scrubbed(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [scrubbed(item) for item in value]
    if not isinstance(value, str):
        return value
    if key == "ResponseURL":
        return " ".join(["(removed)", *_URL_DATE.findall(value)])
    return _ENCODED_ACCOUNT.sub("ACCOUNT", _ACCOUNT.sub("ACCOUNT", value))
