"""Finds a group's recent updates. ListUpdates gives only ids, in no order, so each has to be looked at once."""

import time
from dataclasses import dataclass, field, replace
from typing import TypeVar

from botocore.exceptions import BotoCoreError, ClientError

from cfn_rollout.runtime import aws
from cfn_rollout.runtime.nodegroup.eks import Eks
from cfn_rollout.runtime.nodegroup.group import GroupName
from cfn_rollout.runtime.nodegroup.updates import Update, UpdateHistory
from cfn_rollout.runtime.records import digest

_SECONDS_AT_A_TIME = 10


@dataclass(frozen=True)
class Survey:
    """How far a walk through the list has come."""

    next_token: str | None = None
    is_listed: bool = False
    unseen: tuple[str, ...] = ()
    recent: tuple[str, ...] = ()
    # Of the rolls that are past, the last and the last that succeeded. They outlast the walk.
    earlier_rolls: tuple[Update, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Surveying:
    """The part of a resource's state that lets a survey go on where it stopped."""

    # Fingerprints of the updates that need no second look.
    past_updates: tuple[str, ...] = ()
    survey: Survey = field(default_factory=Survey)


S = TypeVar("S", bound=Surveying)


class SurveyUnfinished(Exception):
    """Save its progress, and ask again."""


class Surveyor:
    def __init__(self, eks: Eks, name: GroupName, state: Surveying) -> None:
        self._eks, self._name = eks, name
        self._past, self._survey = set(state.past_updates), state.survey
        self._seen: dict[str, Update | None] = {}

    def save(self, state: S) -> S:
        return replace(state, past_updates=tuple(sorted(self._past)), survey=self._survey)

    def history(self, since: float) -> UpdateHistory:
        start, pause_at = self._survey, time.time() + _SECONDS_AT_A_TIME
        try:
            while self._survey.unseen or not self._survey.is_listed:
                if time.time() > pause_at:
                    raise SurveyUnfinished
                self._survey = self._look_at_next(since) if self._survey.unseen else self._list_next()
            recent = tuple(filter(None, map(self._update, self._survey.recent)))
        except (ClientError, BotoCoreError) as error:
            if aws.is_transient(error) and self._survey != start:
                raise SurveyUnfinished from error
            raise
        self._survey = Survey(earlier_rolls=self._survey.earlier_rolls)
        return UpdateHistory(recent, self._survey.earlier_rolls)

    def _list_next(self) -> Survey:
        ids, token = self._eks.update_ids(self._name, self._survey.next_token)
        unseen = tuple(each for each in ids if digest(each, 8) not in self._past)
        return replace(self._survey, next_token=token, is_listed=token is None, unseen=unseen)

    def _look_at_next(self, since: float) -> Survey:
        update = self._update(self._survey.unseen[0])
        survey = replace(self._survey, unseen=self._survey.unseen[1:])
        if update is None:
            return survey
        if update.is_running or update.created >= since:
            return replace(survey, recent=(*survey.recent, update.id))
        self._past.add(digest(update.id, 8))
        if update.is_config:
            return survey
        rolls = sorted((*survey.earlier_rolls, update), key=lambda roll: roll.created)
        good = [roll for roll in rolls[:-1] if roll.succeeded and not rolls[-1].succeeded]
        return replace(survey, earlier_rolls=(*good[-1:], rolls[-1]))

    def _update(self, update_id: str) -> Update | None:
        if update_id not in self._seen:
            self._seen[update_id] = self._eks.update(self._name, update_id)
        return self._seen[update_id]
