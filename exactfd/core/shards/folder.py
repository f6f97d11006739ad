"""The folder of finished shards: `manifest.json`, and one file a shard, each written whole or not at all."""

import hashlib
import json
from pathlib import Path
from typing import Any

from exactfd.core.files import read_bytes, write_text
from exactfd.errors import InputError

FORMAT = "exactfd-shards"
VERSION = 1
_ADVICE = "repeat the first command, or choose another --out"


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {path}: {error.strerror}") from error


class ShardFolder:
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
                was = json.dumps(stored.get(key))[:60]
                now = json.dumps(settings.get(key))[:60]
                raise InputError(f"{self.path} was begun with {key} {was}, not {now}: {_ADVICE}")

    def _file(self, index: int) -> Path:
        return self.path / f"{index:06}.json"

    def load(self, index: int, task: Any) -> dict[str, Any] | None:
        """A finished shard, with its "result". None if there is none, or if it was damaged or edited."""
        path = self._file(index)
        shard = _read(path) if path.exists() else {}
        if "task" not in shard or "result" not in shard:
            return None
        # The checksum is optional in this format: 0.1.0 wrote none.
        if "sha256" in shard and shard["sha256"] != _checksum(shard["task"], shard["result"]):
            return None
        if shard["task"] != _plain(task):
            raise InputError(f"{path} is a shard of other work: {_ADVICE}")
        return shard

    def keep(self, index: int, task: Any, result: Any) -> None:
        shard = {"task": task, "result": result, "sha256": _checksum(task, result)}
        write_text(self._file(index), json.dumps(shard) + "\n")


def _checksum(task: Any, result: Any) -> str:
    return hashlib.sha256(json.dumps([task, result]).encode()).hexdigest()


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value))


def _read(path: Path) -> dict[str, Any]:
    content = read_bytes(path)
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
