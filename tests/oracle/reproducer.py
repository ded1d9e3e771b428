"""Writes a case as a script that needs only surak and NumPy."""

import inspect

from . import layout, tree
from .source import IMPORTS, commas, kernel_source, launch_source, number

CHECK = """
try:
    {launch}({names}, device=sys.argv[1] if sys.argv[1:] else "{device}")
except sk.KernelFault as fault:
    assert expected is None, fault
else:
    assert expected is not None, "the launch should have faulted"
    for name, values in expected.items():
        got = globals()[name]
        wanted = np.array(values, got.dtype).reshape(got.shape)
        wrong = (got != wanted) | (np.signbit(got) != np.signbit(wanted))
        wrong &= (got == got) | (wanted == wanted)
        assert not wrong.any(), (name, np.argwhere(wrong).tolist(), got[wrong], wanted[wrong])
for name, array in list(globals().items()):
    if name in {arrays}:
        array.flags.writeable = True
        array[...] = array.base[: array.itemsize].view(array.dtype)[0]
        assert len(set(array.base.view(array.dtype).tolist())) == 1, f"a write around {{name}}"
print("agrees with the oracle")
"""


def listed(values):
    return f"[{commas(map(number, values))}]"


def argument_source(argument):
    match argument:
        case tree.Alias(name, original):
            return f"{name} = {original}"
        case tree.ScalarArgument(name, _, value):
            return f"{name} = {number(value)}"
    a = argument
    return f'{a.name} = place("{a.type}", {a.shape}, {a.strides}, {listed(a.values)}, {a.writable})'


def description(case):
    """The source and the launch, without the arrays' contents."""
    arguments = [
        f"{a.name}: shape {a.shape}, strides {a.strides}"
        if isinstance(a, tree.ArrayArgument)
        else argument_source(a)
        for a in case.arguments
    ]
    return "\n".join([kernel_source(case), launch_source(case), *arguments])


def script(case, expected, device, heading):
    arrays = [a for a in case.arguments if isinstance(a, tree.ArrayArgument)]
    wanted = expected and commas(f'"{a.name}": {listed(expected[a.name])}' for a in arrays)
    check = CHECK.format(
        launch=launch_source(case),
        names=f"*[{commas(a.name for a in case.arguments)}]",
        device=device,
        arrays=[a.name for a in arrays],
    )
    return "\n".join(
        [
            *(f"# {line}" for line in heading.splitlines()),
            f"import sys\n{IMPORTS}\n",
            kernel_source(case) + "\n",
            inspect.getsource(layout.dtype_of) + "\n",
            inspect.getsource(layout.place) + "\n",
            *map(argument_source, case.arguments),
            "expected = None" if expected is None else f"expected = {{{wanted or ''}}}",
            check,
        ]
    )
