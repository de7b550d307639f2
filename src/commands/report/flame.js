// Draws the flame graph: callers above their callees, each as wide as its share of the event.
"use strict";

const rowHeight = 19;
const narrowest = 0.4;  // In pixels. Narrower frames and their callees are not drawn.
const percent = share => `${(100 * share).toFixed(2)}%`;
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// A node is an index into these arrays. Its callees follow it, up to `end`. Node 0 is the root.
class Stacks {
  constructor({ modules, labels, nodes }) {
    const all = { name: "all", module: "", kind: "command" };
    this.labels = labels.map(([name, module, kind]) => ({ name, module: modules[module], kind }));
    this.labels.push(all);
    const size = this.size = nodes.length / 4 + 1;
    for (const field of ["label", "depth", "parent", "end"]) this[field] = new Int32Array(size);
    for (const field of ["left", "self", "total", "samples"]) this[field] = new Float64Array(size);

    this.label[0] = labels.length;
    const path = [0];
    for (let node = 1; node < size; ++node) {
      const [label, depth, weight, samples] = nodes.slice(4 * node - 4, 4 * node);
      this.label[node] = label;
      this.depth[node] = depth + 1;
      this.parent[node] = path[depth];
      this.self[node] = this.total[node] = weight;
      this.samples[node] = samples;
      path[depth + 1] = node;
    }
    for (let node = size - 1; node >= 0; --node) {
      this.end[node] ||= node + 1;
      if (node === 0) break;
      const parent = this.parent[node];
      this.end[parent] ||= this.end[node];
      this.total[parent] += this.total[node];
      this.samples[parent] += this.samples[node];
    }
    const taken = new Float64Array(size);
    for (let node = 1; node < size; ++node) {
      const parent = this.parent[node];
      this.left[node] = this.left[parent] + taken[parent];
      taken[parent] += this.total[node];
    }
  }

  labelOf(node) { return this.labels[this.label[node]]; }
  share(weight) { return weight / (this.total[0] || 1); }
  contains(outer, node) { return outer <= node && node < this.end[outer]; }

  children(parent) {
    const children = [];
    for (let node = parent + 1; node < this.end[parent]; node = this.end[node]) children.push(node);
    return children;
  }

  heaviestChild(parent) {
    const heavier = (a, b) => a === parent || this.total[b] > this.total[a] ? b : a;
    return this.children(parent).reduce(heavier, parent);
  }

  // The node at `depth` that lies `offset` from the left, if there is one.
  at(depth, offset) {
    let node = 0;
    while (node !== undefined && this.depth[node] < depth) {
      node = this.children(node).find(child => offset < this.left[child] + this.total[child]);
    }
    return node;
  }

  // `outermost` leaves out matches under other matches, so that no sample counts twice.
  search(test) {
    const labels = this.labels.map(({ name }) => test(name));
    const outermost = [];
    const leadsToMatch = new Uint8Array(this.size);
    for (let node = 1; node < this.size;) {
      if (labels[this.label[node]]) {
        outermost.push(node);
        for (let up = node; !leadsToMatch[up]; up = this.parent[up]) leadsToMatch[up] = 1;
        node = this.end[node];
      } else {
        ++node;
      }
    }
    outermost.sort((a, b) => this.total[b] - this.total[a]);
    const weight = outermost.reduce((sum, node) => sum + this.total[node], 0);
    return { labels, outermost, leadsToMatch, weight, turn: 0 };
  }
}

// Names are full of brackets and stars, so a query matches as plain text too.
function matcherFor(query) {
  const text = query.toLowerCase();
  let pattern = null;
  try {
    pattern = new RegExp(query, query === text ? "i" : "");
  } catch {
    // Not a valid regular expression, so match it as plain text only.
  }
  // As a pattern, "[unknown]" would match almost anything.
  if (/^\[[^\]]*\]?$/.test(query)) pattern = null;
  return name => (query === text ? name.toLowerCase() : name).includes(query) ||
    Boolean(pattern?.test(name));
}

// Ever shorter forms: without template arguments and parameters, and then without namespaces.
function shorterNames(name) {
  let bare = name.replace("(anonymous namespace)::", "");
  for (let before = ""; before !== bare;) {
    before = bare;
    bare = bare.replace(/(?<!operator<?|^)(<[^<>]*>|\([^()]*\)( const)?)/g, "");
  }
  return [name, bare, bare.split("::").slice(-2).join("::"), bare.split("::").pop()];
}

class Painter {
  constructor(element, canvas) {
    this.element = element;
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
  }

