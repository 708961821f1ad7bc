"""Numbers as spreadsheets write them, read in SQL."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from torchq.errors import InputError
from torchq.files.database import Database, connect
from torchq.files.spellings import MISSING_WORDS
from torchq.hints import Floats

CURRENCY = r"[A-Z]{0,3}\p{Sc}"  # such as €, $ or R$
SPACES = r"[\s\xA0\x{202F}]*"


class Notation(NamedTuple):
    """What is known of how a table writes its numbers."""

    origin: str  # the table, in messages
    decimal: str | None = None  # the mark, if the user gave it
    delimiter: str = ""  # of a CSV file


def read(database: Database, headings: Mapping[str, str], notation: Notation, blank: float = np.nan) -> list[Floats]:
    """Columns of the view `data`, by name, which share one decimal mark.

    An empty cell reads as `blank`, and one that is no number as NaN.
    """

    def column(number: str, name: str) -> Floats:
        cell = f"CASE WHEN coalesce({name}, '') = '' THEN '{blank}'::DOUBLE ELSE coalesce({number}, 'nan') END"
        return np.asarray(database.execute(f"SELECT {cell} AS cells FROM data").fetchnumpy()["cells"])

    if notation.delimiter != ";" and not notation.decimal:
        columns = {name: column(f"TRY_CAST({name} AS DOUBLE)", name) for name in headings}
        if not any(
            np.isnan(numbers).any() and _has_other_spellings(database, name) for name, numbers in columns.items()
        ):
            return list(columns.values())
    mark = notation.decimal or _decimal_mark(database, list(headings), notation)
    for name, heading in headings.items():
        signs = _currencies(database, name)
        if len(signs) > 1:
            raise InputError(f"{notation.origin}, column {heading} mixes {signs[0]} and {signs[1]}")
    return [column(_number_sql(name, mark), name) for name in headings]


def read_texts(texts: Sequence[str], heading: str, notation: Notation) -> Floats:
    """Some cells of one column as numbers, with NaN for those that are none."""
    with connect() as database:
        database.register("data", {"text": np.array(texts, object)})
        return read(database, {"text": heading}, notation)[0]


def _has_other_spellings(database: Database, name: str) -> bool:
    """Whether some cell is neither a plain number nor left out."""
    query = (
        f"FROM data WHERE CASE WHEN TRY_CAST({name} AS DOUBLE) IS NULL "
        f"THEN NOT list_contains($missing, lower(trim({name}))) END LIMIT 1"
    )
    return bool(database.execute(query, {"missing": ["", *MISSING_WORDS]}).fetchall())


def _currencies(database: Database, name: str) -> list[str]:
    """The different currency signs in a column of the view `data`."""
    query = f"SELECT DISTINCT regexp_extract({name}, '{CURRENCY}') AS sign FROM data WHERE sign != '' ORDER BY sign"
    return [row[0] for row in database.execute(query).fetchall()]


def _without_currency(column: str) -> str:
    """The sign may come before the digits, on either side of a minus, or after them."""
    pattern = rf"^{SPACES}([-+−]?){SPACES}{CURRENCY}{SPACES}|{SPACES}{CURRENCY}{SPACES}$"
    return rf"regexp_replace({column}, '{pattern}', '\1')"


def _number_sql(column: str, point: str) -> str:
    """The SQL that reads a text column as numbers whose decimal mark is `point`.

    A number may have grouped thousands, and a percent or currency sign. Anything else is NULL.
    """
    column = _without_currency(column)
    group = "," if point == "." else "."
    separator = rf"[{group} \xA0\x{{202F}}]"
    grouped = rf"regexp_matches({column}, '^\s*[-+−]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{point}]\d*)?\s*$')"
    digits = f"if({grouped}, regexp_replace({column}, '{separator}', '', 'g'), replace({column}, '{group}', '?'))"
    number = f"TRY_CAST(rtrim(translate({digits}, '{point}−', '.-'), '% ') AS DOUBLE)"
    return f"{number} / if(contains({column}, '%'), 100, 1)"


def _decimal_mark(database: Database, names: Sequence[str], notation: Notation) -> str:
    """The decimal mark that the numbers in these columns of the view `data` show.

    A number such as 1,000 shows none, since it could be one or a thousand.
    """
    cells = " UNION ALL ".join(f"SELECT trim({_without_currency(name)}) AS cell FROM data" for name in names)
    point, point_or_group = _examples(database, cells, ".", ",")
    comma, comma_or_group = _examples(database, cells, ",", ".")
    if not notation.delimiter:  # 1.125 may be a typed number, whose point is a decimal one
        point = point or point_or_group
    if point and comma:
        raise InputError(
            f"{notation.origin} mixes decimal marks, as in {point} and {comma}; use one, "
            "or give decimal='.' or decimal=',' to see which rows differ"
        )
    if point:
        return "."
    if comma:
        return ","
    usual = "," if notation.delimiter == ";" else "."
    doubtful = point_or_group if usual == "," else comma_or_group
    if doubtful:
        raise InputError(
            f"{notation.origin} has the number {doubtful}, whose mark may be a decimal one or may group thousands; "
            "give decimal='.' or decimal=','"
        )
    return usual


def _examples(database: Database, cells: str, mark: str, other: str) -> tuple[str | None, str | None]:
    """A cell in which `mark` is surely a decimal mark, and one in which it may group thousands instead."""
    decimal = rf"regexp_full_match(cell, '[-+−]?[\d{other} ]*[{mark}]\d+([eE][-+]?\d+)? ?%?')"
    unclear = rf"regexp_full_match(cell, '[-+−]?[1-9]\d{{0,2}}[{mark}]\d{{3}}')"
    query = (
        f"SELECT min(cell) FILTER (NOT {unclear}), "
        f"min(cell) FILTER ({unclear}) FROM ({cells}) WHERE contains(cell, '{mark}') AND {decimal}"
    )
    return database.execute(query).fetchall()[0]
