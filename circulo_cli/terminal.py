"""Escapes users' text for printing, so that it can't control the terminal."""

import re
import sys

# Control characters but tab and newline, those that reorder a line, and undecodable bytes.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def warn(message: str) -> None:
    print(one_line(message), file=sys.stderr)
