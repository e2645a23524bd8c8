"""The viewer's three hosts, in a browser."""

import dataclasses
import http.client
import itertools
import re
import socket
import threading

import polars as pl
import pytest
import uvicorn
from playwright.sync_api import expect

from pitchmamba import Dataset, Inspection, load
from pitchmamba.data import spadl
from pitchmamba.data.simulator import League
from pitchmamba.pipeline.inspection.tables import clocks
from pitchmamba.pipeline.viewer import page as front
from pitchmamba.pipeline.viewer.content import match_content
from pitchmamba.pipeline.viewer.server import app

MARKUP = "</script><img src=x onerror=alert(1)>$_$ "
#: Stands in for a notebook: it gives the widget's module a model that is wired to the Python widget.
NOTEBOOK = """async ([source, state]) => {
  const listeners = {}, model = {
    get: (name) => state[name], set: (name, value) => { state[name] = value; },
    on: (event, f) => { listeners[event] = f; }, save_changes: () => setAction(state.action),
    send: async (message) => listeners["msg:custom"](await toKernel(message)),
  };
  const widget = await import(`data:text/javascript;charset=utf-8,${encodeURIComponent(source)}`);
  await widget.default.render({ model, el: document.body.appendChild(document.createElement("div")) });
}"""


@pytest.fixture(scope="module")
def match(demo_run):
    plain = load(League(1, 6, seed=9))[0]
    players = plain.players.with_columns(name=MARKUP + pl.col("name"))
    info = dataclasses.replace(plain.info, team_names={"1": MARKUP, "2": "Birch"})
    return Inspection(demo_run, dataclasses.replace(plain, info=info, players=players))


@pytest.fixture(scope="module")
def port(match):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(
            uvicorn.Config(app(match.reading.run, Dataset.of(match.match)), log_level="warning")
        )
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield listener.getsockname()[1]
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def file(match, tmp_path_factory):
    match.write_html(path := tmp_path_factory.mktemp("page") / "match.html")
    return path


def open_widget(page, match):
    widget, sent = match.widget(), []
    widget.send = sent.append
    page.expose_function("setAction", lambda action: setattr(widget, "action", action))
    page.expose_function("toKernel", lambda m: widget._handle_custom_msg(m, []) or sent.pop())
    page.add_style_tag(content=front.style())
    page.evaluate(NOTEBOOK, [front.script("widget"), {"_match": widget._match, "action": None}])
    return widget


