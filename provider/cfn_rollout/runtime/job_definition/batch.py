"""The calls that we make to Batch."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.job_definition.ownership import Revision

if TYPE_CHECKING:
    from types_boto3_batch import BatchClient

PAGE = 100


def as_revision(described: Mapping[str, Any]) -> Revision:
    arn, name = described["jobDefinitionArn"], described["jobDefinitionName"]
    return Revision(arn, name, described["revision"], described.get("tags", {}), described.get("status") == "ACTIVE")


class Batch:
    OPERATIONS = (
        "DeregisterJobDefinition",
        "DescribeJobDefinitions",
        "RegisterJobDefinition",
        "TagResource",
        "UntagResource",
    )

    def __init__(self, client: "BatchClient", client_without_retries: "BatchClient") -> None:
        self._client = client
        # Register has no idempotency token, so an SDK retry could register twice without our knowing.
        self._registrar = client_without_retries

    def describe_active(self, name: str | None = None) -> Iterator[Mapping[str, Any]]:
        """Without a name, all of the region."""
        paginator = self._client.get_paginator("describe_job_definitions")
        named: Any = {"jobDefinitionName": name} if name else {}
        for page in paginator.paginate(**named, status="ACTIVE", PaginationConfig={"PageSize": PAGE}):
            yield from page["jobDefinitions"]

    def active(self, name: str) -> list[Revision]:
        return [as_revision(described) for described in self.describe_active(name)]

    def find(self, arns: Sequence[str]) -> list[Revision]:
        """Up to a page of revisions, INACTIVE ones too."""
        return [
            as_revision(found) for found in self._client.describe_job_definitions(jobDefinitions=arns)["jobDefinitions"]
        ]

    def definition_of(self, arn: str) -> dict[str, Any]:
        """A registered revision as Register's input, without name and tags."""
        (described,) = self._client.describe_job_definitions(jobDefinitions=[arn])["jobDefinitions"]
        inputs = aws.service_model("batch")["shapes"]["RegisterJobDefinitionRequest"]["members"].keys()
        wanted = inputs - {"jobDefinitionName", "tags"}
        return {key: value for key, value in described.items() if key in wanted and value not in ({}, [])}

    def register(self, name: str, definition: Mapping[str, Any], tags: Mapping[str, str]) -> str:
        request = cast(Any, {**definition, "jobDefinitionName": name, "tags": dict(tags)})
        return self._registrar.register_job_definition(**request)["jobDefinitionArn"]

    def retag(self, arn: str, put: Mapping[str, str], remove: Sequence[str] = ()) -> None:
        # Removing first frees room under the limit, and until the put our record still lists the removed keys.
        if remove:
            self._client.untag_resource(resourceArn=arn, tagKeys=remove)
        if put:
            self._client.tag_resource(resourceArn=arn, tags=put)

    def deregister(self, arn: str) -> None:
        self._client.deregister_job_definition(jobDefinition=arn)
