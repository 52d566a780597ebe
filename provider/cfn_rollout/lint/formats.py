"""One document for the findings of all templates, in one of cfn-lint's formats."""

import os
from collections.abc import Sequence
from types import SimpleNamespace
from urllib.parse import quote

from cfnlint.config import ConfigMixIn
from cfnlint.rules import Match, Rules
from cfnlint.runner.cli import get_formatter

from cfn_rollout.runtime.problems import printable


def configuration(output_format: str | None, ignored: Sequence[str] = ()) -> ConfigMixIn:
    return ConfigMixIn(["--format", output_format] if output_format else [], ignore_checks=list(ignored))


def file_name(name: str, output_format: str | None) -> str:
    """The formatters write a name as they get it, control characters too."""
    if output_format == "sarif":
        return quote(os.fsencode(name.replace(os.sep, "/")))
    return name.encode(errors="backslashreplace").decode() if output_format == "json" else printable(name)


def render(matches: Sequence[Match], rules: Rules, files: Sequence[str], output_format: str | None) -> str:
    config = configuration(output_format)
    formatter = get_formatter(config)

    def printed(some: Sequence[Match]) -> str:
        # Of the configuration, the formatters only count the templates.
        return formatter.print_matches(some, rules, SimpleNamespace(templates=files)) or ""

    if not config.format:
        return "\n".join(printed([each]) + _link(each) for each in matches)
    links = sorted(set(map(_link, matches))) if config.format == "pretty" else []
    return "\n".join([printed(matches), *map(str.strip, links)])


def _link(match: Match) -> str:
    return f"See {match.rule.source_url}\n"
