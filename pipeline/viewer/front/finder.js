// Filtering and ranking a match's moments.

const LISTED = 40;
const ZONES = ["Own third", "Middle third", "Last third", "The box"];
const inZone = ([x, y], zone) => (zone === 3 ? x > 88.5 && Math.abs(y - 34) < 20.16 : Math.min(2, Math.floor(x / 35)) === zone);
// Each ranking: its name, a moment's figure, and that figure in words.
const RANKINGS = {
  key: ["Key moments"],
  time: ["In order of time"],
  gained: ["Most value gained", (a) => 100 * a.gain, (a) => signed(a.gain)],
  lost: ["Most value lost", (a) => -100 * a.gain, (a) => signed(a.gain)],
  surprise: ["Most surprising", (a) => Math.exp(a.surprise), (a) => `1 in ${Math.round(Math.exp(a.surprise))}`],
  missed: ["Better option missed", (a) => 100 * a.missed, (a) => signed(a.missed)],
};

function found(match, state) {
  const filters = ["team", "player", "type", "zone"].filter((name) => state[name]);
  const rank = Object.hasOwn(RANKINGS, state.rank) ? state.rank : filters.length ? "time" : "key", figure = RANKINGS[rank][1];
  const passes = {
    team: (a) => a.side === +state.team, player: (a) => a.player === state.player,
    type: (a) => (state.type === "shots" ? a.shot : a.type === +state.type), zone: (a) => inZone(a.start, +state.zone),
  };
  let rows = (rank === "key" ? match.key : [...match.actions.keys()]).filter((row) => filters.every((name) => passes[name](match.actions[row])));
  if (figure) {
    rows = rows.filter((row) => figure(match.actions[row]) > (+state.least || 0));
    rows.sort((a, b) => figure(match.actions[b]) - figure(match.actions[a]));
  }
  return { rank, rows };
}

function drawFinder(holder, view) {
  const { match, state } = view, { rank, rows } = found(match, state), shown = +state.shown || LISTED;
  const filter = (label, name, options) => choice(label, name, [["", "Any"], ...options], state[name] ?? "", (value) => view.filter({ [name]: value }));
  const acted = new Set(match.actions.map((a) => a.player)), used = new Set(match.actions.map((a) => a.type));
  const players = Object.entries(match.players).filter(([key, [, side]]) => acted.has(key) && (!state.team || side === +state.team || key === state.player));
  const item = (row) => {
    const a = match.actions[row], figure = RANKINGS[rank][2]?.(a) ?? (a.xg == null ? signed(a.gain) : `${a.xg.toFixed(2)} xG`);
    return html("li", {}, html("a", {
      href: view.link({ action: a.id }), name: `moment ${a.id}`, class: `side${a.side}`, "aria-current": row === view.row && "true",
      onclick(event) { if (!event.ctrlKey && !event.metaKey) { event.preventDefault(); view.go(row); view.reveal(); } },
    }, html("time", {}, a.clock), html("span", {}, html("b", {}, nameOf(match, a.player)), ` ${whatHappened(match, a)}`), html("small", {}, figure)));
  };
  const scrolled = holder.querySelector("ol")?.scrollTop ?? 0;
  refill(holder, html("h2", {}, "Find a moment"),
    html("div", { class: "filters" },
      choice("Show", "rank", Object.entries(RANKINGS).map(([key, [name]]) => [key, name]), rank, (value) => view.filter({ rank: value, least: "" })),
      filter("Team", "team", match.teams.map((name, side) => [side, name])),
      filter("Player", "player", players.map(([key, [name]]) => [key, name]).sort((a, b) => a[1].localeCompare(b[1]))),
      filter("Action", "type", [["shots", "Any shot"], ...match.types.map((name, type) => [type, capital(name)]).filter(([type]) => used.has(type))]),
      filter("Starts in", "zone", ZONES.map((name, zone) => [zone, name])),
      RANKINGS[rank][1] && html("label", {}, "More than", html("input", { type: "number", name: "least", min: 0, step: "any", value: state.least, onchange: (event) => view.filter({ least: event.target.value }) }))),
    note(`${rows.length} moment${rows.length === 1 ? "" : "s"}`),
    html("ol", { class: "moments" }, rows.slice(0, shown).map(item), rows.length > shown && html("li", {}, button("Show more", () => view.filter({ shown: shown + 5 * LISTED })))));
  holder.querySelector("ol").scrollTop = scrolled;
}
