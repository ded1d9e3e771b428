"""Reading TOML strictly: a key that is unknown, missing or of the wrong type is an error."""

import difflib
import tomllib
from pathlib import Path
from typing import Any

from surak_ledger.checkout import BadLedger

VERSION = 1


class Table:
    def __init__(self, data: object, where: str, *keys: str) -> None:
        self.where = where
        if not isinstance(data, dict):
            raise self.error(f"this must be a table, with the keys {', '.join(keys)}.")
        self.data: dict[str, Any] = data
        for key in data.keys() - keys:
            near = difflib.get_close_matches(key, keys, 1)
            remedy = f"Did you mean `{near[0]}`?" if near else f"The keys are {', '.join(keys)}."
            raise self.error(f"unknown key `{key}`. {remedy}")

    def error(self, problem: str) -> BadLedger:
        return BadLedger(f"{self.where}: {problem}")

    def require(self, *keys: str) -> None:
        for key in keys:
            if key not in self.data:
                raise self.error(f"`{key}` is missing. Add it.")

    def text(self, key: str) -> str:
        """Exactly as it is written. Empty if it is left out."""
        value = self.data.get(key, "")
        if not isinstance(value, str):
            raise self.error(f'`{key}` must be text. Write {key} = "...".')
        return value

    def prose(self, key: str, required: bool = False) -> str:
        value = " ".join(self.text(key).split())
        if required and not value:
            raise self.error(f'`{key}` is missing or empty. Write {key} = "...".')
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        value = self.data.get(key, [])
        if not isinstance(value, list) or not all(isinstance(v, str) and v.strip() for v in value):
            raise self.error(f'`{key}` must be a list of texts. Write {key} = ["...", "..."].')
        return tuple(dict.fromkeys(" ".join(item.split()) for item in value))

    def rows(self, key: str, header: str) -> list[Any]:
        value = self.data.get(key, [])
        if not isinstance(value, list):
            raise self.error(f"`{key}` must be a list of tables. Head each with [[{header}]].")
        return value


def read_rows(path: Path, where: str, key: str) -> list[Any]:
    """The `[[key]]` tables of a file that holds only those and its version."""
    try:
        data = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise BadLedger(f"{where}: {error.strerror}. The gate needs to read it.") from None
    except UnicodeDecodeError:
        raise BadLedger(f"{where}: this is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise BadLedger(f"{where}: this is not TOML: {error}. Mend it there.") from None
    if type(data.get("version")) is not int:
        raise BadLedger(f"{where}: it has no version number. Begin it with `version = {VERSION}`.")
    if data["version"] != VERSION:
        raise BadLedger(
            f"{where}: its version is {data['version']!r}, and this gate reads version {VERSION}. "
            "Use the checkout's own gate, scripts/check-ledger."
        )
    return Table(data, where, "version", key).rows(key, key)