  begin(width, height) {
    const { canvas, context } = this;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.height = `${height}px`;
    context.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(this.element);
    this.tones = {};
    for (const kind of ["user", "inlined", "kernel", "unknown", "command", "match"]) {
      this.tones[kind] = style.getPropertyValue(`--${kind}`).trim().split(" ").map(parseFloat);
    }
    this.ink = style.getPropertyValue("--on-frame");
    context.font = `11.5px ${style.getPropertyValue("--code")}`;
    context.textBaseline = "middle";
    this.letterWidth = context.measureText("m").width;
  }

  colour(label, matched) {
    label.shade ??= [...label.name].reduce((sum, c) => (sum * 31 + c.codePointAt(0)) % 101, 0);
    const shift = matched || label.kind === "command" ? 0 : label.shade / 50 - 1;
    const [hue, saturation, lightness] = this.tones[matched ? "match" : label.kind];
    return `hsl(${hue + 5 * shift} ${saturation}% ${lightness + 3 * shift}%)`;
  }

  frame(label, x, y, width, { matched, faded, selected }) {
    const { context } = this;
    const inner = width > 3 ? width - 1 : Math.max(width, matched ? 1 : 0);
    context.globalAlpha = faded ? 0.55 : 1;
    context.fillStyle = this.colour(label, matched);
    context.fillRect(x, y, inner, rowHeight - 1);
    context.globalAlpha = faded ? 0.8 : 1;
    context.fillStyle = context.strokeStyle = this.ink;
    if (selected) context.strokeRect(x + 0.5, y + 0.5, Math.max(inner - 1, 1), rowHeight - 2);
    const room = Math.floor((inner - 6) / this.letterWidth);
    if (room < 3) return;
    const names = label.names ??= shorterNames(label.name);
    const text = names.find(name => name.length <= room) ?? `${names.at(-1).slice(0, room - 1)}…`;
    context.fillText(text, x + 4, y + rowHeight / 2, inner - 6);
  }
}

class Flame {
  constructor(element) {
    const part = selector => element.querySelector(selector);
    this.part = part;
    this.stacks = new Stacks(JSON.parse(part("script").textContent));
    this.viewport = part(".viewport");
    this.input = part("input");
    this.painter = new Painter(element, part("canvas"));
    this.zoomed = this.selected = 0;
    this.found = null;
    this.listen(part("canvas"));
    this.select(0);
  }

  listen(canvas) {
    const pointed = event => this.nodeAt(event.offsetX, event.offsetY);
    canvas.addEventListener("click", event => this.zoom(pointed(event) ?? this.zoomed));
    canvas.addEventListener("mousemove", event => {
      const node = pointed(event);
      canvas.title = node === undefined ? "" : this.stacks.labelOf(node).name;
      this.describe(node ?? this.selected);
    });
    canvas.addEventListener("mouseleave", () => this.describe(this.selected));
    this.viewport.addEventListener("scroll", () => this.draw());
    this.viewport.addEventListener("keydown", event => this.onKey(event));
    this.input.addEventListener("input", () => this.search(matcherFor(this.input.value)));
    this.input.addEventListener("keydown", event => {
      if (event.key === "Enter") this.visitMatch();
    });
    this.part(".reset").addEventListener("click", () => this.reset());
    document.addEventListener("themechange", () => this.draw());
    new ResizeObserver(() => requestAnimationFrame(() => this.draw())).observe(this.viewport);
    addEventListener("resize", () => this.draw());
  }

