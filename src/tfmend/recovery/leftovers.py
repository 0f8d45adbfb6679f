"""The steps for what a failed apply left behind, which come before the replacements."""

import os
from collections.abc import Iterator, Sequence

from tfmend.diagnosis.model import Kind, Leftover
from tfmend.recovery.choices import Blocker
from tfmend.recovery.model import Place, Role, Step
from tfmend.text import plural, some_of

BLOCKERS = {
    Kind.LOCK: Blocker.LOCK,
    Kind.UNSAVED_STATE: Blocker.STATE,
    Kind.ORPHAN: Blocker.ORPHANS,
    Kind.DEPOSED: Blocker.DEPOSED,
}
BACKUP = "backend-before-push.tfstate.backup"


def leftover_steps(leftovers: Sequence[Leftover], place: Place, handled: frozenset[Blocker]) -> Iterator[Step]:
    for kind in Kind:
        found = [each for each in leftovers if each.kind is kind and BLOCKERS.get(kind) not in handled]
        if kind is Kind.DESTROYED and found:
            title = f"Down now: {plural(len(found), 'instance')} destroyed and not created again"
            detail = f"{some_of([each.address for each in found], 10)}. The next apply creates what is missing."
            yield Step(Role.LEFTOVER, title, detail=detail)
            continue
        if kind is Kind.DEPOSED and len(plain := [each for each in found if not each.blocks]) > 1:
            title = f"The next apply deletes the deposed objects of {plural(len(plain), 'instance')}"
            yield Step(Role.LEFTOVER, title, detail=f"{some_of([each.address for each in plain], 10)}.")
            found = [each for each in found if each.blocks]
        for each in found:
            yield from _steps(each, place)


def _steps(leftover: Leftover, place: Place) -> Iterator[Step]:
    address, handle, detail = str(leftover.address), leftover.handle, leftover.detail
    blocker = BLOCKERS[leftover.kind] if leftover.blocks else None

    def judged(title: str, argv: tuple[str, ...] | None = None, detail: str = "") -> Step:
        return Step(Role.LEFTOVER, title, argv, detail, needs_judgement=True, blocker=blocker)

    match leftover.kind:
        case Kind.LOCK:
            yield judged("Check that the lock's holder is dead", detail=f"{detail} If it is alive, wait.")
            if handle:
                yield judged("Only then, release the lock", place.engine("force-unlock", handle))
        case Kind.UNSAVED_STATE if handle:
            unsaved = place.file(os.path.relpath(handle, place.folder))
            yield Step(
                Role.SAVE_STATE, "Back up the backend's state", place.engine("state", "pull"), detail, stdout_to=BACKUP
            )
            yield Step(
                Role.SAVE_STATE, "Push the unsaved state, before any plan", place.engine("state", "push", unsaved)
            )
        case Kind.UNSAVED_STATE:
            how = "Compare lineage and serial with `state pull`, keep that copy, then `state push errored.tfstate`."
            yield judged("Save the state, before any plan", detail=f"{detail} {how}")
        case Kind.ORPHAN if handle:
            yield judged(
                f"Import {address}, if the object exists and is yours", place.engine("import", address, handle), detail
            )
        case Kind.ORPHAN:
            how = "" if "Its address is taken" in detail else " If it is there, import it or delete it."
            yield judged(f"Look for an orphan of {address}", detail=detail + how)
        case Kind.TAINTED:
            yield judged(f"Optional: keep {address}, if it is healthy", place.engine("untaint", address), detail)
        case Kind.DEPOSED if leftover.blocks:
            how = "To keep it, `state rm` the instance and import it again; that leaves its deposed object out."
            yield judged(f"Check the deposed object of {address}", detail=f"{detail} {how}")
        case Kind.DEPOSED:
            yield Step(Role.LEFTOVER, f"{address} has a deposed object", detail=detail)
        case _:
            yield judged(f"Compare {address} with the real object", detail=detail)
