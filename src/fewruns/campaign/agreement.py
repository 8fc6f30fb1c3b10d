"""Runs into one table: each output has one shape, and a run that lacks it says why."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from fewruns.runs import Run

# Codes mark an overflow with the largest number that they have. No sum of squares survives it.
OVERFLOW = 1e300


def agreeing(rows: Sequence[Run]) -> list[Run]:
    """Return the runs without the outputs that cannot stand beside the others'."""
    forms = [
        tuple([(name, getattr(each, "shape", ())) for name, each in run.outputs.items()]) for run in rows
    ]
    counts: Counter[tuple[str, tuple[int, ...]]] = Counter()
    for form, count in Counter(forms).items():
        counts.update(dict.fromkeys(form, count))
    # Of two shapes that are as common, the shorter is likelier to have been cut off.
    usual = dict(sorted(counts, key=lambda each: (counts[each], each[1])))
    gaps = {form: _gaps(dict(form), usual) for form in set(forms) if form}
    return _on_one_mesh(
        [_checked(run, gaps[form]) if form else run for run, form in zip(rows, forms, strict=True)]
    )


def _on_one_mesh(rows: list[Run]) -> list[Run]:
    """Return the runs without the fields whose cells are not those of most runs."""
    counts = Counter(each for run in rows for each in run.meshes.items() if each[0] in run.outputs)
    usual = dict(reversed([each for each, _ in counts.most_common()]))
    why = "its mesh has other cells than most runs have, or has them in another order."
    gaps = (
        {name: why for name, own in run.meshes.items() if name in run.outputs and own != usual[name]}
        for run in rows
    )
    return [run.without(own) if own else run for run, own in zip(rows, gaps, strict=True)] if usual else rows


def _gaps(own: dict[str, tuple[int, ...]], usual: dict[str, tuple[int, ...]]) -> dict[str, str]:
    def words(name: str, shape: tuple[int, ...]) -> str:
        return f"{name} ({' × '.join(map(str, shape))} values)" if shape else name

    return {
        name: f"it gave {words(name, own[name])}, but most runs give {words(name, shape)}."
        if name in own
        else "the model did not give it."
        for name, shape in usual.items()
        if own.get(name) != shape
    }


def _checked(run: Run, gaps: dict[str, str]) -> Run:
    for name, size in run.sizes.items():
        if size >= OVERFLOW:
            return run.failed(f'the output "{name}" reaches {size:.3g}, which is an overflow and no result.')
    return run.without(gaps | dict(run.missing)) if gaps else run
