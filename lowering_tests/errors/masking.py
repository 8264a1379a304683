"""Keeps the values of secret options, such as an API key, out of all that is stored or shown."""

import ast
import contextlib
import io
import json
import re
import tokenize
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

MASK = "***"
_SECRET_KEY = re.compile(r"token(?!i[sz])|secret|pass_?(?:word|wd|phrase)|(?:api|access|private)_?key")
# A language model has tokens too. These are secrets only if their value is no number.
_COUNTS_TOKENS = re.compile(r"tokens|token_?(?:id|count|limit|budget|len|size|dim)|(?:^|_)(?:max|min|num|per)_.*token")
_ASSIGNMENT = re.compile(r"""([\w.-]+)=([^\s,;&'"=]+=*)""")
_QUOTED_ENTRY = re.compile(r"""["']([\w .-]+)["']\s*:\s*["']([^"']+)""")
# A short value also stands in other text by chance, so it is looked for as a whole word, and a tiny one not at all.
_SHORTEST_WORD, _SHORTEST_ANYWHERE = 3, 8


def is_secret(key: str, value: Any) -> bool:
    words = re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower())
    if re.fullmatch(r"[-\d.,\[\] ]+", str(value)):
        words = _COUNTS_TOKENS.sub("", words)
    is_set = str(value).strip().lower() not in ("", MASK, "true", "false", "none", "null")
    return is_set and bool(_SECRET_KEY.search(words))


def _parsed(text: str) -> Any:
    for parse in json.loads, ast.literal_eval:
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(text.strip())
    return None


def _secrets_in(key: str, value: Any) -> Iterator[tuple[str, str]]:
    """Each with its key. A value may hold further keys: as JSON, as a Python literal, or as `KEY=VALUE`."""
    if isinstance(value, Mapping):
        for inner, each in value.items():
            yield from _secrets_in(f"{key}.{inner}" if key else str(inner), each)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _secrets_in(key, each)
    elif isinstance(value, str) and isinstance(parsed := _parsed(value), dict | list | tuple | str):
        yield from _secrets_in(key, parsed)
    elif is_secret(key, value):
        yield key, str(value).strip()
    elif isinstance(value, str):
        pairs = [*_ASSIGNMENT.findall(value), *_QUOTED_ENTRY.findall(value)]
        yield from (pair for pair in pairs if is_secret(*pair))


def _pattern(text: str) -> str:
    return re.escape(text) if len(text) >= _SHORTEST_ANYWHERE else rf"(?<!\w){re.escape(text)}(?!\w)"


class Secrets:
    """The secret values among some options."""

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        #: For each value, the environment variable that a script reads it from.
        self._variables: dict[str, str] = {}
        self._in_text: re.Pattern[str] | None = None
        self.add(options or {})

    def __bool__(self) -> bool:
        return bool(self._variables)

    def add(self, options: Mapping[str, Any]) -> None:
        for key, value in _secrets_in("", options):
            self._variables.setdefault(value, "LOWERING_TESTS_" + re.sub(r"[^A-Z0-9]+", "_", key.upper()))
        values = [value for value in self._variables if len(value) >= _SHORTEST_WORD]
        spellings = {
            spelling
            for each in values
            for spelling in (each, repr(each)[1:-1], json.dumps(each)[1:-1], quote(each, "", errors="replace"))
        }
        if spellings:
            self._in_text = re.compile("|".join(map(_pattern, sorted(spellings, key=len, reverse=True))))

    def masked(self, value: Any) -> Any:
        """Text, or all the text in JSON data."""
        if not self._in_text:
            return value
        if isinstance(value, dict):
            return {key: self.masked(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self.masked, value))
        return self._in_text.sub(MASK, value) if isinstance(value, str) else value

    def script(self, source: str) -> str:
        """Python source that reads the secrets from the environment, and so still runs."""
        if not self:
            return source
        lines, needed = io.StringIO(source).readlines(), set[str]()
        with contextlib.suppress(tokenize.TokenError, SyntaxError):
            for token in reversed(list(tokenize.generate_tokens(io.StringIO(source).readline))):
                if expression := self._from_environment(token, needed):
                    (first, start), (last, end) = token.start, token.end
                    lines[first - 1 : last] = [lines[first - 1][:start] + expression + lines[last - 1][end:]]
                elif token.type == tokenize.COMMENT:
                    line, start = token.start
                    lines[line - 1] = lines[line - 1][:start] + self.masked(lines[line - 1][start:])
        if needed:
            start = next(position for position, line in enumerate(lines) if not line.startswith("#"))
            note = f"# It reads secret options from the environment: set {', '.join(sorted(needed))}.\n"
            lines.insert(start, f"{note}import os\n")
        source = "".join(lines)
        # What stands in no plain literal cannot be read from anywhere. A short one there is a name by chance.
        for value in self._variables:
            if len(value) >= _SHORTEST_ANYWHERE and value not in "".join(needed):
                source = source.replace(value, MASK)
        return source

    def _from_environment(self, token: tokenize.TokenInfo, needed: set[str]) -> str | None:
        """An expression with the value of this literal, if it holds a secret."""
        if token.type == tokenize.NUMBER and self.masked(token.string) == MASK and token.string.isdecimal():
            needed.add(self._variables[token.string])
            return f'int(os.environ["{self._variables[token.string]}"])'
        text = _parsed(token.string) if token.type == tokenize.STRING else None
        if isinstance(text, str) and text in self._variables:
            needed.add(self._variables[text])
            return f'os.environ["{self._variables[text]}"]'
        if not isinstance(text, str) or self.masked(text) == text:
            return None
        readers = {}
        for value, variable in self._variables.items():
            reader = f'os.environ["{variable}"]'
            readers[repr(value)[1:-1]] = variable, f"repr({reader})[1:-1]"
            readers[json.dumps(value)[1:-1]] = variable, f'__import__("json").dumps({reader})[1:-1]'
            readers[value] = variable, reader
        assert self._in_text is not None
        parts = []
        for part in filter(None, re.split(f"({self._in_text.pattern})", text)):
            if part in readers:
                needed.add(readers[part][0])
            parts.append(readers[part][1] if part in readers else repr(self.masked(part)))
        return f"({' + '.join(parts)})" if len(parts) > 1 else parts[0]


#: Those of every backend that this process has been given.
SECRETS = Secrets()


def masked_option(key: str, value: Any) -> Any:
    """Unlike in free text, a secret of any length can be told here."""
    for _, secret in _secrets_in(key, value):
        if is_secret(key, value):
            return MASK
        if len(secret) < _SHORTEST_WORD:
            value = re.sub(_pattern(secret), MASK, str(value))
    return Secrets({key: value}).masked(value)


def masked_header(header: Mapping[str, Any]) -> tuple[dict[str, Any], Secrets]:
    """A run's header without its secrets, and those."""
    options, words = header.get("backend_options") or {}, header.get("arguments") or []
    secrets, shown = Secrets(options), []
    # The command line may hold options for other backends too.
    for word in words:
        if option := re.fullmatch(r"(--[\w-]+=|)([^=]+)=(.*)", word, re.DOTALL):
            flag, key, value = option.groups()
            secrets.add({key: value})
            word = f"{flag}{key}={masked_option(key, value)}"
        shown.append(word)
    changes = {
        "backend_options": {key: masked_option(key, value) for key, value in options.items()},
        "arguments": shown,
        "remote": header.get("remote"),
    }
    return {**header, **{key: secrets.masked(value) for key, value in changes.items() if header.get(key)}}, secrets
