// What happened at a moment, and the options that the player had.

function drawTitle(holder, view) {
  const { match, action, row } = view, last = match.actions.length - 1;
  const chance = action.xg != null ? ` (${action.xg.toFixed(2)} xG)` : action.xpass != null ? ` (${percent(action.xpass)} of such passes arrive)` : "";
  refill(holder,
    html("h2", { class: `side${action.side}`, "aria-live": "polite" }, html("time", {}, action.clock), ` ${action.score.join("–")} · `,
      html("b", {}, nameOf(match, action.player)), `: ${whatHappened(match, action)}`, html("small", {}, chance)),
    html("nav", {},
      view.back && button("Back", view.back, { name: "back" }),
      button("‹ Earlier", () => view.go(row - 1), { name: "earlier", disabled: !row }),
      button("Later ›", () => view.go(row + 1), { name: "later", disabled: row === last }),
      button(view.playing ? "Stop" : "Play the move", view.play, { name: "play" }),
      choice("", "layer", [["ends", "Where it should end"], ["value", "Value of a pass to each place"], ["none", "No shading"]], view.layer, (layer) => view.filter({ layer }))));
}

function drawLegend(holder, { match, action, layer, answers }) {
  const { surface } = answers;
  refill(holder, note(
    `${match.teams[action.side]} attack to the ${action.side ? "left" : "right"}. The arrow is what happened. `,
    action.framed ? action.view && "The lighter area is what the camera saw. " : "Positions were not recorded, so each team-mate is drawn where the model expects him to receive, and opponents are left out. ",
    layer === "value" && (surface?.heat ? `The shading runs from ${signed(surface.low)} to ${signed(surface.high)}.` : surface?.error)));
}

function drawOptions(holder, view) {
  const { match, action, picture, options, isChanged } = view;
  const change = (now, real, digits) => isChanged && now != null && Math.abs(now - real) >= 0.5 / 10 ** (digits + 2) && html("small", { class: "change" }, signed(now - real, digits));
  const line = (option) => html("tr", {
    class: `${option.isTaken ? "taken" : ""} ${view.picked === option.key ? "picked" : ""}`, "data-key": option.key,
    onclick: () => option.number && view.pick(option.key),
  },
  html("td", {}, option.number && html("span", { class: `number side${action.side}` }, option.number)),
  html("th", { scope: "row" }, option.text, option.isTaken && html("small", {}, " chosen"), option.offside === 1 && html("small", {}, " offside"),
    action.missed > 0.002 && option.real.node === action.better && html("small", {}, " better"), option.gone && html("small", {}, " removed")),
  html("td", {}, percent(option.tried), change(option.tried, option.real.tried, 0)),
  html("td", {}, option.completes == null ? "" : percent(1 - option.completes), change(-option.completes, -option.real.completes, 0)),
  html("td", {}, signed(option.value), change(option.value, option.real.value, 1)));
  const [score, concede] = picture.value;
  refill(holder, html("h2", {}, isChanged ? "His options, with your changes" : "His options"),
    html("table", { class: "options" },
      html("tr", {}, html("td"), html("td"), ["Chance", "Risk", "Value"].map((name) => html("th", { scope: "col" }, name))),
      options.filter((option) => option.number || option.isTaken || Math.max(option.tried, option.real.tried) >= 0.005).map(line)),
    note("Chance: that he tries it. Risk: that it fails. Value: goals for less goals against, in 100 such tries."),
    html("p", { class: "expects" }, `Expected: ${picture.types.filter(([, p], i) => !i || p >= 0.02).map(([type, p]) => `${match.types[type]} ${percent(p)}`).join(", ")}. `,
      `Within ten actions they score ${(100 * score).toFixed(1)}%`, change(score, action.value[0], 1), ` and concede ${(100 * concede).toFixed(1)}%`, change(concede, action.value[1], 1), "."));
}
