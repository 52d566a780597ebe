"""Whether a group is behind the release that AWS recommends."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from cfn_rollout.runtime.problems import counted

if TYPE_CHECKING:
    # --help imports this module, and must not load botocore.
    from cfn_rollout.live.account import LiveAccount
    from cfn_rollout.runtime.nodegroup.group import Group


@dataclass(kw_only=True)
class Releases:
    """Of a live group. These fields are keys of the JSON, and all are empty for a custom AMI."""

    release: str | None = None
    # Bottlerocket's releases have no date.
    release_age_days: int | None = None
    # For its AMI type and Kubernetes version.
    newest_release: str | None = None
    has_newer_release: bool = False

    def read_releases(self, account: "LiveAccount", live: "Group", now: float) -> None:
        from cfn_rollout.runtime.nodegroup import versions
        from cfn_rollout.runtime.nodegroup.aws import ssm

        if live.has_custom_ami:
            return
        parameter, published = ssm.parameter_name(live.ami_type, live.minor), versions.date_of(live.release)
        self.release = live.release
        self.release_age_days = (
            max((datetime.fromtimestamp(now, UTC).date() - published).days, 0) if published else None
        )
        self.newest_release = ssm.release_in(account.parameter(parameter) or "") if parameter else None
        self.has_newer_release = bool(self.newest_release and versions.is_newer(self.newest_release, live.release))


def in_words(release: str, age_days: int | None, newest: str) -> str:
    age = "" if age_days is None else f", which is {counted(age_days, 'day')} old"
    return f"release {newest} is out, and it runs {release}{age}"
