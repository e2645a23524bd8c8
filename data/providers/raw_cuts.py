"""A provider's event file as it stood after some event, so that the audit tests kloppy's readers too."""

import io
import re
from typing import Any
from xml.etree import ElementTree

import orjson

from pitchmamba.data.files import read_json
from pitchmamba.data.providers.formats import Files

#: Opta's events that start and end a period. Its reader cannot do without them.
_PERIOD_MARKS = ("30", "32")


def cut_events(files: Files, event_id: str) -> dict[str, io.BytesIO]:
    """The event file without the events after this one, under its role."""
    role = files.format.events_role
    path = files.path(role)
    # kloppy derives some events from a raw one, and puts words and players' ids around its id.
    wanted = [event_id, *re.findall(r"\d+", event_id)[::-1]]
    if path.suffix.lower() == ".xml":
        root = ElementTree.parse(path).getroot()
        for parent in root.iter():
            events = [child for child in parent if child.tag.lower() == "event"]
            for event in _later(events, [e.get("id") or e.get("EventId") for e in events], wanted):
                if (
                    not {event.get("type_id"), event.get("typeId")} & set(_PERIOD_MARKS)
                    and event.find("FinalWhistle") is None
                    and event.find("KickOff") is None
                ):
                    parent.remove(event)
        return {role: io.BytesIO(ElementTree.tostring(root))}
    document = read_json(path)
    if "incidences" in document:  # Datafactory files events by kind and id
        kinds = [kind for name, kind in document["incidences"].items() if name != "status" and kind]
        clocks = {
            i: (e["t"]["half"], e["t"]["m"], e["t"].get("s", 0), int(i))
            for kind in kinds
            for i, e in kind.items()
        }
        for kind in kinds:
            for later in [
                i
                for i in kind
                if clocks[i][:3] > clocks[next(w for w in wanted if w in clocks)][:3]
            ]:
                del kind[later]
    else:
        events = (
            document
            if isinstance(document, list)
            else document.get("events") or document.get("data") or document["liveData"]["event"]
        )
        later = {
            id(e)
            for e in _later(events, [str(e.get("id", e.get("index"))) for e in events], wanted)
        }
        events[:] = [
            e for e in events if id(e) not in later or str(e.get("typeId")) in _PERIOD_MARKS
        ]
    return {role: io.BytesIO(orjson.dumps(document))}


def _later(events: list[Any], ids: list[Any], wanted: list[str]) -> list[Any]:
    return next((events[ids.index(i) + 1 :] for i in wanted if i in ids), [])
