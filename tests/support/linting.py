import copy
import json

from cfn_rollout.lint.check import check
from cfn_rollout.templates.reading import decode_template


def findings(template, previous=None, ignored=("W9151", "W9162")):
    """Each as "RULE message". For brevity most templates here have no guards, and no dependency on their cluster."""
    decoded = [
        each and decode_template(each if isinstance(each, str) else json.dumps(each), "t")
        for each in (template, previous)
    ]
    return [
        f"{match.rule.id} {match.message}" for match in check("t", *decoded).matches if match.rule.id not in ignored
    ]


def edited(template, logical_id, **properties):
    """A copy with these properties set, or removed for None."""
    result = copy.deepcopy(template)
    merged = {**result["Resources"][logical_id].get("Properties", {}), **properties}
    result["Resources"][logical_id]["Properties"] = {key: value for key, value in merged.items() if value is not None}
    return result


def rules(template, previous=None):
    return [each.split()[0] for each in findings(template, previous)]
