// The viewer's state. A host gives it: load(id), ask(id, question) if it has the model, and a
// history with read(), write(state, replace), link(state) and listen(changed).

const PLAY_MS = 1100;
const noChanges = () => ({ moved: {}, removed: [], swapped: {}, lead: null });

async function start(root, host) {
  const parts = Object.fromEntries(["header", "line", "title", "field", "legend", "choices", "asking", "finder"].map((name) => [name, html("section", { class: name })]));
  root.classList.add("pm");
  root.tabIndex = -1;
  root.replaceChildren(html("div", { class: "frame" }, parts.header, parts.line,
    html("div", { class: "main" }, parts.title, parts.field, parts.legend), html("div", { class: "side" }, parts.choices, parts.asking), parts.finder));
  const view = { canAsk: Boolean(host.ask), back: host.history.back, answers: {}, playing: null };
  let loaded, moveCursor, turn = 0;

  const set = (values, replace) => {
    host.history.write(Object.fromEntries(Object.entries({ ...view.state, ...values }).filter(([, v]) => v !== "" && v != null)), replace);
    return show();
  };
  const stop = () => { clearInterval(view.playing); view.playing = null; };
  const goTo = (row, replace) => view.match.actions[row] && set({ action: view.match.actions[row].id }, replace);

  Object.assign(view, {
    go(row) { stop(); goTo(row); },
    open(match) { stop(); host.history.write({ match }); show(); },
    filter: (values) => set({ action: view.action.id, shown: "", ...values }),
    link: (values) => host.history.link({ ...view.state, ...values }),
    reveal: () => parts.title.scrollIntoView({ block: "nearest" }),
    pick(key) {
      view.picked = view.picked === key ? null : key;
      draw();
      if (view.canAsk && !view.answers.known) view.ask("known");
    },
    move(key, [dx, dy]) {
      const [x, y] = view.changes.moved[key] ?? [0, 0];
      view.picked = key;
      view.change({ moved: { ...view.changes.moved, [key]: [x + dx, y + dy] } });
    },
    remove: (key) => view.change({ removed: [...view.changes.removed, key] }),
    swap(key, other) {
      const { [key]: _, ...rest } = view.changes.swapped;
      view.change({ swapped: other ? { ...rest, [key]: other } : rest });
    },
    change(values) {
      stop();
      turn++;
      view.changes = { ...view.changes, ...values };
      view.answers = { known: view.answers.known, "what if": view.answers["what if"] };
      view.ask("what if");
      shade();
    },
    reset() { forget(); draw(); shade(); },
    async ask(ask) {
      const asked = turn, question = { ask, row: view.row, ...(ask === "why" || ask === "known" ? {} : view.changes) };
      const stored = view.match.answers?.[`${ask} ${view.row}`] ?? { error: "This file holds that for its key moments only." };
      const answer = host.ask ? await host.ask(view.match.id, question).catch(() => ({ error: "The model does not answer. Is it still running?" })) : stored;
      if (asked !== turn) return;
      view.answers[ask] = answer;
      draw();
    },
    play() {
      if (view.playing) { stop(); return draw(); }
      const { actions } = view.match, { possession } = view.action;
      view.playing = setInterval(() => {
        if (actions[view.row + 1]?.possession === possession) return goTo(view.row + 1, true);
        stop();
        draw();
      }, PLAY_MS);
      goTo(actions.findIndex((a) => a.possession === possession));
    },
  });

  function forget() {
    turn++;
    Object.assign(view, { changes: noChanges(), answers: { known: view.answers.known }, picked: null });
  }

  function shade() {
    if (view.layer === "value" && !view.answers.surface) view.ask("surface");
  }

  function draw() {
    view.isChanged = Boolean(view.answers["what if"]?.people);
    view.picture = view.isChanged ? view.answers["what if"] : view.action;
    view.options = optionsOf(view.match, view.action, view.picture);
    drawTitle(parts.title, view);
    drawPitch(parts.field, view);
    drawLegend(parts.legend, view);
    drawOptions(parts.choices, view);
    drawAsking(parts.asking, view);
    moveCursor(view.action);
    root.dataset.action = view.action.id;
  }

  async function show() {
    const state = host.history.read();
    if (!view.match || (view.match.season && state.match !== loaded)) {
      try {
        view.match = await host.load(state.match);
      } catch (error) {
        return refill(parts.header, html("p", { role: "alert" }, error.message));
      }
      [loaded, view.row, view.answers] = [state.match, null, {}];
      drawHeader(parts.header, view);
      moveCursor = drawTimeline(parts.line, view);
    }
    const { match } = view, named = match.actions.findIndex((a) => String(a.id) === String(state.action));
    const row = named >= 0 ? named : found(match, state).rows[0] ?? 0;
    if (match.season && !state.match) host.history.write(Object.assign(state, { match: (loaded = match.id) }), true);
    if (row !== view.row) forget();
    Object.assign(view, { state, row, action: match.actions[row], layer: state.layer ?? "ends" });
    draw();
    drawFinder(parts.finder, view);
    shade();
  }

  (host.keys ?? root).addEventListener("keydown", (event) => {
    if (event.target.matches("select, input") || event.altKey || event.metaKey || event.ctrlKey || !view.match) return;
    const { actions } = view.match, first = (possession) => actions.findIndex((a) => a.possession === possession);
    const row = { ArrowLeft: view.row - 1, ArrowRight: view.row + 1, ArrowUp: first(view.action.possession - 1), ArrowDown: first(view.action.possession + 1) }[event.key];
    if (row == null) return;
    event.preventDefault();
    event.stopPropagation();
    view.go(row);
  });
  host.history.listen(() => { stop(); show(); });
  await show();
  let width = root.clientWidth;
  const sizes = new ResizeObserver(() => {
    if (width === (width = root.clientWidth) || !view.match) return;
    moveCursor = drawTimeline(parts.line, view);
    draw();
  });
  sizes.observe(root);
  return () => { stop(); sizes.disconnect(); };
}
