"""Parse YAML that a user wrote, such as a study file or a value after --set.

Beyond what `yaml.safe_load` does, this refuses a repeated key, and text whose aliases would expand to fill the memory.
"""

from typing import Any, NamedTuple

import yaml

from volgrid.core.errors import VolgridError

# These limits are far above what a study needs. docs/files.md lists them for users.
MAX_BYTES = 2 * 10**6
MAX_DEPTH = 30
MAX_VALUES = 200_000


class _NodeSize(NamedTuple):
    """The number of values in a YAML node, and its levels of nesting, once its aliases are expanded."""

    values: int = 1
    depth: int = 1


class _LimitedLoader(yaml.SafeLoader):
    """A loader that counts the values and the nesting as they will be once each alias is expanded."""

    def __init__(self, content: bytes | str) -> None:
        super().__init__(content)
        self._value_count = 0
        # `_depth` is that of the node being read, and `_deepest` the greatest that is reached within that node.
        self._depth = self._deepest = 0
        self._anchor_sizes: dict[str, _NodeSize] = {}

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event = self.peek_event()
        line = event.start_mark.line + 1
        is_alias = isinstance(event, yaml.AliasEvent)
        # An anchor gets its size when it ends, so an anchor without a size is still open.
        if is_alias and event.anchor in self.anchors and event.anchor not in self._anchor_sizes:
            raise VolgridError(f"line {line}: the alias *{event.anchor} stands inside its own anchor; remove it")

        # An alias counts as all that it repeats. Any other node counts as one value, and its children count themselves.
        size = self._anchor_sizes.get(event.anchor, _NodeSize()) if is_alias else _NodeSize()
        count_before, deepest_before = self._value_count, self._deepest
        self._value_count += size.values
        self._deepest = self._depth + size.depth
        if self._deepest > MAX_DEPTH:
            raise VolgridError(f"line {line} is nested deeper than the limit of {MAX_DEPTH} levels; check its brackets")
        if self._value_count > MAX_VALUES:
            raise VolgridError(
                f"by line {line} the YAML exceeds the limit of {MAX_VALUES:,} values, counting what its aliases "
                "repeat; split the study"
            )

        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if event.anchor and not is_alias:
            self._anchor_sizes[event.anchor] = _NodeSize(self._value_count - count_before, self._deepest - self._depth)
        self._deepest = max(self._deepest, deepest_before)
        return node

    def compose_mapping_node(self, anchor: str | None) -> yaml.MappingNode:
        """Refuse a repeated key. PyYAML would silently keep the last value, and so drop a user's list."""
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise VolgridError(f"line {key.start_mark.line + 1} repeats the key '{key.value}'; keep one")
            seen.add(key.value)
        return node


def read_yaml(content: bytes | str) -> Any:
    """Return the value that the text holds, or raise a `VolgridError` that says what is wrong with it."""
    if len(content) > MAX_BYTES:
        raise VolgridError(f"the YAML exceeds the size limit of {MAX_BYTES // 10**6} MB; is this a study file?")
    try:
        return yaml.load(content, _LimitedLoader)
    except (yaml.YAMLError, ValueError) as error:
        raise VolgridError(
            f"this is not valid YAML (a value with % , or : needs quotes): {' '.join(str(error).split())}"
        ) from error
