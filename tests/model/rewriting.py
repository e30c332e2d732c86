"""Changes the product's source for one test, to show that another test would notice."""

import inspect
import textwrap


def rewrite(monkeypatch, owner, name, *edits):
    """`edits` alternate between a text that the function has once, and what stands in for it.

    A server keeps some of its methods, so start it afterwards.
    """
    function = getattr(owner, name)
    source = textwrap.dedent(inspect.getsource(function))
    for text, replacement in zip(edits[::2], edits[1::2], strict=True):
        assert source.count(text) == 1, f"{name} no longer has {text!r}, once"
        source = source.replace(text, replacement)
    defined = {}
    exec(source, function.__globals__, defined)
    monkeypatch.setattr(owner, name, defined[name])
