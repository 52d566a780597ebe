"""Kubernetes minors, AMI releases and launch template versions, as people write them. Pure."""

import re
from datetime import date

from cfn_rollout.runtime.nodegroup.group import Group
from cfn_rollout.runtime.problems import Path, Problems

LATEST, DEFAULT = "$Latest", "$Default"
LATEST_RELEASE = "LATEST"
_LAST_AL2_MINOR = "1.32"

_MINOR = re.compile(r"[vV]?([0-9]+)\.([0-9]+)(?:\.[0-9]+(?:[-+].*)?)?")
# Amazon Linux: 1.32.9-20250920. Windows: 1.32-2025.09.13.
_RELEASE = re.compile(r"([0-9]+\.[0-9]+)(?:\.[0-9]+)?-[0-9.]+")
# By the start of an AmiType. Bottlerocket has the version of the OS and a hash, which is no date: 1.30.0-ca9b9399.
_RELEASE_FORMS = {
    "AL2": re.compile(r"[0-9]+(?:\.[0-9]+){2}-[0-9]+"),
    "BOTTLEROCKET": re.compile(r"[0-9]+(?:\.[0-9]+)+-(?!20[23][0-9][01][0-9][0-3][0-9]$)[^\s.]+"),
    "WINDOWS": re.compile(r"[0-9]+\.[0-9]+-[0-9.]+"),
}


def read_minor(text: str | None, path: Path, problems: Problems) -> str | None:
    if text is None:
        return None
    match = _MINOR.fullmatch(text.strip())
    if match is None:
        problems.add(path, f'{text[:40]!r} is not a Kubernetes version. Write it like "1.33".')
        return None
    if len(match[2]) == 1:
        meant = f"{match[1]}.{match[2]}0"
        problems.add(
            path, f'EKS has no version {text}. YAML reads an unquoted {meant} as {text}, so quote it: "{meant}".'
        )
        return None
    return f"{match[1]}.{match[2]}"


def read_release(text: str | None) -> str | None:
    """AMI names put a v before the version and before the date; EKS takes neither."""
    if text and text.strip().upper() == LATEST_RELEASE:
        return LATEST_RELEASE
    return re.sub(r"(^|-)v(?=[0-9])", r"\1", text.strip()) or None if text else None


def read_template_version(text: str | None, path: Path, problems: Problems) -> str | None:
    if text is None:
        return None
    word = text.strip().lstrip("$").lower()
    if word in ("latest", "default"):
        return "$" + word.capitalize()
    if re.fullmatch(r"0*[1-9][0-9]{0,17}", word):
        return str(int(word))
    problems.add(path, f"expected a version number, {LATEST} or {DEFAULT}, not {text[:40]!r}.")
    return None


def is_alias(template_version: str | None) -> bool:
    return template_version in (LATEST, DEFAULT)


def minor_of_release(release: str | None, ami_type: str) -> str | None:
    """None where a release does not tell: Bottlerocket's starts with the version of the OS."""
    match = _RELEASE.fullmatch(release or "")
    return match[1] if match and ami_type.startswith(("AL2", "WINDOWS")) else None


def may_be_release(release: str, ami_type: str) -> bool:
    """A family that is newer than this code may have another form."""
    family = family_of(ami_type)
    return family is None or bool(_RELEASE_FORMS[family].fullmatch(release))


def family_of(ami_type: str) -> str | None:
    """Groups of one family can take each other's releases."""
    return next((family for family in _RELEASE_FORMS if ami_type.startswith(family)), None)


def ami_type_ended(ami_type: str, minor: str) -> str | None:
    """Why there is no AMI of this type for the minor."""
    if not (ami_type.startswith("AL2_") and is_below(_LAST_AL2_MINOR, minor)):
        return None
    return (
        f"{ami_type} is Amazon Linux 2, which ends at Kubernetes {_LAST_AL2_MINOR}, so it cannot run {minor}. "
        "Replace the group with one that has an AL2023 or Bottlerocket AmiType. "
        "OnReplacement: DRAIN, an adopted group's default, moves the nodes a batch at a time where it can."
    )


def is_behind(release: str, live: Group, minor: str) -> bool:
    """Whether a release for `minor` is older than the group's, or on the same minor merely another build."""
    (version, date), (live_version, live_date) = (_age(each, live.ami_type) for each in (release, live.release))
    if minor != live.minor:
        return date < live_date if date else version < live_version
    return version < live_version or date < live_date or (version, date) == (live_version, live_date)


def _age(release: str, ami_type: str) -> tuple[list[int], list[int]]:
    """The version and the date. Bottlerocket has a hash in the date's place."""
    version, _, date = release.partition("-")
    return _numbers(version), [] if ami_type.startswith("BOTTLEROCKET") else _numbers(date)


def is_below(minor: str, other: str) -> bool:
    return _numbers(minor) < _numbers(other)


def is_newer(release: str, other: str) -> bool:
    """Of two releases for one AMI type and minor. Bottlerocket's end in a hash, which has no order."""
    dates = date_of(release), date_of(other)
    if dates[0] and dates[1]:
        return dates[0] > dates[1]
    return is_below(other.partition("-")[0], release.partition("-")[0])


def date_of(release: str) -> date | None:
    found = re.fullmatch(r"[0-9.]+-(20[0-9]{2})\.?([01][0-9])\.?([0-3][0-9])", release)
    try:
        return date(*map(int, found.groups())) if found else None
    except ValueError:
        return None


def minor_before(minor: str) -> str:
    major, number = _numbers(minor)[:2]
    return f"{major}.{number - 1}"


def minor_after(minor: str) -> str:
    major, number = _numbers(minor)[:2]
    return f"{major}.{number + 1}"


def _numbers(minor: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]+", minor)]
