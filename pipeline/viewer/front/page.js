// The viewer as a page: a file that holds its match, or the local app. The address holds its state.

const root = document.getElementById("viewer"), held = root.dataset.match;
const link = (state) => `#${new URLSearchParams(state)}`;

async function fetched(path, match, options) {
  const response = await fetch(`${path}?${new URLSearchParams({ match: match ?? "" })}`, options);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

start(root, {
  keys: document,
  load: async (match) => unpacked(held ? bytesOf(held) : await (await fetched("match", match)).arrayBuffer()),
  ask: held ? null : async (match, question) => (await fetched("ask", match, { method: "POST", body: JSON.stringify(question) })).json(),
  history: {
    link,
    read: () => Object.fromEntries(new URLSearchParams(location.hash.slice(1))),
    write: (state, replace) => history[replace ? "replaceState" : "pushState"](null, "", link(state)),
    listen: (changed) => addEventListener("popstate", changed),
  },
});
