"""Run the Python blocks of a Markdown page as one REPL session. A text block after one holds its output.

To write fresh output and figures into pages:  python -m tests.documents vignettes/*.md
"""

import ast
import contextlib
import io
import os
import re
import sys
from pathlib import Path

from matplotlib import pyplot

BLOCK = re.compile(r"^```python\n(?P<code>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```\n)?", re.DOTALL | re.MULTILINE)


def output_of(code, names):
    """What the code prints, and the value of its last expression."""
    statements, printed = ast.parse(code).body, io.StringIO()
    last = statements.pop() if isinstance(statements[-1], ast.Expr) else None
    with contextlib.redirect_stdout(printed):
        exec(compile(ast.Module(statements, []), "<page>", "exec"), names)
        if (
            last is not None
            and (value := eval(compile(ast.Expression(last.value), "<page>", "eval"), names)) is not None
        ):
            print(repr(value))
    return "".join(line.rstrip() + "\n" for line in printed.getvalue().splitlines())


def rendered(text, folder):
    """The page with today's output. Files that it writes go to `folder`."""
    pyplot.switch_backend("agg")

    def fresh(block):
        output = output_of(block["code"], names)
        pyplot.close("all")
        return f"```python\n{block['code']}```\n" + (f"\n```text\n{output}```\n" if output else "")

    names, before = {"__name__": "__main__"}, Path.cwd()
    os.chdir(folder)
    try:
        return BLOCK.sub(fresh, text)
    finally:
        os.chdir(before)


if __name__ == "__main__":
    for page in (Path(name).resolve() for name in sys.argv[1:]):
        page.write_text(rendered(page.read_text(encoding="utf-8"), page.parent), encoding="utf-8")
