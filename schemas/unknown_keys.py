"""What to say of an unknown key in a configuration: where it belongs, or what is valid there."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import takewhile
from typing import get_args, get_origin

from pydantic import BaseModel

from highbeam.schemas.errors import suggest

_FLAGS = (
    *("truth", "predictions", "split", "output", "name", "config"),
    *("expectations", "runner-config", "shards", "overwrite"),
)
"""The options of `highbeam evaluate`, which are easily taken for settings."""

_Place = tuple[str, ...]
"""The keys that lead to a nested mapping. These two stand for any entry of a list or a mapping."""
_IN_LIST, _IN_MAPPING = "[]", "NAME"


def advise(model: type[BaseModel], location: Sequence[str | int], *, are_settings: bool) -> str:
    """Where the unknown key at the end of `location` belongs, or else what is valid there."""
    key, places = str(location[-1]), dict(_places(model))
    here = max((place for place in places if _leads_to(location[:-1], place)), key=len)
    advice = []
    if are_settings and not here and (flag := key.replace("_", "-")) in _FLAGS:
        advice.append(f"--{flag} is an option of highbeam evaluate, not a setting.")
    if homes := _nearest([place for place in places if key in places[place]], here):
        subject = f"As a key, {key!r}" if advice else "It"
        where = f"{subject} belongs {' or '.join(map(_in_words, homes))}"
        if home := homes[0]:
            value = _example((*home[1:], key))
            assignment = f" or --set '{home[0]}={value}'" if are_settings else ""
            where += f", as in `{home[0]}: {value}`{assignment}"
        advice.append(f"{where}.")
    if alike := get_close_matches(key, places[here], n=1, cutoff=0.85):
        advice.append(f"{'Or did' if advice else 'Did'} you mean {alike[0]!r}?")
    if not advice:
        advice.append(suggest(key, places[here]))
        # A nightly file takes the settings of any benchmark, so their keys are not known here.
        if "settings" in places[here] and (*here, "settings") not in places:
            advice.append("A benchmark's settings belong under 'settings'.")
    return " ".join(advice)


def _places(
    annotation: object, place: _Place = (), within: tuple[type, ...] = ()
) -> Iterator[tuple[_Place, list[str]]]:
    """Each place in a configuration, with the keys that are valid there."""
    if isinstance(origin := get_origin(annotation), type) and issubclass(origin, Collection):
        place = (*place, _IN_MAPPING if issubclass(origin, Mapping) else _IN_LIST)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {field.alias or name: field for name, field in annotation.model_fields.items()}
        yield place, list(fields)
        if annotation not in within:  # A model may hold itself.
            for key, field in fields.items():
                yield from _places(field.annotation, (*place, key), (*within, annotation))
    for argument in get_args(annotation):
        yield from _places(argument, place, within)


def _leads_to(location: Sequence[str | int], place: _Place) -> bool:
    """Whether `location` has the steps of `place` in order. Pydantic adds others for a union."""
    steps = iter(location)
    return all(any(key in (step, _IN_LIST, _IN_MAPPING) for step in steps) for key in place)


def _nearest(places: Sequence[_Place], here: _Place) -> list[_Place]:
    """Those that go furthest along with `here`, and of them the least nested."""

    def distance(place: _Place) -> tuple[int, int]:
        shared = takewhile(lambda keys: keys[0] == keys[1], zip(place, here, strict=False))
        return -len(list(shared)), len(place)

    return [place for place in places if distance(place) == min(map(distance, places))]


def _in_words(place: _Place) -> str:
    if not place:
        return "at the top level"
    keys = [key for key in place if key not in (_IN_LIST, _IN_MAPPING)]
    preposition = "under" if place[-1] == keys[-1] else "in an entry of"
    return f"{preposition} {' under '.join(map(repr, reversed(keys)))}"


def _example(keys: _Place) -> str:
    if not keys:
        return "..."
    return (
        f"[{_example(keys[1:])}]" if keys[0] == _IN_LIST else f"{{{keys[0]}: {_example(keys[1:])}}}"
    )
