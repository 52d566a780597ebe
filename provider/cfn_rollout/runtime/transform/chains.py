"""Finds the resources that carry Metadata.CfnRollout, and all that stands against expanding them."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from cfn_rollout.runtime import shapes
from cfn_rollout.runtime.chain import timing
from cfn_rollout.runtime.chain.layout import Ids, Layout, lay_out
from cfn_rollout.runtime.chain.members import Members
from cfn_rollout.runtime.intrinsics import function, is_loop, plain_map, properties_of, targets, walk
from cfn_rollout.runtime.problems import Path, Problems
from cfn_rollout.runtime.resource_types import NODEGROUP, NODEGROUP_GUARD, NODEGROUP_UPDATE
from cfn_rollout.runtime.transform import native, needs, settings, sources
from cfn_rollout.runtime.transform.ids import transform_ids
from cfn_rollout.runtime.transform.options import Options
from cfn_rollout.runtime.transform.settings import KEY, Settings

_LONGEST_ID = 255


@dataclass(frozen=True)
class Chain:
    # The resource that carries the key: a native group, or the first link.
    owner: str
    settings: Settings
    # The native group, if the template declares it.
    group: str | None
    baseline: str | None
    ids: Ids
    hours: float
    # What a full stack may cut them to.
    fewest_hours: float

    @property
    def is_native(self) -> bool:
        return self.owner == self.group

    @functools.cached_property
    def layout(self) -> Layout:
        return lay_out(self.hours, self.ids)

    @property
    def new_ids(self) -> list[str]:
        baseline = [self.baseline] if self.is_native and self.baseline else []
        return [*baseline, *self.layout.guards, *(link for link in self.layout.links if link != self.owner)]


def find(template: Mapping[str, Any], problems: Problems, options: Options) -> list[Chain]:
    declared = template.get("Resources")
    # Not plain_map: a loop that is the only resource looks like a function.
    resources = declared if isinstance(declared, Mapping) else {}
    chains, members = [], Members(resources)
    reader = needs.Reader(template, options.parameters)
    for name, body in resources.items():
        for at in _keys_in(name, body, problems):
            given = settings.read(body["Metadata"][KEY], at, problems)
            chain = _chain(name, given, resources, members, reader, options)
            for message in _objections(chain, resources[name], members):
                problems.add(at, message)
            bake = str(given.overrides.get("BakeMinutes", shapes.lookup(properties_of(body), "BakeMinutes"))).strip()
            minutes = int(bake) if bake.isdecimal() and len(bake) < 9 else 0
            if cause := timing.bake_overrun(minutes, chain.layout.timeouts.values()):
                problems.add((*at, "BakeMinutes"), f"{cause} Raise {options.time_setting}, or shorten the bake.")
            chains.append(chain)
    claims = [_claim(chain, resources, members, reader) for chain in chains]
    for first, second in sources.rivals(claims, reader.evaluator):
        message = (
            f"names the same group as that of {first}, and a group's nodes move to one other. Keep one of the two."
        )
        problems.add(("Resources", second, "Metadata", KEY, "Replaces"), message)
    taken = {*resources, *plain_map(template.get("Parameters"))}
    for chain in chains:
        at = ("Resources", chain.owner, "Metadata", KEY)
        if clashing := [new for new in chain.new_ids if new in taken]:
            problems.add(
                at, f"needs the logical id {', '.join(clashing)}, which the template has already. Rename that."
            )
        if max(map(len, chain.new_ids)) > _LONGEST_ID:
            problems.add(at, f"would make logical ids of over {_LONGEST_ID} characters. Shorten the resource's.")
    return chains


def owners(template: Mapping[str, Any]) -> list[str]:
    """The resources that carry the key."""
    resources = plain_map(template.get("Resources"))
    return [name for name, body in resources.items() if KEY in plain_map(plain_map(body).get("Metadata"))]


def _keys_in(name: str, body: object, problems: Problems) -> Iterator[Path]:
    if is_loop(name):
        if any(path[-2:] == ("Metadata", KEY) for path, _ in walk(body)):
            message = f"holds Metadata.{KEY}. List AWS::LanguageExtensions before {KEY}."
            problems.add(("Resources", name), message)
        return
    for key in plain_map(plain_map(body).get("Metadata")):
        at, kind = ("Resources", name, "Metadata", key), plain_map(body).get("Type")
        if key != KEY and str(key).lower().replace("-", "") == KEY.lower():
            problems.add(at, f"would be ignored. Write {KEY}.")
        elif key == KEY and kind not in (NODEGROUP, NODEGROUP_UPDATE):
            problems.add(at, f"belongs on an {NODEGROUP} or a {NODEGROUP_UPDATE}, and this is {kind}.")
        elif key == KEY:
            yield at


def _chain(
    name: str, given: Settings, resources: Mapping[str, Any], members: Members, reader: needs.Reader, options: Options
) -> Chain:
    group = members.group_of(name)
    ids = options.ids.get(name) or transform_ids(name, owner_is_link=group != name)
    link = given.overrides if group == name else {**properties_of(resources[name]), **given.overrides}
    hours = _hours(given, reader.needs(link, properties_of(resources.get(group or "")) or None))
    if group == name:
        return Chain(name, given, name, ids.baseline, ids, *hours)
    if group and options.guards_precede_named_groups:
        return Chain(name, given, group, next(iter(members.baselines_of(group)), None), ids, *hours)
    return Chain(name, given, None, None, ids, *hours)


def _claim(chain: Chain, resources: Mapping[str, Any], members: Members, reader: needs.Reader) -> sources.Claim:
    body = resources[chain.owner]
    link = {**properties_of(body), **chain.settings.overrides}
    link = {**link, "Replaces": reader.evaluator.value(shapes.lookup(link, "Replaces"))}
    return sources.Claim(chain.owner, sources.named_by(link, members), body.get("Condition"))


def _hours(given: Settings, needed: needs.Needs) -> tuple[float, float]:
    """As many as the chain would like, and the fewest that it may be left with."""
    if given.hours is not None:
        return given.hours, given.hours
    return timing.default_hours(needed.seconds), max(timing.DEFAULT_HOURS[0], timing.hours_for(needed.bake_seconds))


def _objections(chain: Chain, body: object, members: Members) -> Iterator[str]:
    given = properties_of(body)
    if not given:
        yield "needs the resource's Properties written out as a map."
    elif chain.is_native:
        for baseline in members.baselines_of(chain.owner):
            yield f"makes a baseline, and the group has {baseline} already. Put the key on its {NODEGROUP_UPDATE}."
        if "LaunchTemplate" in given and not native.is_readable_template(given["LaunchTemplate"]):
            form = function(given["LaunchTemplate"])[0] or "no map"
            yield f"cannot find the version in a LaunchTemplate that is {form}. Write out its Id and its Version."
    else:
        if shapes.lookup(given, "Continues") is not None:
            yield "belongs on the first link, and this one has Continues."
        for name in members.successors(chain.owner):
            yield f"makes the later links, and {name} is one already. Remove it."
        for name in sorted({name for name, _ in targets(given)} & {*members.of_type(NODEGROUP_GUARD)}):
            yield f"makes the guards, and {name} is one already. Remove it."
