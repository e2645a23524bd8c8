"""A damaged file gives our own error or a match that makes sense, and nothing else."""

import copy
import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SAMPLES, most_on_the_pitch

from pitchmamba.data import PitchMambaError, load

EXAMPLES = int(os.environ.get("PITCHMAMBA_FUZZ_EXAMPLES", 20))
ODD = (None, "", "x", -1, 0, 7, 1e9, 10**30, 0.5, True, [], {}, [1], "1H", "nan")
FILES = [
    ("statsbomb_3788741_event.json", "statsbomb_3788741_360.json", "statsbomb_3788741_lineup.json"),
    ("wyscout_events_v2.json",),
    ("wyscout_events_v3.json",),
    ("statsperform_event_ma3.json", "statsperform_event_ma1.json"),
    ("opta_f24.xml", "opta_f7.xml"),
    ("sportec_events.xml", "sportec_meta.xml"),
    ("impect_events.json", "impect_lineups.json"),
    ("datafactory_events.json",),
    ("metrica_events.json",),
    ("whoscored/1005916.json",),
    ("statsbombpy/liverpool2015-08-09.csv",),
    ("metrica/Sample_Game_1/Sample_Game_1_RawEventsData.csv",),
    (
        "skillcorner/matches/2011166/2011166_dynamic_events.csv",
        "skillcorner/matches/2011166/2011166_match.json",
    ),
    ("simulated actions.csv",),
]


def shortened(value):
    if isinstance(value, dict):
        return {key: shortened(part) for key, part in list(value.items())[:60] if key != "stats"}
    return [shortened(part) for part in value[:25]] if isinstance(value, list) else value


def parsed(path):
    if path.suffix == ".json":
        return shortened(json.loads(path.read_bytes()))
    if path.suffix == ".xml":
        return ElementTree.parse(path).getroot()
    return [line.split(",") for line in path.read_text(encoding="utf-8").splitlines()[:40]]


def containers(value):
    if isinstance(value, ElementTree.Element):
        yield from (node.attrib for node in value.iter() if node.attrib)
    elif isinstance(value, dict | list) and value:
        yield value
        for part in value.values() if isinstance(value, dict) else value:
            yield from containers(part)


def written(value, suffix):
    if suffix == ".xml":
        return ElementTree.tostring(value)
    if suffix == ".json":
        return json.dumps(value).encode()
    return "\n".join(",".join(row) if isinstance(row, list) else row for row in value).encode()


def damaged(value, suffix, random):
    value = copy.deepcopy(value)
    places = list(containers(value))
    for place in random.choices(places, k=random.choice([1, 1, 3, 10])):
        if keys := list(place) if isinstance(place, dict) else range(len(place)):
            key, odd = random.choice(keys), random.choice(ODD)
            place[key] = odd if suffix == ".json" else str(odd)
            if random.random() < 0.2:
                del place[key]
    content = written(value, suffix)
    return content[: random.randrange(len(content))] if random.random() < 0.1 else content


@pytest.mark.parametrize("names", FILES, ids=lambda names: Path(names[0]).name)
def test_damage_gives_our_own_error_or_a_sound_match(names, real_data, folders):
    def place(name):
        if name.startswith("simulated"):
            return folders["spadl"] / "actions.csv"
        return real_data("samples") / name if "/" in name else SAMPLES / name

    files = {place(name): parsed(place(name)) for name in names}

    @settings(max_examples=EXAMPLES)
    @given(st.randoms(use_true_random=True))
    def attempt(random):
        victim = random.choice([*files, next(iter(files))])
        with tempfile.TemporaryDirectory() as folder, suppress(PitchMambaError):
            for path, value in files.items():
                content = (
                    damaged(value, path.suffix, random)
                    if path == victim
                    else written(value, path.suffix)
                )
                (Path(folder) / path.name).write_bytes(content)
            for match in load(folder):
                assert most_on_the_pitch(match) <= 11
                assert match.actions["start_x"].is_between(0, 105).all()

    attempt()
