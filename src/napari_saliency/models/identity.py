"""Telling whether two models would give the same maps, when they come from other packages."""

import hashlib
import inspect
import io
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

_PACKAGE = __name__.partition(".")[0]


def code_digest(kind: type, settings: object) -> str:
    """Return text that changes with a model's settings, and with any code that is not ours.

    Our own code is covered by the package's version, which every saved map records.
    """
    foreign = [base for base in kind.__mro__ if _is_foreign(base)]
    if not foreign and not callable(settings):
        return f"{kind.__name__} {settings!r}"
    import cloudpickle

    class Describer(cloudpickle.Pickler):
        """Its output is only hashed. It names the model's classes, whose pickles hold an ID."""

        def reducer_override(self, value: Any) -> Any:
            if any(value is base for base in foreign):
                return str, (value.__qualname__,)
            return super().reducer_override(value)

    members = [{k: v for k, v in vars(base).items() if not _is_machinery(k)} for base in foreign]
    stream = io.BytesIO()
    try:
        Describer(stream).dump((settings, members, [_source(o) for o in (*foreign, settings)]))
    except Exception:  # What cannot be described is never taken to be the same.
        return uuid.uuid4().hex
    return hashlib.sha256(stream.getbuffer()).hexdigest()


def _is_foreign(kind: type) -> bool:
    return kind.__module__.partition(".")[0] not in (_PACKAGE, "abc", "builtins")


def _is_machinery(name: str) -> bool:
    return name.startswith(("__", "_abc"))


def _source(owner: Any) -> bytes:
    """Return the file that defines a class or function, with the helpers that it may call."""
    with suppress(TypeError, OSError):
        return Path(inspect.getfile(getattr(owner, "func", owner))).read_bytes()
    return b""
