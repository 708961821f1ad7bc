"""Numbers as spreadsheets write them, read in SQL."""

from collections.abc import Sequence
from pathlib import Path

from torchq.errors import InputError
from torchq.files.database import Database

CURRENCY = r"[A-Z]{0,3}\p{Sc}"  # such as €, $ or R$
SPACES = r"[\s\xA0\x{202F}]*"


def currencies(database: Database, name: str) -> list[str]:
    """The different currency signs in a column of the view `data`."""
    query = f"SELECT DISTINCT regexp_extract({name}, '{CURRENCY}') AS sign FROM data WHERE sign != '' ORDER BY sign"
    return [row[0] for row in database.execute(query).fetchall()]


def _without_currency(column: str) -> str:
    """The sign may come before the digits, on either side of a minus, or after them."""
    pattern = rf"^{SPACES}([-+−]?){SPACES}{CURRENCY}{SPACES}|{SPACES}{CURRENCY}{SPACES}$"
    return rf"regexp_replace({column}, '{pattern}', '\1')"


def number_sql(column: str, point: str) -> str:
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


def decimal_mark(database: Database, names: Sequence[str], delimiter: str, path: Path) -> str:
    """The decimal mark that the numbers in these columns of the view `data` show.

    A number such as 1,000 shows none, since it could be one or a thousand.
    """
    cells = " UNION ALL ".join(f"SELECT trim({_without_currency(name)}) AS cell FROM data" for name in names)
    point, point_or_group = _examples(database, cells, ".", ",")
    comma, comma_or_group = _examples(database, cells, ",", ".")
    if point and comma:
        raise InputError(
            f"{path} mixes decimal marks, as in {point} and {comma}; use one, "
            "or give decimal='.' or decimal=',' to see which rows differ"
        )
    if point:
        return "."
    if comma:
        return ","
    usual = "," if delimiter == ";" else "."
    doubtful = point_or_group if usual == "," else comma_or_group
    if doubtful:
        raise InputError(
            f"{path} has the number {doubtful}, whose mark may be a decimal one or may group thousands; "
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