  onKey(event) {
    const { stacks, selected } = this;
    const sibling = step => {
      const family = stacks.children(stacks.parent[selected]);
      return selected === 0 ? 0 : family[family.indexOf(selected) + step] ?? selected;
    };
    const action = {
      ArrowUp: () => this.select(stacks.parent[selected]),
      ArrowDown: () => this.select(stacks.heaviestChild(selected)),
      ArrowLeft: () => this.select(sibling(-1)),
      ArrowRight: () => this.select(sibling(1)),
      Enter: () => this.zoom(selected),
      Backspace: () => this.zoom(stacks.parent[this.zoomed]),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }

  nodeAt(x, y) {
    const { stacks, zoomed, viewport } = this;
    const offset = stacks.left[zoomed] + x / viewport.clientWidth * stacks.total[zoomed];
    return stacks.at(Math.floor((y + viewport.scrollTop) / rowHeight), offset);
  }

  zoom(node) {
    this.zoomed = node;
    this.select(node);
  }

  select(node) {
    const { stacks, viewport } = this;
    this.selected = node;
    while (!stacks.contains(this.zoomed, node) && !stacks.contains(node, this.zoomed)) {
      this.zoomed = stacks.parent[this.zoomed];
    }
    this.describe(node);
    this.draw();
    const top = stacks.depth[node] * rowHeight;
    if (top < viewport.scrollTop || top + rowHeight > viewport.scrollTop + viewport.clientHeight) {
      viewport.scrollTop = top - viewport.clientHeight / 3;
    }
  }

  describe(node) {
    const { stacks } = this;
    const { name, module, kind } = stacks.labelOf(node);
    this.part(".name").textContent = name.length > 100 ? shorterNames(name)[1] : name;
    const hint = "click or Enter zooms, arrows move, Esc resets";
    this.part(".figures").textContent = [
      node === 0 ? hint : kind === "inlined" ? `inlined in ${module}` : module,
      `${percent(stacks.share(stacks.total[node]))} total`,
      `${percent(stacks.share(stacks.self[node]))} self`,
      plural(stacks.samples[node], "sample"),
    ].filter(Boolean).join(" · ");
  }

  search(test) {
    const found = this.found = this.input.value ? this.stacks.search(test) : null;
    this.part(".matched").textContent = !found ? "" : found.outermost.length === 0 ? "No match" :
      `${percent(this.stacks.share(found.weight))} matched, ` +
      `in ${plural(found.outermost.length, "place")}`;
    this.draw();
  }

  visitMatch() {
    const { found } = this;
    if (found?.outermost.length) this.zoom(found.outermost[found.turn++ % found.outermost.length]);
  }

  show(name) {
    this.input.value = name;
    this.search(other => other === name);
    this.zoom(0);
    this.input.scrollIntoView({ block: "nearest" });
  }

  reset() {
    this.input.value = "";
    this.search(null);
    this.zoom(0);
  }

  // Returns the visible frames, left to right in each row, and the number of rows.
  layOut(width) {
    const { stacks, zoomed, selected, found } = this;
    const boxes = [];
    for (let node = zoomed; node !== 0; node = stacks.parent[node]) {
      boxes.push({ node: stacks.parent[node], x: 0, width });
    }
    const scale = width / (stacks.total[zoomed] || 1);
    let rows = 0;
    for (let node = zoomed; node < stacks.end[zoomed];) {
      const x = (stacks.left[node] - stacks.left[zoomed]) * scale;
      const box = { node, x, width: stacks.total[node] * scale };
      const open = box.width >= narrowest || stacks.contains(node, selected);
      box.hidesMatch = !open && Boolean(found?.leadsToMatch[node]);
      if (open || box.hidesMatch) boxes.push(box);
      rows = Math.max(rows, stacks.depth[node] + 1);
      node = open ? node + 1 : stacks.end[node];
    }
    return { boxes, rows };
  }

  draw() {
    const { stacks, viewport, painter, found } = this;
    const width = viewport.clientWidth;
    this.part(".reset").disabled = this.zoomed === 0 && !found;
    if (width === 0) return;  // Its tab is hidden.
    const { boxes, rows } = this.layOut(width);
    // It never shrinks below its first size, so that zooming does not move the tables.
    this.leastRows ??= Math.min(rows, Math.ceil(innerHeight / rowHeight));
    this.part(".extent").style.height = `${Math.max(rows, this.leastRows) * rowHeight}px`;
    const { clientHeight, scrollTop } = viewport;
    painter.begin(width, clientHeight);
    for (const { node, x, width, hidesMatch } of boxes) {
      const y = stacks.depth[node] * rowHeight - scrollTop;
      if (y + rowHeight < 0 || y > clientHeight) continue;
      const matched = hidesMatch || (node !== 0 && found?.labels[stacks.label[node]]);
      const faded = node < this.zoomed || (found && !matched);
      const selected = node === this.selected && node !== 0;
      painter.frame(stacks.labelOf(node), x, y, width, { matched, faded, selected });
    }
  }
}

const flames = [...document.querySelectorAll(".flame")].map(element => {
  const flame = new Flame(element);
  for (const cell of element.parentNode.querySelectorAll("td[data-frame]")) {
    cell.title = cell.dataset.frame;
    cell.replaceChildren(buttonFor(cell.textContent, () => flame.show(cell.dataset.frame)));
  }
  return flame;
});

document.addEventListener("keydown", event => {
  const flame = flames.find(({ viewport }) => viewport.clientWidth > 0);
  if (!flame) return;
  if (event.key === "Escape") {
    flame.reset();
    flame.viewport.focus({ preventScroll: true });
  } else if (event.key === "/" && event.target !== flame.input) {
    event.preventDefault();
    flame.input.focus();
    flame.input.select();
  }
});
