"""The SQL that a user may write: one expression over the columns of one row.

Polars opens the files of a subquery while it parses one, so it never sees the user's text. SQLGlot
parses that, each node of the tree must be of an allowed kind, and Polars gets the tree written out.
"""

from collections.abc import Collection, Mapping

from sqlglot import Dialect, ErrorLevel, ParseError, Token, TokenError, TokenType, exp

from highbeam.schemas.errors import suggest

MAX_DEPTH = 200

FUNCTIONS = frozenset({
    "abs", "cbrt", "ceil", "ceiling", "div", "exp", "floor", "ln", "log", "log10", "log1p", "log2",
    "mod", "pi", "pow", "power", "round", "sign", "sqrt", "trunc",
    "acos", "acosd", "asin", "asind", "atan", "atan2", "atan2d", "atand", "cos", "cosd", "cot",
    "cotd", "degrees", "radians", "sin", "sind", "tan", "tand",
    "coalesce", "greatest", "if", "ifnull", "least", "nullif",
    "char_length", "concat", "concat_ws", "ends_with", "initcap", "left", "length", "lower",
    "ltrim", "regexp_like", "replace", "reverse", "right", "rtrim", "split_part", "starts_with",
    "strpos", "substr", "substring", "trim", "upper",
    "date_part", "strftime", "strptime",
})  # fmt: skip
"""Those of Polars' SQL that look at one row. An aggregate would depend on the rows at hand."""

_SYNTAX = frozenset({
    exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Null, exp.Paren, exp.Anonymous,
    exp.Neg, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.DPipe,
    exp.And, exp.Or, exp.Not, exp.BitwiseAnd, exp.BitwiseOr,
    exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ, exp.NullSafeNEQ,
    exp.Is, exp.In, exp.Between, exp.Like, exp.ILike, exp.StartsWith,
    exp.RegexpLike, exp.RegexpILike, exp.RegexpFullMatch,
    exp.Case, exp.If, exp.Cast, exp.TryCast, exp.DataType, exp.DataTypeParam,
})  # fmt: skip

_KEYWORDS = frozenset({
    "and", "as", "between", "case", "date", "distinct", "else", "end", "false", "from", "ilike",
    "in", "is", "like", "not", "null", "or", "regexp", "rlike", "select", "then", "true", "when",
})  # fmt: skip
"""Any other word that SQL reserves, such as `map`, is the name of a column."""

_DIALECT = Dialect.get_or_raise("duckdb")
"""Of SQLGlot's grammars, this one is the nearest to Polars'."""
_CALL = "polars_"

_MAY_GIVE_NAN = frozenset({
    "acos", "acosd", "asin", "asind", "ln", "log", "log10", "log1p", "log2", "mod", "pow", "power",
    "sqrt",
})  # fmt: skip


def rewrite(sql: str, floats: Collection[str], texts: Mapping[str, str]) -> str:
    """`sql` as Polars may read it, with names in lower case. Anything else raises `ValueError`.

    Polars holds NaN to be above every number. It is made null, which satisfies no condition, in the
    columns `floats` and where arithmetic may give it. A column that is compared with a text is
    replaced by the one that `texts` has for it, if any.
    """
    try:
        tree = _parse(sql)
        if tree.find(exp.Query, exp.Values, exp.Table):
            raise ValueError("it cannot hold a subquery")
        for node in tree.walk():
            _require_allowed(node)
        for node in list(tree.walk()):
            _spell_for_polars(node)
        tree = exp.paren(tree, copy=False)  # So that the root can be replaced too.
        for node in list(tree.walk()):
            if isinstance(node, exp.Column) and node.name == "class":
                _in_any_case(node)
            elif isinstance(node, exp.Column) and node.name in texts and _beside_text(node):
                node.replace(exp.column(texts[node.name]))
            elif (isinstance(node, exp.Column) and node.name in floats) or _ends_in_nan(node):
                _null_if_nan(node)
        return tree.sql(_DIALECT, identify=True, comments=False, unsupported_level=ErrorLevel.RAISE)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def compared_texts(sql: str) -> list[tuple[str, str, bool]]:
    """Each column with a text that it is compared to, and whether `sql` needs them equal."""
    found = []
    for test in _parse(sql).find_all(exp.EQ, exp.NEQ, exp.In):
        parts, outer = list(test.iter_expressions()), test.parent
        while isinstance(outer, exp.And | exp.Paren):
            outer = outer.parent
        required = outer is None and isinstance(test, exp.EQ)
        columns = [each.name.lower() for each in parts if isinstance(each, exp.Column)]
        texts = [each.name for each in parts if each.is_string]
        found += [(column, text, required) for column in columns for text in texts]
    return found


