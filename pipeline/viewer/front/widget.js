// The viewer in a notebook. The address is the notebook's, so it keeps a history of its own.

export default {
  render({ model, el }) {
    const waiting = new Map(), states = [{ action: model.get("action") }];
    let changed;
    const tell = () => { model.set("action", states.at(-1).action ?? null); model.save_changes(); };
    model.on("msg:custom", ({ id, answer }) => { waiting.get(id)?.(JSON.parse(answer)); waiting.delete(id); });
    model.on("change:action", () => {
      if (model.get("action") === (states.at(-1).action ?? null)) return;
      states.push({ ...states.at(-1), action: model.get("action") });
      changed();
    });
    el.dataset.lmSuppressShortcuts = "true";
    return start(el, {
      load: () => unpacked(bytesOf(model.get("_match"))),
      ask: (_, question) => new Promise((answered) => {
        const id = Math.random();
        waiting.set(id, answered);
        model.send({ id, question });
      }),
      history: {
        link: () => "#",
        read: () => ({ ...states.at(-1) }),
        write(state, replace) { states.splice(states.length - Boolean(replace), 1, state); tell(); },
        listen(listener) { changed = listener; },
        back() { if (states.length > 1) { states.pop(); tell(); changed(); } },
      },
    });
  },
};
