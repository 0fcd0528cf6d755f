"""Showing things where they can be seen: code in colours, and progress."""

import sys


def is_watched() -> bool:
    """Whether somebody would see a progress bar."""
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


def to_html(code: str, style: str | None = None) -> str:
    from pygments import formatters, highlight, lexers

    formatter = formatters.HtmlFormatter(noclasses=True, style=style or "default")
    return highlight(code, lexers.PythonLexer(), formatter)


def show(code: str, style: str | None = None) -> None:
    """`style` is "light", "dark", "ansi" or one of Pygments'."""
    style = {"light": "default", "ansi": "default", "dark": "monokai"}.get(style or "", style)
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        ipython.display.display(ipython.display.HTML(to_html(code, style)))
    elif sys.stdout.isatty():
        from pygments import formatters, highlight, lexers

        formatter = formatters.Terminal256Formatter(style=style or "default")
        print(highlight(code, lexers.PythonLexer(), formatter), end="")
    else:
        print(code, end="")