@pytest.mark.parametrize("width", [390, 1400])
@pytest.mark.parametrize("host", ["file", "widget", "app"])
def test_finding_reading_linking_and_asking(host, width, match, file, port, page):
    page.set_viewport_size({"width": width, "height": 900})
    address = {"file": file.as_uri(), "app": f"http://127.0.0.1:{port}/"}.get(host)
    widget = open_widget(page, match) if host == "widget" else page.goto(address)
    viewer, actions = page.locator(".pm"), match.actions
    expect(page.locator(".score")).to_have_text("–".join(map(str, match.match.info.score)))
    expect(page.locator(".team.side0 b")).to_have_text(MARKUP)
    assert page.locator(".shot-by1").count() == actions.filter(type_name="shot", team_id=2).height
    page.click("[name=why]")
    expect(page.locator(".why li").first).to_contain_text("odds")

    page.select_option("[name=player]", "107")
    page.select_option("[name=type]", "0")
    page.select_option("[name=rank]", "surprise")
    found = actions.filter(player_id=107, type_name="pass").sort("surprise", descending=True)
    expect(page.locator(".moments a")).to_have_count(found.height)
    page.click(".moments a")
    expect(viewer).to_have_attribute("data-action", str(action := found["action_id"][0]))

    best = match.at(action).options.filter(option="pass").sort("p_chosen").row(-1, named=True)
    row, marker = (page.locator(f"{kind}[data-key='{best['player_id']}']") for kind in ("tr", "g"))
    expect(row).to_contain_text(f"Pass to {best['name']}")
    expect(row).to_contain_text(f"{best['p_chosen']:.0%}")
    assert row.locator(".number").text_content() == marker.locator("text").text_content() == "1"
    boxes = [label.bounding_box() for label in page.locator(".label").all()]
    assert boxes and min(box["height"] for box in boxes) >= 12
    for a, b in itertools.combinations(boxes, 2):
        assert any(
            min(a[p] + a[s] - b[p], b[p] + b[s] - a[p]) <= 3
            for p, s in (("x", "width"), ("y", "height"))
        )
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    page.keyboard.press("ArrowRight")
    expect(viewer).to_have_attribute("data-action", str(action + 1))
    page.click("[name=back]") if host == "widget" else page.go_back()
    expect(viewer).to_have_attribute("data-action", str(action))
    if host == "widget":
        page.wait_for_timeout(50)
        assert widget.action == action
    else:
        page.goto(page.url.replace(f"action={action}", "action=7"))  # pasted into the open tab
        expect(viewer).to_have_attribute("data-action", "7")
        page.go_back()
        page.reload()
        expect(page.locator(".moments a")).to_have_count(found.height)
    if host == "file":
        expect(page.locator(".asking")).to_contain_text("pitchmamba serve")
        return

    marker.scroll_into_view_if_needed()
    marker.hover()
    page.mouse.down()
    page.mouse.move(*(marker.bounding_box()[axis] + 40 for axis in "xy"))
    page.mouse.up()
    expect(row.locator(".change").first).to_be_visible()
    page.click("[name=remove]")
    expect(row).to_contain_text("removed")
    score = 100 * match.what_if(action, remove=best["player_id"]).p_score
    either = "|".join(f"{score + rounding:.1f}" for rounding in (-0.006, 0.006))
    expect(page.locator(".expects")).to_contain_text(re.compile(f"score ({either})%"))
    page.select_option("[name=layer]", "value")
    expect(page.locator(".legend")).to_contain_text("The shading runs")
    page.click("[name=roll]")
    expect(page.locator(".roll")).to_contain_text("they shoot in")
    page.click("[name=reset]")
    expect(page.locator(".change")).to_have_count(0)


@pytest.mark.parametrize(
    ("path", "headers", "body", "status"),
    [
        ("/match", {}, None, 200),
        ("/match", {"Host": "rebound.example"}, None, 400),
        ("/match", {"Origin": "http://other.example"}, None, 403),
        ("/match", {"Sec-Fetch-Site": "cross-site"}, None, 403),
        ("/ask?match=100000", {"Origin": "null"}, '{"ask": "why"}', 403),
        ("/ask?match=100000", {}, "{", 400),
        ("/ask?match=100000", {}, " " * 70_000, 413),
        ("/match?match=../run.json", {}, None, 400),
        ("/run.json", {}, None, 404),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_app_answers_only_its_own_page(port, path, headers, body, status):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("POST" if body else "GET", path, body, headers)
    assert connection.getresponse().status == status


def test_a_rebound_and_an_own_goal_count_for_the_right_team(match):
    story = [("1", "shot", "fail"), ("2", "keeper_save", "success"), ("1", "shot", "success")]
    story += [("2", "pass", "success"), ("2", "bad_touch", "owngoal")]
    teams, types, results = zip(*story, strict=True)
    result = pl.Series(map(spadl.RESULTS.index, results), dtype=pl.Int8)
    actions = match.match.actions[:5].with_columns(
        team_id=pl.Series(teams),
        player_id=pl.Series(teams) + "01",
        type_id=pl.Series(map(spadl.TYPES.index, types), dtype=pl.Int8),
        result_id=result,
        known_result_id=result,
        time_seconds=pl.Series([1.0, 2, 3, 2699, 2765]),
    )
    empty = {name: getattr(match.match, name).clear() for name in ("positions", "changes")}
    short = Inspection(
        match.reading.run, dataclasses.replace(match.match, actions=actions, **empty)
    )
    assert match_content(short)["score"].tolist() == [2, 0]
    assert short.possessions()["team_id", "ending"].rows() == [
        (1, "shot"),
        (2, "lost"),
        (1, "goal"),
        (2, "lost"),
        (1, "own goal"),
    ]
    assert clocks(short.match)[-2:].to_list() == ["44:59", "45+1:05"]
    short.draw(0).canvas.draw()
