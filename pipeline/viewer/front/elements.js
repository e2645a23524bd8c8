// Building elements. Whatever comes from the data goes in as text.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const button = (text, onclick, more = {}) => html("button", { type: "button", onclick, ...more }, text);
const note = (...text) => html("p", { class: "note" }, text);

// Redraws a part, and gives the keyboard's focus back to the control of the same name.
function refill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement.getAttribute("name");
  element.replaceChildren(...present(children));
  if (focused) [...element.querySelectorAll("[name]")].find((e) => e.getAttribute("name") === focused)?.focus({ preventScroll: true });
}

function choice(label, name, options, value, chosen) {
  const listed = options.map(([key, text]) => html("option", { value: key, selected: String(key) === String(value) }, text));
  return html("label", {}, label, html("select", { name, onchange: (event) => chosen(event.target.value) }, listed));
}

const bytesOf = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
const unpacked = (bytes) => new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
