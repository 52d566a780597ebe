"""EKS's token webhook. It checks the presigned call's signature itself, where EKS has STS do that."""

import base64
import hashlib
import hmac
import json
from urllib.parse import parse_qsl, quote, urlsplit

_PREFIX = "k8s-aws-v1."


class Authenticator:
    def __init__(self, secret_key):
        self._secret_key = secret_key
        # By cluster name, the one entry of its aws-auth. All of the emulator's roles have the same keys.
        self.entries = {}

    def respond(self, _method, _path, _headers, body):
        review = json.loads(body)
        entry = next(
            (each for name, each in self.entries.items() if self.is_signed(review["spec"]["token"], name)), None
        )
        user = {"user": {key: entry[key] for key in ("username", "groups")}} if entry else {}
        answer = {**review, "status": {"authenticated": bool(entry), **user}}
        return 200, {"Content-Type": "application/json"}, json.dumps(answer).encode()

    def is_signed(self, token, cluster):
        encoded = token.removeprefix(_PREFIX)
        if not token.startswith(_PREFIX) or "=" in encoded:
            return False
        url = urlsplit(base64.urlsafe_b64decode(encoded + "==").decode())
        fields = dict(parse_qsl(url.query, keep_blank_values=True))
        claimed, scope = fields.pop("X-Amz-Signature"), fields["X-Amz-Credential"].partition("/")[2]
        query = "&".join(sorted(f"{quote(name, '')}={quote(value, '')}" for name, value in fields.items()))
        canonical = f"GET\n/\n{query}\nhost:{url.hostname}\nx-k8s-aws-id:{cluster}\n\nhost;x-k8s-aws-id\n{_sha256('')}"
        key = f"AWS4{self._secret_key}".encode()
        for part in scope.split("/"):
            key = hmac.digest(key, part.encode(), "sha256")
        signed = f"AWS4-HMAC-SHA256\n{fields['X-Amz-Date']}\n{scope}\n{_sha256(canonical)}"
        is_for_sts = fields["Action"] == "GetCallerIdentity" and url.hostname.startswith("sts.")
        return is_for_sts and hmac.digest(key, signed.encode(), "sha256").hex() == claimed


def _sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()
