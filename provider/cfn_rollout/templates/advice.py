"""Advice in the terms of whoever wrote the template: YAML for a person, calls for a CDK app. Pure."""

import re

from cfn_rollout.templates.model import Model

_CALL = re.compile(r"`([^`]*)`")
_QUOTED_OR_NAME = re.compile(r"'[^']*'|\b[a-z]\w*")
_WORDS = {"this": "self", "true": "True", "false": "False"}


def advise(model: Model, for_template: str, for_cdk: str) -> str:
    """In `for_cdk`, each call stands between backticks, in TypeScript."""
    return in_both_languages(for_cdk) if model.is_from_cdk else for_template


def in_both_languages(text: str) -> str:
    """A cdk.out does not tell which language made it."""

    def spelt(call: re.Match[str]) -> str:
        python = _in_python(call[1])
        return call[1] if python == call[1] else f"{call[1]} (Python: {python})"

    return _CALL.sub(spelt, text)


def _in_python(call: str) -> str:
    def renamed(word: re.Match[str]) -> str:
        return word[0] if word[0][0] == "'" else _WORDS.get(word[0], re.sub("([A-Z])", r"_\1", word[0]).lower())

    plain = re.sub(r"\{ (\w+) \}", r"\1: \1", call.removeprefix("new "))
    return _QUOTED_OR_NAME.sub(renamed, re.sub(r"\{ | \}", "", plain)).replace(": ", "=")
