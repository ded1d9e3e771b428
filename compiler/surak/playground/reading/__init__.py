"""Reading a program that someone has typed, without letting Python run any of it.

The text is parsed, and its syntax tree is walked. A kernel becomes a function with no body, whose
source the front end reads as it always does. The statements around it are a small part of Python
that is interpreted here, and that can call only what `offered` lists.
"""

from surak.playground.reading.program import Launch, Program
from surak.playground.reading.text import ProgramError

__all__ = ["Launch", "Program", "ProgramError"]
