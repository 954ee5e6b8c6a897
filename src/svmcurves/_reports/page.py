"""HTML pages that need no network. Text is escaped here, so callers pass it as it is."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 52rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { line-height: 1.2; } h2 { margin-top: 2rem; }
img { max-width: 100%; width: 40rem; display: block; } figure { margin: 2rem 0; } figcaption { color: #444; }
div { overflow-x: auto; } table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .3rem 1.2rem .3rem 0; text-align: left; border-bottom: 1px solid #ddd;
         overflow-wrap: normal; }
"""


class Page:
    def __init__(self, title: str) -> None:
        self._title = escape(title)
        self._parts = [f"<h1>{self._title}</h1>"]

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def paragraph(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def bullets(self, items: Iterable[str]) -> None:
        self._parts.append(f"<ul>{_tagged('li', items)}</ul>")

    def table(self, header: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
        body = "\n".join(f"<tr>{_tagged('td', row)}</tr>" for row in rows)
        self._parts.append(f"<div><table><tr>{_tagged('th', header)}</tr>\n{body}</table></div>")

    def figure(self, image: str | bytes, caption: str, links: Sequence[str] = ()) -> None:
        """`image` is a file beside the page, or a PNG to embed."""
        source = (
            escape(image)
            if isinstance(image, str)
            else f"data:image/png;base64,{base64.b64encode(image).decode()}"
        )
        anchors = "".join(
            f' <a href="{escape(link)}">{escape(link.rpartition(".")[2].upper())}</a>' for link in links
        )
        self._parts.append(
            f'<figure><img src="{source}" alt="{escape(caption)}">'
            f"<figcaption>{escape(caption)}{anchors}</figcaption></figure>"
        )

    def html(self) -> str:
        head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        head += f"<title>{self._title}</title><style>{_STYLE}</style>"
        body = "\n".join(self._parts)
        return f'<!doctype html>\n<html lang="en"><head>{head}</head>\n<body>{body}</body></html>\n'


def _tagged(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
