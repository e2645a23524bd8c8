// Questions for the model: why, what if, and what might follow.

function drawWhy(view) {
  const { why } = view.answers;
  if (!why || why.error) return why && note(why.error);
  const pull = (effect) => html("small", {}, ` odds ×${Math.exp(effect).toFixed(2)}`);
  const called = (key) => view.options.find((option) => option.key === key && !option.who)?.number;
  const target = why.target.startsWith("pass to") ? view.options.find((option) => option.isTaken)?.text ?? why.target : why.target;
  return html("div", { class: "why" }, html("p", {}, `${capital(target)}: ${percent(why.chance)}. What made it likelier, or less likely:`),
    html("ul", {},
      why.players.map(([key, effect]) => html("li", {}, button(called(key) ? `team-mate ${called(key)}` : nameOf(view.match, key), () => view.pick(key), { class: "plain" }), pull(effect))),
      why.earlier.slice(0, 3).map(([clock, player, type, effect]) => html("li", {}, `${player}'s ${type} at ${clock}`, pull(effect)))));
}

function drawAsking(holder, view) {
  const { match, action, picked, answers, changes } = view, { roll, known } = answers, isCarrier = picked === action.people[0][0];
  const who = isCarrier ? action.player : picked, lead = changes.lead ?? action.lead;
  const leads = [...new Set([-3, -2, -1, 0, 1, 2, 3, action.lead])].map((n) => [n, n ? `${Math.abs(n)} ${n > 0 ? "up" : "down"}` : "level"]);
  const isListed = action.people.some(([key]) => key === picked);
  refill(holder, html("h2", {}, "Ask"),
    html("nav", {}, button("Why?", () => view.ask("why"), { name: "why" }),
      view.canAsk && [
        button("Roll it forward", () => view.ask("roll"), { name: "roll" }),
        choice("If they were", "lead", leads, lead, (value) => view.change({ lead: +value })),
        view.isChanged && button("Undo my changes", view.reset, { name: "reset" })]),
    view.canAsk && (isListed
      ? html("nav", {}, html("b", {}, Object.hasOwn(match.players, who) ? nameOf(match, who) : "This player"),
        !isCarrier && button("Remove", () => view.remove(picked), { name: "remove", disabled: changes.removed.includes(picked) }),
        Object.hasOwn(match.players, who) && known?.players?.length > 0 && choice("Swap for", "swap", [["", "himself"], ...known.players.map(([name, key]) => [key, name])], changes.swapped[who] ?? "", (key) => view.swap(who, key)))
      : note("Drag a player, or tab to him and use the arrow keys. Pick one to remove or swap him.")),
    answers["what if"]?.error && note(answers["what if"].error),
    drawWhy(view),
    roll && html("p", { class: "roll" }, roll.error ?? `In ${roll.continuations} continuations of ${roll.steps} actions they shoot in ${percent(roll.shot)}, and keep the ball in ${percent(roll.kept)}. The thin lines are a few of them.`),
    view.canAsk ? view.isChanged && note("This is what the model expects of such a picture, and no proof of what would have happened.")
      : note("This file explains its key moments. For any other, and for what-ifs, run ", html("code", {}, "pitchmamba serve RUN DATA"), "."));
}
