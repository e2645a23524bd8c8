// The score, and the match from end to end: momentum, shots and goals.

function drawHeader(holder, view) {
  const { match } = view, shots = [0, 1].map((side) => match.actions.filter((a) => a.shot && a.side === side));
  const xg = (side) => (shots[side].some((a) => a.xg != null) ? `, ${shots[side].reduce((sum, a) => sum + a.xg, 0).toFixed(2)} xG` : "");
  const team = (side) => html("div", { class: `team side${side}` }, html("b", {}, match.teams[side]), html("small", {}, `${shots[side].length} shots${xg(side)}`));
  refill(holder,
    html("h1", {}, team(0), html("span", { class: "score" }, match.score.join("–")), team(1)),
    note([match.date, match.competition, `Model: ${match.model}`].filter(Boolean).join(" · "),
      match.simulated && html("b", {}, " Simulated data."),
      match.fitted && html("b", {}, " The model was fitted on this match, so it looks better than it is."),
      match.doubts.map((doubt) => html("b", {}, ` In doubt: ${doubt}.`))),
    match.season && choice("Match", "match", match.season.map(([id, title, date]) => [id, `${date ?? ""} ${title}`]), match.id, view.open));
}

function drawTimeline(holder, view) {
  const { actions, periods } = view.match, width = holder.clientWidth || 600, middle = 44, pad = 12;
  const total = actions.at(-1).at || 1, x = (at) => pad + ((width - 2 * pad) * at) / total;
  const bins = Array.from({ length: 45 }, () => []);
  for (const a of actions) bins[Math.min(44, Math.floor((45 * a.at) / total))].push((a.value[0] - a.value[1]) * (a.side ? -1 : 1));
  const momentum = bins.map((bin) => bin.reduce((sum, v) => sum + v, 0) / (bin.length + 5));
  const most = Math.max(1e-6, ...momentum.map(Math.abs)), step = total < 1500 ? 120 : width < 500 ? 1800 : 900;
  const ticks = periods.flatMap(([begin, length, clock]) =>
    Array.from({ length: Math.ceil(length / step) }, (_, i) => [begin + i * step, clock + i * step]).filter(([at], i) => !i || (x(begin + length) - x(at) > 28 && i * step < (clock < 5400 ? 2700 : 900))));
  const nearest = (event) => {
    const at = ((event.clientX - holder.getBoundingClientRect().left - pad) * total) / (width - 2 * pad);
    return actions.reduce((best, a, row) => (Math.abs(a.at - at) < Math.abs(actions[best].at - at) ? row : best), 0);
  };
  const mark = (a, row) => {
    const side = a.goal ?? a.side, isGoal = a.goal != null;
    return svg("circle", {
      class: `mark side${side}${a.shot ? ` shot-by${a.side}` : ""}${isGoal ? " goal" : ""}`, cx: x(a.at), cy: middle + (side ? 35 : -35), r: isGoal ? 7 : 2.5 + 4 * (a.xg ?? 0.1) ** 0.5,
      onclick: (event) => { event.stopPropagation(); view.go(row); },
    }, svg("title", {}, `${a.clock} ${nameOf(view.match, a.player)}: ${whatHappened(view.match, a)}`));
  };
  refill(holder, svg("svg", { class: "timeline", width, height: 104, role: "img", "aria-label": "Momentum, shots and goals over the match", onclick: (event) => view.go(nearest(event)) },
    momentum.map((v, i) => svg("rect", { class: `bar side${+(v < 0)}`, x: x((i * total) / 45), width: (width - 2 * pad) / 45 - 1, y: middle - (26 * Math.max(0, v)) / most, height: (26 * Math.abs(v)) / most })),
    ticks.map(([at, clock]) => [svg("line", { class: "tick", x1: x(at), x2: x(at), y1: 2, y2: 90 }), svg("text", { x: x(at), y: 102 }, `${clock / 60}′`)]),
    actions.map((a, row) => (a.shot || a.goal != null) && mark(a, row)),
    svg("line", { class: "now", y1: 0, y2: 90 })),
  note("Bars show who was likelier to score. Rings are shots, sized by xG, and solid dots are goals."));
  return (action) => filled(holder.querySelector(".now"), { x1: x(action.at), x2: x(action.at) }, []);
}
