"""What the fuzzers share: a limit on the work of one case, and mutations of any text."""

import contextlib
import re
import signal

_CPU_SECONDS = 10  # for a case that takes milliseconds
_TOKEN = re.compile(r"[\w%$]+|\s+|.", re.DOTALL)


class Hang(BaseException):
    """Not an Exception, so that nothing under test can take it for one of its own."""


@contextlib.contextmanager
def no_hang():
    """Counts this process's own time, so a busy machine does not set it off."""

    def stop(*_):
        raise Hang

    usual = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, usual)


def with_tokens_changed(text, rng, strangers):
    """One to three slips: a token lost, doubled, moved, or replaced by another or a stranger."""
    tokens = _TOKEN.findall(text)
    solid = [at for at, token in enumerate(tokens) if not token.isspace()]
    for _ in range(rng.choice((1, 1, 2, 3))):
        at, other = rng.choice(solid), rng.choice(solid)
        alike = [t for t in tokens if _kind(t) == _kind(tokens[at])]
        match rng.randrange(8):
            case 0:
                tokens[at] = ""
            case 1:
                tokens[at] *= 2
            case 2:
                tokens[at], tokens[other] = tokens[other], tokens[at]
            case 3:
                tokens[at] += rng.choice(strangers)
            case 4 | 5:
                tokens[at] = rng.choice(strangers)
            case _:
                tokens[at] = rng.choice(alike)
    return "".join(tokens)


def _kind(token):
    return token[:1].isdigit(), token[:1].isalpha(), token[:1] == "%"


def with_lines_changed(text, rng):
    """A line lost, doubled or moved, or the text cut short."""
    lines = text.splitlines(keepends=True)
    at = rng.randrange(len(lines))
    match rng.randrange(4):
        case 0:
            del lines[at]
        case 1:
            lines.insert(rng.randrange(len(lines)), lines[at])
        case 2:
            lines.insert(rng.randrange(len(lines)), lines.pop(at))
        case _:
            return text[: rng.randrange(len(text))]
    return "".join(lines)
