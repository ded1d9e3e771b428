"""Write the manual's matrix of features and targets."""

import re
from pathlib import Path

from surak_conformance.audit.report import matrix

PAGE = Path(__file__).parent.parent / "docs" / "capabilities.md"
_BLOCK = re.compile(r"(?<=<!-- matrix -->\n).*(?=<!-- /matrix -->)", re.DOTALL)


def current_page() -> str:
    return _BLOCK.sub(lambda _: matrix(), PAGE.read_text("utf-8"))


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8")
