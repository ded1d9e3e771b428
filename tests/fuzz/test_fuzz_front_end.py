"""Whatever Python a kernel holds, it is compiled, or refused with an error at the user's line."""

import ast
import copy
import functools
import itertools
import linecache
import random
import re
import textwrap
import traceback
import warnings
from pathlib import Path

import pytest
import python_pieces as pieces
from fuzzing import no_hang, with_lines_changed, with_tokens_changed

import breadth
import surak as sk
from surak.runtime.emit import TARGETS

ROOT = Path(__file__).parents[2]
INSIDE = re.compile(r"\b(Hole|Static|Compound|Aggregate|Method|Type)\b")
FILE = "fuzzed.py"
STRANGERS = [*"()[],.:=+-*/%&|~<@", "**", "//", "==", " not ", " and ", " in ", " is ", " if "]
STRANGERS += ["0", "-1", "0.5", "1e99", "2**31", "2**64", "None", "True", "()", "''", "f64", "u8"]
STRANGERS += ["sk", "len", "range", "return", "break", "continue", "while", "else", "é", "\t"]


def defined(text, names):
    """Runs text as a notebook runs a cell. Gives False if Python itself refuses it."""
    linecache.cache[FILE] = len(text), None, text.splitlines(keepends=True), FILE
    try:
        with warnings.catch_warnings(action="ignore"):
            code = compile(text, FILE, "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return False
    try:
        exec(code, names)
    except Exception as error:  # of an annotation, or of a decorator's argument
        last = traceback.extract_tb(error.__traceback__)[-1]
        assert isinstance(error, sk.Error) or "surak" not in Path(last.filename).parts[-3:]
        return False
    return True


def outcome(text, outside, rng):
    """The front end checks the IR that it makes, and each target the IR that it lowers."""
    names = dict(outside)
    with no_hang():
        if not defined(text, names) or not isinstance(names.get("k"), sk.Kernel):
            return "not Python"
        try:
            names["k"].emit("ir")
            names["k"].emit(rng.choice(TARGETS[1:]), block=32)
        except sk.Error as error:
            check_message(error, text)
            return "refused"
    return "compiled"


def check_message(error, text):
    assert error.cause and error.remedy and error.marks
    assert not INSIDE.search(error.cause), "it names something of the compiler's own"
    pos = error.marks[0][0]
    while pos.caller is not None:
        pos = pos.caller
    if isinstance(error, sk.CompileError):
        assert pos.file == FILE and 0 <= pos.start <= pos.end <= len(pos.text.encode())


def try_all(cases, rng):
    """Both ends must be reached, or the cases test little."""
    seen = set()
    for text, outside in cases:
        try:
            seen.add(outcome(text, outside, rng))
        except BaseException as error:
            error.add_note(text)
            raise
    assert {"refused", "compiled"} <= seen


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    monkeypatch.setenv("SURAK_CACHE_MB", "0")


# Generated text.


@functools.cache
def outside():
    names = {"__name__": __name__}
    assert defined(pieces.OUTSIDE, names)
    return names


def function(name, body):
    """With the parameters and locals that the body names. Gives the parameters' names too."""
    words = set(re.findall(r"\w+", body))
    taken = [each for each in pieces.PARAMETERS if each in words]
    first = "".join(f"{each} = {value}\n" for each, value in pieces.LOCALS.items() if each in words)
    parameters = ", ".join(f"{each}: {pieces.PARAMETERS[each]}" for each in taken)
    return f"def {name}({parameters}):\n{textwrap.indent(first + body, '    ')}\n", taken


def decorator(rng):
    options = rng.choice(["", "", "", "overflow='trap', ", "index=sk.i64, ", "fastmath=True, "])
    return f"@sk.kernel({options}verify={'default' if rng.random() < 0.1 else 'off'!r})\n"


def in_a_kernel(body, rng):
    return decorator(rng) + function("k", body)[0]


def in_a_helper(body, rng):
    helper, taken = function("helper", body)
    return f"@sk.func(depth=2)\n{helper}" + in_a_kernel(f"r = helper({', '.join(taken)})", rng)


def filled(place, choose):
    def piece(hole):
        indent = hole[1] or ""
        return indent + choose().replace("\n", "\n" + indent)

    return re.sub(r"(?m)(^ +)?\$", piece, place)


def each_expression_in_each_place(rng):
    """A place's other holes take the same one, a plain one or any."""
    pairs = list(itertools.product(pieces.PLACES, pieces.EXPRESSIONS))
    for place, expression in rng.sample(pairs, len(pairs)):
        others = rng.choice([[expression], ["n", "1", "x"], pieces.EXPRESSIONS])
        chosen = [expression, *rng.choices(others, k=place.count("$") - 1)]
        rng.shuffle(chosen)
        yield in_a_kernel(filled(place, lambda chosen=chosen: f"({chosen.pop()})"), rng)


def each_statement_in_each_block(rng):
    pairs = list(itertools.product(pieces.BLOCKS, pieces.STATEMENTS, [in_a_kernel, in_a_helper]))
    for block, statement, within in rng.sample(pairs, len(pairs)):
        chosen = [statement, *rng.choices(pieces.STATEMENTS[:13], k=block.count("$") - 1)]
        rng.shuffle(chosen)
        yield within(filled(block, chosen.pop) + "\na[n] = 1", rng)


def patterns(rng):
    subjects = ["n", "x", "flag", "p", "either", "row", "pair", "(either, either)", "(flag, n)"]
    while True:
        subject = rng.choice(rng.choice([subjects, pieces.EXPRESSIONS]))
        cases = rng.sample(pieces.PATTERNS, rng.randint(1, 2)) + ["_"] * rng.randrange(2)
        arms = "".join(f"\n case {case}: a[0] = {'z' if 'z' in case else 1}" for case in cases)
        yield in_a_kernel(f"match ({subject}):{arms}", rng)


def signatures(rng):
    while True:
        note, other = rng.choices(rng.choice([pieces.ANNOTATIONS, pieces.EXPRESSIONS]), k=2)
        value, plain = rng.choice(pieces.EXPRESSIONS), rng.choice(["n", "p", "a", "pair", "1"])
        call = in_a_kernel(f"r = helper(({rng.choice([value, plain])}))", rng)
        mark = rng.choice(["@sk.func"] * 3 + ["@sk.func(native={'hip': 'return 1;'})"])
        yield rng.choice(["", "from __future__ import annotations\n"]) + rng.choice(
            [
                f"{decorator(rng)}def k(value: ({note})):\n    r = value\n",
                f"{decorator(rng)}def k({rng.choice(pieces.SIGNATURES)}) -> ({note}): pass\n",
                f"{mark}\ndef helper(value: ({note})) -> ({other}): return value\n{call}",
                f"{mark}\ndef helper(value: i32) -> ({note}): return ({value})\n{call}",
                f"{mark}\ndef helper({rng.choice(pieces.SIGNATURES)}): return value\n{call}",
                f"@sk.record\nclass New:\n    field: ({note})\n"
                + in_a_kernel(f"r = sk.local(New, 2); r[0] = New(({value}))", rng),
                in_a_kernel(f"r: ({note}) = ({plain})", rng),
                in_a_helper(f"if flag: return ({value})\nreturn ({plain})", rng),
            ]
        )


def test_the_pieces_hold_every_kind_of_node():
    texts = [*pieces.EXPRESSIONS, *pieces.STATEMENTS, *pieces.PLACES]
    texts += [f"match n:\n case {pattern}: pass" for pattern in pieces.PATTERNS]
    trees = (ast.parse(text.replace("$", "n")) for text in texts)
    held = {type(node) for tree in trees for node in ast.walk(tree)}
    families = (ast.stmt, ast.expr, ast.pattern, ast.operator, ast.unaryop, ast.boolop)
    missing = {kind.__name__ for f in families for kind in f.__subclasses__() if kind not in held}
    assert missing <= {"TypeAlias", "TemplateStr", "Interpolation"}  # of Pythons after 3.11


ONCE_WRONG = [
    "def k(): print(ITSELF)",
    "def k(): r = ITSELF == ITSELF",
    "def k(value: HUGE): pass",
    "def k(value: ITSELF): pass",
    "def k(p: Point): r = sk.local(p.norm, 2)",
    "def k(p: Point): r = p.norm + 1",
    "def k(p: Point): r = type(p) + 1",
    "def k(): v = 1; r = len(type(v))",
]


@pytest.mark.parametrize("text", ONCE_WRONG)
def test_cases_that_campaigns_have_found(text):
    assert outcome(f"@sk.kernel\n{text}\n", outside(), random.Random(0)) == "refused"


GENERATORS = {
    each_expression_in_each_place: (200, None),
    each_statement_in_each_block: (50, None),
    patterns: (80, 2_000),
    signatures: (80, 4_000),
}


@pytest.mark.parametrize("generate", GENERATORS, ids=lambda generate: generate.__name__)
def test_generated_kernels(generate):
    rng, (few, many) = random.Random(1), GENERATORS[generate]
    texts = itertools.islice(generate(rng), breadth.count(few, campaign=many))
    try_all(((text, outside()) for text in texts), rng)


# Mutated text.


@functools.cache
def originals():
    """Each kernel of the examples and the corpus, after the helpers and records of its file."""
    found = []
    files = [*ROOT.glob("examples/*.py"), *ROOT.glob("benchmarks/verdicts/corpus/[a-z]*.py")]
    for path in sorted(files):
        tree = ast.parse(path.read_text())
        kernels = [node for node in tree.body if _is_marked(node, "sk.kernel", "case")]
        used = {n.id for k in kernels for s in k.body for n in ast.walk(s) if type(n) is ast.Name}
        shared = [node for node in tree.body if _is_needed(node, used)]
        names = {"__name__": __name__}
        assert defined(ast.unparse(shared), names), path
        for kernel in kernels:
            called = {node.id for node in ast.walk(kernel) if isinstance(node, ast.Name)}
            helpers = [n for n in shared if _is_marked(n, "sk.func") and n.name in called]
            kernel.name, kernel.decorator_list = "k", []
            found.append((ast.Module([*helpers, kernel], []), names))
    return found


def _is_marked(node, *marks):
    return any(ast.unparse(each).startswith(marks) for each in getattr(node, "decorator_list", ()))


def _is_needed(node, used):
    if isinstance(node, ast.Import | ast.ImportFrom):
        return not ast.unparse(node).startswith(("from benchmarks", "from dask"))
    if isinstance(node, ast.Assign):
        return not any(type(part) is ast.Call for part in ast.walk(node)) or "TypeVar" in ast.dump(
            node
        )
    return _is_marked(node, "sk.func", "sk.record")


def with_nodes_changed(tree, rng):
    """A node takes the place of one of its family, from this kernel or from another."""
    tree = copy.deepcopy(tree)
    family = rng.choice([ast.expr, ast.expr, ast.expr, ast.stmt, ast.operator])
    donor = rng.choice([tree, tree, tree, rng.choice(originals())[0]])
    spares = [n for top in donor.body for n in ast.walk(top) if isinstance(n, family)]
    nodes = [n for top in tree.body for s in top.body for n in ast.walk(s) if isinstance(n, family)]
    if family is ast.operator:
        spares = [kind() for kind in ast.operator.__subclasses__()]
    if not nodes:
        return ast.unparse(tree)
    old, new = rng.choice(nodes), copy.deepcopy(rng.choice(spares))

    class Swap(ast.NodeTransformer):
        def visit(self, node):
            return new if node is old else self.generic_visit(node)

    return ast.unparse(Swap().visit(tree))


def mutants(rng):
    while True:
        tree, names = rng.choice(originals())
        match rng.randrange(5):
            case 0:
                text = with_lines_changed(ast.unparse(tree) + "\n", rng)
            case 1 | 2:
                text = with_tokens_changed(ast.unparse(tree), rng, STRANGERS)
            case _:
                text = with_nodes_changed(tree, rng)
        yield re.sub(r"(?m)^(?=def k\()", decorator(rng), text) + "\n", names


def test_mutated_kernels():
    rng = random.Random(2)
    try_all(itertools.islice(mutants(rng), breadth.count(40, campaign=4_000)), rng)
