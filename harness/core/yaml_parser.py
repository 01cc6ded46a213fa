"""A YAML parser that limits the input's size, and reads values as people mean them.

PyYAML's own loader would take 4:00:00 for 14400, and 010 for 8.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from harness.core.errors import InputError

MAX_CHARACTERS = 1_000_000
MAX_DEPTH = 30
MAX_VALUES = 500_000  # with each alias counted as all that it stands for

_TAG = "tag:yaml.org,2002:"
_MISREAD_NUMBER = re.compile(r"[-+]?0\d+|.*:.*")
# Under these keys, `no` and `1.10` are text.
_TEXT_KEYS = ("name", "title", "question", "words", "curves", "partition", "account", "qos")


def _fault(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


class _Loader(yaml.SafeLoader):
    """PyYAML's safe loader, with limits on the depth and on the size once aliases are expanded."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = self._values = 0
        self._extents: dict[yaml.Node, tuple[int, int]] = {}  # the values in each finished node, and its height

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event, before = self.peek_event(), self._values
        self._check_limits(0, event.start_mark)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        assert node is not None
        if not isinstance(event, yaml.AliasEvent):
            self._values += 1
            height = 1 + max((self._extents[child][1] for child in _children(node)), default=0)
            self._extents[node] = self._values - before, height
            _retag_and_check(node)
        elif node in self._extents:
            self._values += self._extents[node][0]
        else:
            raise _fault(f"the alias *{event.anchor} stands inside its own anchor", event.start_mark)
        self._check_limits(self._extents[node][1], event.start_mark)
        return node

    def _check_limits(self, height: int, mark: Any) -> None:
        if self._depth + height > MAX_DEPTH:
            raise _fault(f"lists and blocks are nested more than {MAX_DEPTH} deep", mark)
        if self._values > MAX_VALUES:
            raise _fault(f"with its aliases written out, this would hold more than {MAX_VALUES:,} values", mark)


def _children(node: yaml.Node | None) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [each for pair in node.value for each in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _retag_and_check(node: yaml.Node) -> None:
    """Marks as text what only looks like something else, and refuses a repeated key, of which PyYAML keeps the last."""
    kind = node.tag.removeprefix(_TAG)
    if isinstance(node, yaml.ScalarNode):
        if kind == "timestamp" or (kind in ("int", "float") and _MISREAD_NUMBER.fullmatch(node.value)):
            node.tag = _TAG + "str"
    elif isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in (pair for pair in node.value if isinstance(pair[0], yaml.ScalarNode)):
            if key.value in seen:
                raise _fault(f"the key '{key.value}' is repeated", key.start_mark)
            seen.add(key.value)
            for each in (value, *_children(value)):
                if key.value in _TEXT_KEYS and each.tag.removeprefix(_TAG) in ("bool", "int", "float"):
                    each.tag = _TAG + "str"


def parse_yaml(text: str, where: str) -> Any:
    """Parses YAML text, or raises an `InputError` that names `where` and the line."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{where} is longer than the limit of {MAX_CHARACTERS:,} characters.")
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = "YAML takes no tab here; use spaces" if "'\\t'" in str(error.problem) else error.problem
        opened = error.context_mark and error.problem_mark and error.context_mark.line < error.problem_mark.line
        context = f" ({error.context} from line {error.context_mark.line + 1})" if opened and error.context_mark else ""
        raise InputError(f"{where}{line}: {cause}{context}.") from error
    except (yaml.YAMLError, ValueError, LookupError) as error:
        raise InputError(f"{where}: {' '.join(str(error).split())}") from error


def line_of(text: str, key: str, value: Any = None) -> int | None:
    """The line on which `key` is set to `value`. None unless there is just one."""
    found = {name: node for name, node in _pairs(yaml.compose(text, _Loader)) if name.value == key}
    # A value may also have come from --set, and then stands on no line.
    if len(found) > 1 or type(value) in (str, int):
        found = {
            name: node
            for name, node in found.items()
            if any(each.value == str(value) for each in (node, *_children(node)))
        }
    return next(iter(found)).start_mark.line + 1 if len(found) == 1 else None


def _pairs(node: yaml.Node | None) -> Iterator[tuple[yaml.Node, yaml.Node]]:
    if isinstance(node, yaml.MappingNode):
        yield from node.value
    for child in _children(node):
        yield from _pairs(child)
