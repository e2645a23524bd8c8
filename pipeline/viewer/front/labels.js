// Keeping markers and labels apart, in pixels.

const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

// Nudges markers that carry a number until none covers another.
function spread(markers, distance) {
  for (let round = 0; round < 40; round++) {
    markers.forEach((a, i) => markers.slice(0, i).forEach((b) => {
      const dx = a.x - b.x || 0.1, dy = a.y - b.y || 0.1 * i, gap = Math.hypot(dx, dy);
      const push = Math.max(0, distance - gap) / gap / 2;
      a.x += dx * push; a.y += dy * push; b.x -= dx * push; b.y -= dy * push;
    }));
  }
}

// Each label takes the first free side of its marker. One with no room is left to the list.
function placeLabels(layer, labels, markers, width, height) {
  const taken = markers.map(({ x, y, r }) => ({ x: x - r, y: y - r, width: 2 * r, height: 2 * r }));
  const texts = labels.map((label) => layer.appendChild(svg("text", { class: "label" }, label.text)));
  const sizes = texts.map((text) => text.getBBox());
  labels.forEach(({ x, y, r }, i) => {
    const w = sizes[i].width + 2, h = sizes[i].height + 2;
    const sides = [[-w / 2, -r - h], [-w / 2, r], [r + 1, -h / 2], [-r - w - 1, -h / 2], [0, -r - h], [-w, -r - h], [0, r], [-w, r]];
    const box = sides.map(([dx, dy]) => ({ x: x + dx, y: y + dy, width: w, height: h }))
      .find((b) => b.x >= 0 && b.y >= 0 && b.x + w <= width && b.y + h <= height && !taken.some((other) => overlap(b, other)));
    if (!box) return texts[i].remove();
    taken.push(box);
    filled(texts[i], { x: box.x + 1, y: box.y + 1 - sizes[i].y }, []);
  });
}
