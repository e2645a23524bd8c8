"""A provider's event file as it stood after some event, so that the audit tests kloppy's readers too."""

import io
import re
from typing import Any
from xml.etree import ElementTree

import orjson

from pitchmamba.data.files import read_json
from pitchmamba.data.providers.formats import Files

# kloppy's readers cannot do without the events that start and end a period, so those stay.
# So does the second half of an Opta substitution, which means nothing without the first.
_OPTA_KEPT = ("30", "32", "19")


def cut_events(files: Files, kept: list[str], dropped: list[str]) -> dict[str, io.BytesIO]:
    """The event file, under its role, without the dropped events or any after the last kept one."""
    role = files.format.events_role
    # kloppy derives some events from a raw one, and puts words and players' ids around its id.
    keep, drop = (
        {raw for i in ids for raw in (i, *re.findall(r"\d+", i)[-1:])} for ids in (kept, dropped)
    )

    def later(ids: list[Any]) -> list[bool]:
        last = max((n for n, i in enumerate(ids) if i in keep), default=len(ids))
        return [i not in keep and (n > last or i in drop) for n, i in enumerate(ids)]

    if (path := files.path(role)).suffix.lower() == ".xml":
        root = ElementTree.parse(path).getroot()
        for parent in root.iter():
            nodes = [child for child in parent if child.tag.lower() == "event"]
            for node, gone in zip(
                nodes, later([n.get("id") or n.get("EventId") for n in nodes]), strict=True
            ):
                marks = (node.get("type_id") or node.get("typeId")) in _OPTA_KEPT
                if (
                    gone
                    and not marks
                    and not {"KickOff", "FinalWhistle"} & {child.tag for child in node}
                ):
                    parent.remove(node)
        return {role: io.BytesIO(ElementTree.tostring(root))}
    document = read_json(path)
    if "incidences" in document:  # Datafactory files its events by kind and id
        for name, kind in document["incidences"].items():
            for event_id in set(kind) & drop - keep if name != "status" else ():
                del kind[event_id]
        return {role: io.BytesIO(orjson.dumps(document))}
    events = (
        document
        if isinstance(document, list)
        else document.get("events") or document.get("data") or document["liveData"]["event"]
    )
    cut = later([str(event.get("id", event.get("index"))) for event in events])
    previous: list[Any] = [{}, *events]
    events[:] = [
        event
        for before, event, gone in zip(previous, events, cut, strict=False)
        if not gone
        or str(event.get("typeId")) in _OPTA_KEPT
        or event.get("periodId") != before.get("periodId")
    ]
    return {role: io.BytesIO(orjson.dumps(document))}
