"""A job definition's images, and whether ECR still has them."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from cfn_rollout.runtime import aws

_ECR = re.compile(
    r"(?P<account>[0-9]{12})\.dkr[.-]ecr(?:-fips)?\.(?P<region>[a-z]+(?:-[a-z]+)+-[0-9]+)"
    r"\.(?:amazonaws\.com(?:\.cn)?|amazonaws\.eu|on\.aws|on\.amazonwebservices\.com\.cn)"
    r"/(?P<repository>[^:@]+)(?::(?P<tag>[^:@]+))?(?:@(?P<digest>.+))?"
)


class Presence(StrEnum):
    PRESENT = "present"
    GONE = "gone"
    ARCHIVED = "archived"
    NOT_CHECKED = "not checked"


@dataclass(frozen=True)
class Image:
    image: str
    status: Presence
    reason: str = ""

    @property
    def is_lost(self) -> bool:
        return self.status in (Presence.GONE, Presence.ARCHIVED)


class Registries:
    """Asks about each image once, and leaves a repository alone once it could not be read."""

    def __init__(self, ecr_in_region: Callable[[str], Any]) -> None:
        self._ecr = functools.cache(ecr_in_region)
        self._unreadable: dict[tuple[str, ...], str] = {}
        self.check = functools.cache(self._check)

    def _check(self, image: str) -> Image:
        uri = _ECR.fullmatch(image)
        if uri is None:
            return Image(image, Presence.NOT_CHECKED, "not in a private ECR registry")
        repository = uri.group("account", "region", "repository")
        if repository not in self._unreadable:
            try:
                return self._describe(uri)
            except (ClientError, BotoCoreError) as error:
                code = aws.error_code(error)
                if code in ("ImageNotFoundException", "RepositoryNotFoundException"):
                    return Image(image, Presence.GONE, f"no such {code.removesuffix('NotFoundException').lower()}")
                if code == "InvalidParameterException":
                    return Image(image, Presence.NOT_CHECKED, aws.describe_error(error))
                self._unreadable[repository] = aws.describe_error(error)
        return Image(image, Presence.NOT_CHECKED, self._unreadable[repository])

    def _describe(self, uri: re.Match[str]) -> Image:
        # A pull goes by the digest where there is one, whatever the tag.
        wanted = {"imageDigest": uri["digest"]} if uri["digest"] else {"imageTag": uri["tag"] or "latest"}
        details = self._ecr(uri["region"]).describe_images(
            registryId=uri["account"], repositoryName=uri["repository"], imageIds=[wanted]
        )["imageDetails"]
        is_archived = any(each.get("imageStatus") == "ARCHIVED" for each in details)
        return Image(uri[0], Presence.ARCHIVED if is_archived else Presence.PRESENT)