def _parse(sql: str) -> exp.Expr:
    try:
        trees = _DIALECT.parser().parse_into(exp.Condition, _tokens(sql), sql)
    except TokenError:
        raise ValueError("a quote or a comment is not closed") from None
    except ParseError as error:
        raise ValueError(f"it cannot be read at {error.errors[0]['highlight']!r}") from None
    if len(trees) != 1 or trees[0] is None:
        raise ValueError("it must be one expression")
    return trees[0]


def _tokens(sql: str) -> list[Token]:
    tokens = _DIALECT.tokenize(sql)
    words = [sql[token.start : token.end + 1].lower() for token in tokens]
    for token, before, word, after in zip(
        tokens, ["", *words], words, [*words[1:], ""], strict=False
    ):
        if not word.isidentifier() or word in _KEYWORDS or before in ("as", "::"):
            continue
        if after == "(":
            # SQLGlot would translate a function that it knows, as log10(x) into log(10, x), which
            # Polars reads the other way round. Under another name, a call stays as it was typed.
            if word not in ("cast", "try_cast"):
                token.token_type, token.text = TokenType.VAR, _CALL + word
        else:
            token.token_type = TokenType.IDENTIFIER
    return tokens


def _require_allowed(node: exp.Expr) -> None:
    if node.depth > MAX_DEPTH:
        raise ValueError("it is too long")
    if isinstance(node, exp.Column) and (node.table or node.name[:1] in ("*", "^")):
        raise ValueError(f"{node.sql()} is not the name of one column")
    if isinstance(node, exp.Anonymous):
        name = node.name.lower().removeprefix(_CALL)
        if name not in FUNCTIONS:
            raise ValueError(f"unknown function {name!r}. {suggest(name, sorted(FUNCTIONS))}")
    elif type(node) not in _SYNTAX:
        raise ValueError(
            f"{node.sql().replace(_CALL.upper(), '')} is not allowed, "
            "but only operators and functions on the values of one row"
        )


def _spell_for_polars(node: exp.Expr) -> None:
    if isinstance(node, exp.Anonymous):
        node.set("this", node.name.removeprefix(_CALL))
    elif isinstance(node, exp.Identifier):
        node.set("this", node.name.lower())
    elif isinstance(node, exp.DataType) and node.is_type("float"):
        # FLOAT has 64 bits in Polars, and SQLGlot would write REAL, which has 32.
        node.set("this", exp.DataType.Type.DOUBLE)


def _beside_text(column: exp.Expr) -> bool:
    """Whether it is used with a text. `<` does not count, since as text 10 comes before 9."""
    call = column.parent
    if call is None or isinstance(call, exp.LT | exp.LTE | exp.GT | exp.GTE | exp.Between):
        return False
    return not isinstance(call, exp.Case | exp.If) and any(
        each.is_string for each in call.iter_expressions()
    )


def _in_any_case(column: exp.Expr) -> None:
    """Classes that differ only in letter case are one class."""
    test = column.parent
    if isinstance(test, exp.EQ | exp.NEQ | exp.In | exp.Like) and _beside_text(column):
        for each in list(test.iter_expressions()):
            if each.is_string:
                each.set("this", each.name.lower())
            elif isinstance(each, exp.Column):
                each.replace(exp.Anonymous(this="lower", expressions=[exp.cast(each, "text")]))


def _ends_in_nan(node: exp.Expr) -> bool:
    """Whether it is the outermost step of a calculation that may give NaN, as 0 / 0 does."""

    def may_give_nan(step: exp.Expr) -> bool:
        called = step.name.lower() if isinstance(step, exp.Anonymous) else ""
        return isinstance(step, exp.Div | exp.Mod) or called in _MAY_GIVE_NAN

    outer = node.parent
    while isinstance(outer, exp.Paren | exp.Neg | exp.Add | exp.Sub | exp.Mul):
        outer = outer.parent
    return may_give_nan(node) and not (outer and may_give_nan(outer))


def _null_if_nan(node: exp.Expr) -> None:
    node.replace(call := exp.Anonymous(this="nullif"))
    call.set("expressions", [node, exp.cast(exp.Literal.string("NaN"), "double")])
