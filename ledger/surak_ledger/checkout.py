"""Where things lie in a checkout."""

import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PACKAGES = {
    "surak": "compiler",
    "surak_models": "models",
    "surak_proofs": "proofs",
    "surak_conformance": "conformance",
}
"""The packages that are judged, and the folder that holds each."""


class BadLedger(Exception):
    """The gate cannot start. The message gives the cause and the remedy."""


def in_compiler(name: str) -> bool:
    """Whether a module, or a symbol written as `module:name`, is part of what ships."""
    return name.partition(":")[0].partition(".")[0] == "surak"


def read_source(path: Path) -> str:
    with tokenize.open(path) as file:
        return file.read()


@dataclass(frozen=True, eq=False)
class Checkout:
    """What is read through one of these is cached, so make a new one to see an edit."""

    root: Path

    @classmethod
    def around(cls, folder: Path) -> "Checkout":
        for candidate in (folder, *folder.parents):
            if (candidate / "ledger" / "claims").is_dir():
                return cls(candidate)
        raise BadLedger(
            f"there is no ledger/claims folder in or above {folder}. "
            "Run `surak ledger` inside a checkout of Surak."
        )

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def file_of(self, module: str) -> Path | None:
        """A module of no judged package is looked for in tests/, and then in its folders."""
        parts = module.split(".")
        folders = [self.root / PACKAGES.get(parts[0], "tests")]
        if parts[0] not in PACKAGES:
            folders += sorted(folders[0].glob("*/"))
        bases = [folder.joinpath(*parts) for folder in folders]
        files = (file for base in bases for file in (base / "__init__.py", base.with_suffix(".py")))
        return next((file for file in files if file.is_file()), None)

    def modules(self, package: str) -> Iterator[tuple[str, Path]]:
        folder = self.root / PACKAGES[package]
        for path in sorted((folder / package).rglob("*.py")):
            name = ".".join(path.relative_to(folder).with_suffix("").parts)
            if path.stem.isidentifier() and path.stem != "__main__":
                yield name.removesuffix(".__init__"), path
