"""A scenario as the C interface takes it."""

import os
from collections.abc import Mapping
from datetime import datetime, timedelta
from numbers import Number
from typing import NamedTuple

from ._errors import ConfigError
from ._time import MILLISECOND

Path = str | os.PathLike[str]
Settings = Mapping[str, object]

# By their text, so that numpy's and pandas' own kinds count too.
_SPELLINGS = {"None": "", "nan": "", "NaT": "", "<NA>": "", "True": "true", "False": "false"}


class Config(NamedTuple):
    path: bytes | None
    toml: str | None
    policy: str | None
    settings: list[tuple[str, str]]
    awaits_ready: bool


def config_of(
    path: Path | None,
    toml: str | None,
    policy: str | None,
    settings: Settings | None,
    awaits_ready: bool = False,
) -> Config:
    values = [(key, written(value)) for key, value in (settings or {}).items()]
    return Config(None if path is None else encoded(path), toml, policy, values, awaits_ready)


def encoded(path: Path) -> bytes:
    name = os.fsencode(path)
    if b"\n" in name or b"\0" in name:
        raise ConfigError("that is no path; pass a scenario's text as toml=..., and jobs as dicts")
    return name


def written(value: object) -> str:
    """A value as allot's files have it."""
    if isinstance(value, str):
        return value
    text = str(value)
    if text in _SPELLINGS:
        return _SPELLINGS[text]
    if isinstance(value, timedelta):
        return f"{value // MILLISECOND}ms"
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds")
    # A column with gaps holds its whole numbers and its bools as floats.
    return text.removesuffix(".0") if isinstance(value, Number) else text
