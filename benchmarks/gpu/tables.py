"""The parts that the GPU reports share."""

from benchmarks.report import Table, aligned_table, markdown_table


def heading(facts: dict[str, object]) -> str:
    return "; ".join(f"{name}: {value}" for name, value in facts.items()) + "."


def section(title: str, table: Table, markdown: bool) -> str:
    if markdown:
        return f"### {title}\n\n{markdown_table(table)}"
    return f"{title}\n\n{aligned_table(table)}"
