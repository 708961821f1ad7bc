"""Reads and writes overrides, the `key=value` arguments of Hydra's grammar."""

import re

BARE_WORD = re.compile(r"(?!(true|false|null|nan|inf)$)[a-z_][a-z\d_]*")  # that the grammar reads as text
CODE = re.compile(r".*\.py(:\w+)?", re.DOTALL)


def key_of(override: str) -> str:
    """The dotted key, without the signs that add or remove it."""
    return override.partition("=")[0].lstrip("+~")


def values_by_key(overrides: list[str]) -> dict[str, str]:
    """Each key's last value, as it was typed."""
    return {key_of(override): override.partition("=")[2] for override in overrides}


def sets_any(overrides: list[str], *sections: str) -> bool:
    """Whether the overrides set anything in these sections."""
    return any(key_of(override).split(".")[0] in sections for override in overrides)


def literal(value: object) -> str:
    """A value as it must be typed."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(literal, value))}]"
    if isinstance(value, str):
        return value if BARE_WORD.fullmatch(value) else quoted(value)
    return "null" if value is None else str(value).lower()


def quoted(text: str) -> str:
    """Text in quotes. Backslashes are doubled where they come before a quote, as the grammar asks."""

    def escaped(found: re.Match[str]) -> str:
        backslashes, quote = found.groups()
        return 2 * backslashes + (r"\'" if quote else "")

    return "'" + re.sub(r"(\\*)('|$)", escaped, text) + "'"


def is_code(name: object) -> bool:
    """Whether it is `file.py`, or `file.py:name`."""
    return bool(CODE.fullmatch(str(name)))


def with_own_code(overrides: list[str]) -> list[str]:
    """Spells out `algo=rule.py:MyQ` and `mdp=shop.py:shop`. The options of such a rule need no + before them."""
    spelled = []
    for override in overrides:
        key, _, value = override.partition("=")
        names = [name.strip("'\"") for name in value.split(",")]
        if key not in ("algo", "mdp") or not any(map(is_code, names)):
            spelled.append(override)
        else:
            listed = ",".join(map(quoted, names))
            spelled += [f"algo.name={listed}"] if key == "algo" else ["mdp=own", f"mdp.path={listed}"]
    if ".py" not in values_by_key(spelled).get("algo.name", ""):
        return spelled
    return [f"++{override}" if override.startswith("algo.") else override for override in spelled]
