"""The page as one document, with the policy under which a browser may run it.

Its styles and scripts are put inline and allowed by their hashes. So it loads under any prefix,
with or without a last slash, and trusts nothing else on an origin that a proxy makes it share.
"""

import base64
import functools
import hashlib
import re
from dataclasses import dataclass
from importlib import resources

_INCLUDED = {
    "style": r'<link rel="stylesheet" href="(\w+\.css)">',
    "script": r'<script src="(\w+\.js)"></script>',
}
_RULES = (
    "default-src 'none'",
    "connect-src 'self'",
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # The browser refuses to turn any string into markup, whatever a script of ours may try.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)


@dataclass(frozen=True)
class Document:
    html: str
    policy: str


@functools.cache
def load() -> Document:
    html, rules = _read("index.html"), list(_RULES)
    for tag, pattern in _INCLUDED.items():
        hashes = []
        for included in re.finditer(pattern, html):
            source = _read(included[1])
            html = html.replace(included[0], f"<{tag}>{source}</{tag}>")
            digest = base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
            hashes.append(f"'sha256-{digest}'")
        rules.append(f"{tag}-src {' '.join(hashes)}")
    return Document(html, "; ".join(rules))


def _read(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")
