"""Finds a group's recent updates. ListUpdates gives only ids, in no order, so each has to be looked at once."""

import time
from dataclasses import dataclass, field, replace
from typing import TypeVar

from botocore.exceptions import BotoCoreError, ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.codec import digest, stored_as
from cfn_rollout.runtime.nodegroup.aws.eks import Eks
from cfn_rollout.runtime.nodegroup.group import GroupName
from cfn_rollout.runtime.nodegroup.updates import Update, UpdateHistory

_SECONDS_AT_A_TIME = 10


@dataclass(frozen=True)
class Scan:
    """How far a walk through the list has come."""

    next_token: str | None = None
    is_listed: bool = False
    unseen: tuple[str, ...] = ()
    recent: tuple[str, ...] = ()
    # Of the rolls that are past, the last and the last that succeeded. They outlast the walk.
    earlier_rolls: tuple[Update, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Scanning:
    """The part of a resource's state that lets a scan go on where it stopped."""

    # Fingerprints of the updates that need no second look.
    past_updates: tuple[str, ...] = ()
    scan: Scan = field(default_factory=Scan, metadata=stored_as("survey"))


S = TypeVar("S", bound=Scanning)


class ScanUnfinished(Exception):
    """Save its progress, and ask again."""


class UpdateScanner:
    def __init__(self, eks: Eks, name: GroupName, state: Scanning) -> None:
        self._eks, self._name = eks, name
        self._past, self._scan = set(state.past_updates), state.scan
        self._seen: dict[str, Update | None] = {}

    def save(self, state: S) -> S:
        return replace(state, past_updates=tuple(sorted(self._past)), scan=self._scan)

    def forget(self, update_id: str) -> None:
        self._seen.pop(update_id, None)

    def history(self, since: float) -> UpdateHistory:
        start, pause_at = self._scan, time.time() + _SECONDS_AT_A_TIME
        try:
            while self._scan.unseen or not self._scan.is_listed:
                if time.time() > pause_at:
                    raise ScanUnfinished
                self._scan = self._look_at_next(since) if self._scan.unseen else self._list_next()
            recent = tuple(filter(None, map(self._update, self._scan.recent)))
        except (ClientError, BotoCoreError) as error:
            if aws.is_transient(error) and self._scan != start:
                raise ScanUnfinished from error
            raise
        self._scan = Scan(earlier_rolls=self._scan.earlier_rolls)
        return UpdateHistory(recent, self._scan.earlier_rolls)

    def _list_next(self) -> Scan:
        ids, token = self._eks.update_ids(self._name, self._scan.next_token)
        unseen = tuple(each for each in ids if digest(each, 8) not in self._past)
        return replace(self._scan, next_token=token, is_listed=token is None, unseen=unseen)

    def _look_at_next(self, since: float) -> Scan:
        update = self._update(self._scan.unseen[0])
        scan = replace(self._scan, unseen=self._scan.unseen[1:])
        if update is None:
            return scan
        if update.is_running or update.created >= since:
            return replace(scan, recent=(*scan.recent, update.id))
        self._past.add(digest(update.id, 8))
        if update.is_config:
            return scan
        rolls = sorted((*scan.earlier_rolls, update), key=lambda roll: roll.created)
        good = [roll for roll in rolls[:-1] if roll.succeeded and not rolls[-1].succeeded]
        return replace(scan, earlier_rolls=(*good[-1:], rolls[-1]))

    def _update(self, update_id: str) -> Update | None:
        if update_id not in self._seen:
            self._seen[update_id] = self._eks.update(self._name, update_id)
        return self._seen[update_id]
