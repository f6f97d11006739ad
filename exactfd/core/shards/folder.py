"""The folder of finished shards: `manifest.json`, and one file a shard, each written whole or not at all."""

import json
from pathlib import Path
from typing import Any

from exactfd.core.files import read_bytes, write_text
from exactfd.errors import InputError

FORMAT, VERSION = "exactfd-shards", 1
_ADVICE = "repeat the first command, or choose another --out"


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {path}: {error.strerror}") from error


class Folder:
    """Opens `path` for one computation, and refuses it if it was begun for another."""

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        self.path = path
        manifest = path / "manifest.json"
        make_folder(path)
        if manifest.exists():
            self._compare(_read(manifest), _plain(settings))
        elif any(path.glob("[0-9]*.json")):
            raise InputError(f"{manifest} is missing, so the shards beside it cannot be trusted")
        else:
            stored = {"format": FORMAT, "version": VERSION, "settings": settings}
            write_text(manifest, json.dumps(stored, indent=1) + "\n")

    def _compare(self, manifest: dict[str, Any], settings: dict[str, Any]) -> None:
        stored = manifest.get("settings")
        if manifest.get("format") != FORMAT or not isinstance(stored, dict):
            raise InputError(f"{self.path}: manifest.json is damaged or not exactfd's; choose another --out")
        if manifest.get("version") != VERSION:
            raise InputError(f"{self.path} has version {manifest.get('version')!r}; this reads {VERSION}")
        for key in settings | stored:
            if stored.get(key) != settings.get(key):
                was, now = (json.dumps(side.get(key))[:60] for side in (stored, settings))
                raise InputError(f"{self.path} was begun with {key} {was}, not {now}: {_ADVICE}")

    def _file(self, index: int) -> Path:
        return self.path / f"{index:06}.json"

    def load(self, index: int, task: Any) -> Any:
        """A finished shard's result. `KeyError` if there is none, or if a power cut left it damaged."""
        shard = _read(self._file(index)) if self._file(index).exists() else {}
        if shard["task"] != _plain(task):
            raise InputError(f"{self._file(index)} is a shard of other work: {_ADVICE}")
        return shard["result"]

    def keep(self, index: int, task: Any, result: Any) -> None:
        write_text(self._file(index), json.dumps({"task": task, "result": result}) + "\n")


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value))


def _read(path: Path) -> dict[str, Any]:
    content = read_bytes(path)
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
