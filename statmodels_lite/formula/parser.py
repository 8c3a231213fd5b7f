"""A precedence-climbing parser for the part of R that formulas use. It runs nothing."""

import re
from functools import lru_cache
from typing import NamedTuple, NoReturn

from ..errors import FormulaError
from .limits import MAX_CHARACTERS, MAX_NESTING
from .syntax import NAME, Call, Chain, Empty, Expression, Name, Number, Text, Unary, children

_TOKEN = re.compile(
    rf"""(?P<space>\s+|\#[^\n]*)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)
    |(?P<name>(?:{NAME}::)?{NAME})
    |(?P<backticked>`(?:[^`\\]|\\.)+`)
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<operator>%[^%\s]*%|\*\*|[<>=!]=|&&|\|\||\[\[|[-+*/^:~<>&|!(),=$\[\]])
    |(?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}
_LOOSEST_FIRST = ["~", "| ||", "& &&", "", "== != < > <= >=", "+ -", "* /", "%", ":", "", "^"]
_BINARY = {op: rank for rank, group in enumerate(_LOOSEST_FIRST) for op in group.split()}
_PREFIX = {"~": 1, "!": 3, "+": 9, "-": 9}
_HINTS = {
    **dict.fromkeys(["[", "[["], "Write a list as c(1, 2)."),
    **dict.fromkeys(["and", "or"], "In R, and is &, or is |, and not is !."),
    "=": "Compare with ==, and put ~ between the response and the predictors.",
    "_": "Put a name that starts with _ in backticks.",
    **dict.fromkeys("\"'`", "This quote is never closed."),
}


class _Token(NamedTuple):
    kind: str
    text: str
    position: int


def _unquote(text: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        code = match[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPES.get(code, code)

    return re.sub(r"\\(u[0-9a-fA-F]{4}|.)", unescape, text[1:-1], flags=re.DOTALL)


class _Parser:
    def __init__(self, source: str) -> None:
        self.source = source
        found = (m for m in _TOKEN.finditer(source) if m.lastgroup != "space")
        tokens = [_Token(str(m.lastgroup), "^" if m[0] == "**" else m[0], m.start()) for m in found]
        self.pending = [_Token("end", "", len(source.rstrip())), *reversed(tokens)]

    def fail(self, problem: str, token: _Token) -> NoReturn:
        start = max(token.position - 60, 0)
        excerpt = re.sub(r"\s", " ", self.source[start : token.position + 30])
        raise FormulaError(f"{problem}\n    {excerpt}\n    {' ' * (token.position - start)}^")

    def unexpected(self, token: _Token) -> NoReturn:
        if token.kind == "end":
            self.fail("The formula ends too soon.", token)
        is_word = token.kind in ("name", "number")
        hint = "Join terms with +, and put a name with spaces in backticks." if is_word else ""
        self.fail(f"Unexpected {token.text[:30]!r}. {_HINTS.get(token.text, hint)}".strip(), token)

    def accept(self, text: str) -> bool:
        return self.pending[-1].text == text and bool(self.pending.pop())

    def close(self, opening: _Token, closing: str = ")") -> None:
        if self.pending[-1].kind == "end":
            self.fail("This bracket is never closed.", opening)
        if not self.accept(closing):
            self.unexpected(self.pending[-1])

    def precedence(self) -> int:
        kind, text, _ = self.pending[-1]
        return _BINARY.get("%" if text[0] == "%" else text, -1) if kind == "operator" else -1

    def expression(self, loosest: int, depth: int) -> Expression:
        if depth > MAX_NESTING:
            self.fail(f"The formula is nested more than {MAX_NESTING} deep.", self.pending[-1])
        left = self.indexed(self.operand(depth + 1), depth + 1)
        while (rank := self.precedence()) >= loosest:
            operators, operands = list[str](), [left]
            while self.precedence() == rank:
                if operators and rank == _BINARY["=="]:
                    self.fail("Join comparisons with &, as in a < x & x < b.", self.pending[-1])
                operators.append(self.pending.pop().text)
                # Only ^ groups to the right.
                operands.append(self.expression(rank + (operators[-1] != "^"), depth + 1))
            left = Chain(tuple(operators), tuple(operands))
        return left

    def operand(self, depth: int) -> Expression:
        token = self.pending.pop()
        kind, text, _ = token
        if kind == "number":
            value = float(text.removesuffix("L"))
            return Number(value, text.endswith("L") and value.is_integer())
        if kind == "text":
            return Text(_unquote(text))
        if kind in ("name", "backticked"):
            name = text if kind == "name" else _unquote(text)
            return self.call(name, depth) if self.pending[-1].text == "(" else Name(name)
        if text == "(":
            inner = self.expression(0, depth)
            self.close(token)
            return Unary("(", inner)
        if text not in _PREFIX:
            self.unexpected(token)
        return Unary(text, self.expression(_PREFIX[text], depth))

    def indexed(self, source: Expression, depth: int) -> Expression:
        while (opening := self.pending[-1]).text in ("$", "[", "[["):
            self.pending.pop()
            if opening.text == "$":
                kind, text, _ = token = self.pending.pop()
                if kind not in ("name", "backticked", "text"):
                    self.unexpected(token)
                source = Call(
                    "$", (source, Text(text if kind == "name" else _unquote(text))), ("", "")
                )
                continue
            operands, keywords = self.arguments("]", depth)
            for _ in opening.text:
                self.close(opening, "]")
            source = Call(opening.text, (source, *operands), ("", *keywords))
        return source

    def call(self, function: str, depth: int) -> Call:
        opening = self.pending.pop()
        operands, keywords = self.arguments(")", depth)
        self.close(opening)
        return Call(function, tuple(operands), tuple(keywords))

    def arguments(self, closing: str, depth: int) -> tuple[list[Expression], list[str]]:
        operands, keywords = list[Expression](), list[str]()
        while self.accept(",") if operands else self.pending[-1].text != closing:
            is_empty = self.pending[-1].text in (",", closing)
            operand, keyword = Empty() if is_empty else self.expression(0, depth), ""
            if isinstance(operand, Name | Text) and self.accept("="):
                keyword = operand.name if isinstance(operand, Name) else operand.value
                operand = self.expression(0, depth)
            operands.append(operand)
            keywords.append(keyword)
        return operands, keywords


class Spelled(str):
    """A formula that was written out from its terms, whose number has a limit of its own."""


@lru_cache(maxsize=256)
def parse(source: str) -> Expression:
    if len(source) > MAX_CHARACTERS and not isinstance(source, Spelled):
        raise FormulaError(
            f"The formula has {len(source):,} characters, and the limit is {MAX_CHARACTERS:,}. "
            'Write "y ~ ." for all columns.'
        )
    parser = _Parser(source)
    tree = parser.expression(0, 0)
    if parser.pending[-1].kind != "end":
        parser.unexpected(parser.pending[-1])
    # Operators to the right of a bracket deepen the tree without deepening the parser.
    generation = [tree]
    for _ in range(MAX_NESTING + 2):
        generation = [child for node in generation for child in children(node)]
    if generation:
        raise FormulaError(f"The formula is nested more than {MAX_NESTING} deep.")
    return tree
