"""Read YAML that a user wrote, within limits that keep a small text from filling the memory."""

from collections.abc import Hashable
from typing import Any

import yaml

from volgrid.core.errors import VolgridError

MAX_BYTES = 2 * 10**6
MAX_DEPTH = 30
MAX_VALUES = 200_000


class _Loader(yaml.SafeLoader):
    """Counts the values as they will be once each alias stands for all that it repeats."""

    def __init__(self, content: bytes | str) -> None:
        super().__init__(content)
        self._depth = self._deepest = self._values = 0
        self._anchored: dict[str, tuple[int, int]] = {}

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event = self.peek_event()
        line = event.start_mark.line + 1
        is_alias = isinstance(event, yaml.AliasEvent)
        if is_alias and event.anchor in self.anchors and event.anchor not in self._anchored:
            raise VolgridError(f"line {line}: the alias *{event.anchor} stands inside its own anchor; remove it")
        values, depth = self._anchored.get(event.anchor, (1, 1)) if is_alias else (1, 1)
        values_before, deepest_before = self._values, self._deepest
        self._values += values
        self._deepest = self._depth + depth
        if self._deepest > MAX_DEPTH:
            raise VolgridError(f"line {line} is nested deeper than the limit of {MAX_DEPTH} levels; check its brackets")
        if self._values > MAX_VALUES:
            raise VolgridError(
                f"by line {line} the YAML exceeds the limit of {MAX_VALUES:,} values, counting what its aliases "
                "repeat; split the study"
            )
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if event.anchor and not is_alias:
            self._anchored[event.anchor] = self._values - values_before, self._deepest - self._depth
        self._deepest = max(self._deepest, deepest_before)
        return node

    def compose_mapping_node(self, anchor: str | None) -> yaml.MappingNode:
        """YAML keeps the last of two equal keys in silence, which would drop a user's list."""
        node = super().compose_mapping_node(anchor)
        seen: set[Hashable] = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise VolgridError(f"line {key.start_mark.line + 1} repeats the key '{key.value}'; keep one")
                seen.add(key.value)
        return node


def read_yaml(content: bytes | str) -> Any:
    if len(content) > MAX_BYTES:
        raise VolgridError(f"the YAML exceeds the size limit of {MAX_BYTES // 10**6} MB; is this a study file?")
    try:
        return yaml.load(content, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise VolgridError(
            f"this is not valid YAML (a value with % , or : needs quotes): {' '.join(str(error).split())}"
        ) from error
