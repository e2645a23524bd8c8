// One moment on the pitch. The home team always attacks to the right.

const LENGTH = 105, WIDTH = 68, MARGIN = 3;
const MARKINGS = "M0 0H105V68H0ZM52.5 0V68M0 13.84H16.5V54.16H0M105 13.84H88.5V54.16H105M0 24.84H5.5V43.16H0" +
  "M105 24.84H99.5V43.16H105M0 30.34H-1.5V37.66H0M105 30.34H106.5V37.66H105M43.35 34a9.15 9.15 0 1 0 18.3 0a9.15 9.15 0 1 0-18.3 0";

function heatImage(heat, [columns, rows], isAway) {
  const canvas = html("canvas", { width: columns, height: rows }), context = canvas.getContext("2d");
  const image = context.createImageData(columns, rows);
  bytesOf(heat).forEach((shade, cell) => {
    const x = Math.floor(cell / rows), y = cell % rows;
    image.data.set([150, 90, 200, 6 * shade], 4 * (isAway ? y * columns + columns - 1 - x : (rows - 1 - y) * columns + x));
  });
  context.putImageData(image, 0, 0);
  return svg("image", { href: canvas.toDataURL(), width: LENGTH, height: WIDTH, preserveAspectRatio: "none" });
}

function drawPitch(holder, view) {
  const { match, action, picture, options } = view, isAway = action.side === 1;
  const width = holder.clientWidth || 600, scale = width / (LENGTH + 2 * MARGIN), height = scale * (WIDTH + 2 * MARGIN);
  const pixel = ([x, y]) => ({ x: scale * (MARGIN + (isAway ? LENGTH - x : x)), y: scale * (MARGIN + (isAway ? y : WIDTH - y)) });
  const path = (places) => places.map((place) => Object.values(pixel(place)).join(",")).join(" ");
  const r = width < 500 ? 8 : 11, byKey = new Map(options.map((option) => [option.key, option]));
  const markers = picture.people
    .filter(([, kind, seen]) => seen || kind !== OPPONENT)
    .map(([key, kind, seen, place]) => ({ key, kind, seen, ...pixel(place), r: kind === OPPONENT ? 0.7 * r : r, option: kind !== CARRIER && byKey.get(key) }));
  spread(markers.filter((marker) => marker.option), 2 * r);
  const [carrier] = markers, heat = view.layer === "value" ? view.answers.surface?.heat : view.layer === "ends" && picture.heat;
  const lanes = markers.filter(({ option }) => option?.tried >= 0.02).map(({ x, y, option }) =>
    svg("line", { class: `lane side${action.side}`, x1: carrier.x, y1: carrier.y, x2: x, y2: y, "stroke-width": 1 + 9 * option.tried }));
  const labels = svg("g");
  refill(holder, svg("svg", { class: "pitch", width, height, role: "group", "aria-label": "The pitch" },
    svg("marker", { id: "pm-tip", viewBox: "0 0 6 6", refX: 5, refY: 3, markerWidth: 5, markerHeight: 5, orient: "auto" }, svg("path", { d: "M0 0L6 3L0 6Z", class: "ink" })),
    action.view && svg("polygon", { class: "seen", points: path(action.view) }),
    svg("g", { transform: `scale(${scale}) translate(${MARGIN} ${MARGIN})` }, heat ? heatImage(heat, match.grid, isAway) : null, svg("path", { class: "markings", d: MARKINGS })),
    lanes,
    view.answers.roll?.paths?.map((places) => svg("polyline", { class: "rolled", points: path(places) })),
    action.end && String(action.end) !== String(action.start) && svg("polyline", { class: "happened", points: path([action.start, action.end]), "marker-end": "url(#pm-tip)" }),
    [...markers].reverse().map((marker) => drawPlayer(marker, view, scale * (isAway ? -1 : 1))),
    labels));
  const short = (name) => (width < 700 || name.length > 16 ? name.split(" ").at(-1) : name).slice(0, 16);
  const mates = markers.filter(({ option }) => option && (option.tried >= 0.02 || option.isTaken)).sort((a, b) => b.option.isTaken - a.option.isTaken || b.option.tried - a.option.tried);
  placeLabels(labels, [
    { ...carrier, text: short(nameOf(match, action.player)) },
    ...mates.map((marker) => ({ ...marker, text: `${marker.option.who ? short(marker.option.who) : ""} ${percent(marker.option.tried)}`.trim() })),
  ], markers, width, height);
}

function drawPlayer({ key, kind, seen, x, y, r, option }, view, pixelsPerMetre) {
  const side = kind === OPPONENT ? 1 - view.action.side : view.action.side, canMove = view.canAsk && kind !== CARRIER;
  const shape = side ? svg("rect", { x: -0.9 * r, y: -0.9 * r, width: 1.8 * r, height: 1.8 * r, rx: 2 }) : svg("circle", { r });
  const name = nameOf(view.match, kind === CARRIER ? view.action.player : key);
  const move = (dx, dy) => view.move(key, [dx / pixelsPerMetre, -dy / pixelsPerMetre]);
  const element = svg("g", {
    class: `player side${side}${seen ? "" : " expected"}${view.picked === key ? " picked" : ""}${canMove ? " movable" : ""}`,
    transform: `translate(${x} ${y})`, name: `player ${key}`, "data-key": key, tabindex: 0, role: "button", "aria-label": name,
    onpointerdown: (down) => drag(down, element, [x, y], canMove && move, () => view.pick(key)),
    onkeydown(event) {
      const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
      if (step && canMove) move(...step.map((metres) => 2 * metres * Math.abs(pixelsPerMetre)));
      else if (event.key === "Delete" && canMove) view.remove(key);
      else if (event.key === "Enter") view.pick(key);
      else return;
      event.preventDefault();
      event.stopPropagation();
    },
  }, svg("title", {}, name), svg("circle", { class: "reach", r: r + 4 }), shape,
  kind === CARRIER && svg("circle", { class: "ball", r: 0.4 * r }), option && svg("text", {}, option.number));
  return element;
}

function drag(down, element, [x, y], moved, tapped) {
  const offset = (event) => [event.clientX - down.clientX, event.clientY - down.clientY];
  element.setPointerCapture(down.pointerId);
  element.onpointermove = (event) => moved && element.setAttribute("transform", `translate(${x + offset(event)[0]} ${y + offset(event)[1]})`);
  element.onpointerup = (event) => (moved && Math.hypot(...offset(event)) > 3 ? moved(...offset(event)) : tapped());
  element.onpointercancel = () => element.setAttribute("transform", `translate(${x} ${y})`);
}
