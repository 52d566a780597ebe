"""cfn-lint's YAML loader, made to read what CloudFormation reads."""

from typing import Any

import yaml
from cfnlint.decode.cfn_yaml import CfnFullLoader, NodeConstructor, multi_constructor
from cfnlint.decode.node import dict_node, str_node

TAG = "tag:yaml.org,2002:"
_LONGEST_NUMBER = 100


class TemplateLoader(CfnFullLoader):
    pass


class TextLoader(TemplateLoader):
    """Each scalar is the text that was typed: 1.30 stays 1.30."""


def _text(_: object, node: Any) -> Any:
    if not isinstance(node, yaml.ScalarNode):
        raise yaml.MarkedYAMLError(problem="expected a single value", problem_mark=node.start_mark)
    return str_node(node.value, node.start_mark, node.end_mark)


def _number(loader: Any, node: Any) -> Any:
    """What only looks like a number is text."""
    try:
        is_short = len(node.value) <= _LONGEST_NUMBER
        return NodeConstructor.yaml_constructors[node.tag](loader, node) if is_short else _text(loader, node)
    except ValueError:
        return _text(loader, node)


def _map(loader: Any, node: Any) -> Any:
    """Of a repeated key the last counts, with its line. cfn-lint refuses one, and takes quadratic time to look."""
    loader.flatten_mapping(node)
    mapping: dict[Any, Any] = {}
    for key_node, value_node in node.value:
        key = loader.construct_object(key_node)
        if key is None or isinstance(key, dict | list):
            raise yaml.MarkedYAMLError(problem="a key is not text", problem_mark=key_node.start_mark)
        mapping.pop(key, None)
        mapping[key] = loader.construct_object(value_node)
    return dict_node(mapping, node.start_mark, node.end_mark)


TemplateLoader.add_multi_constructor("!", multi_constructor)
TemplateLoader.add_constructor(TAG + "map", _map)
for _kind in ("int", "float"):
    TemplateLoader.add_constructor(TAG + _kind, _number)
# YAML 1.1 gives a bare = and << types of their own.
for _kind in ("timestamp", "value", "merge"):
    TemplateLoader.add_constructor(TAG + _kind, _text)
for _kind in ("int", "float", "bool"):
    TextLoader.add_constructor(TAG + _kind, _text)
