"""Writes manifests as YAML that kubectl reads back the same."""

from collections.abc import Iterable
from typing import Any

import yaml

from kubedag.api.base import Json
from kubedag.client.manifests import plain_value


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # kubectl takes more words for booleans and numbers than PyYAML knows to quote.
    try:
        style = "|" if "\n" in text else None if plain_value(text) == text else "'"
    except ValueError:
        style = "'"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


def as_yaml(manifests: Iterable[Json]) -> str:
    return yaml.dump_all(manifests, Dumper=_Dumper, sort_keys=False, allow_unicode=True, explicit_start=True, width=-1)
