// Views are functions that describe elements, and each redraw patches the page to match. Nodes that
// stay are not touched, so scroll, focus and selection survive a refresh. Text only ever becomes
// a text node: nothing here parses markup.

const SVG = "http://www.w3.org/2000/svg";
const TEXT = "#text";
// What the user can change, so that the element and not the last description is the truth.
const LIVE = new Set(["value", "checked"]);

class View {
  constructor(tag, props, children, text) {
    Object.assign(this, { tag, props, children, text, node: null });
  }
}

/**
 * Describes an element: `h("a.button", { href }, "Open")`. Among the props, `key` identifies it
 * in a list that changes, and `mount` is called with the element once it is in the page.
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const given = rest[0]?.constructor === Object ? rest.shift() : {};
  const className = [...classes, given.class].filter(Boolean).join(" ");
  return new View(tag, { ...given, class: className || null }, views(rest));
}

// An absent child keeps its place as empty text, so that its siblings keep theirs.
function views(children) {
  return children.flat(Infinity).map((child) => {
    if (child instanceof View) return child;
    return new View(TEXT, {}, [], child === false ? "" : String(child ?? ""));
  });
}

function patchChildren(parent, before, after) {
  const identity = (view, index) => `${view.tag} ${view.props.key ?? `#${index}`}`;
  const unmatched = new Map(before.map((view, index) => [identity(view, index), view]));
  const former = before.map((view) => view.node);
  after.forEach((view, index) => {
    const old = unmatched.get(identity(view, index));
    unmatched.delete(identity(view, index));
    if (old !== view) patch(parent, old, view);
  });
  const kept = new Set(after.map((view) => view.node));
  for (const node of former) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const { node } of after) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function patch(parent, old, view) {
  const node = old?.node ?? create(parent, view);
  view.node = node;
  if (view.tag === TEXT) {
    if (node.data !== view.text) node.data = view.text;
    return;
  }
  patchChildren(node, old?.children ?? [], view.children);
  for (const name of Object.keys({ ...old?.props, ...view.props })) {
    const value = view.props[name];
    if (LIVE.has(name) || value !== old?.props[name]) setProp(node, name, value);
  }
}

function create(parent, { tag, props }) {
  if (tag === TEXT) return document.createTextNode("");
  const drawn = tag === "svg" || parent.namespaceURI === SVG;
  const node = drawn ? document.createElementNS(SVG, tag) : document.createElement(tag);
  if (props.mount) queueMicrotask(() => props.mount(node));
  return node;
}

function setProp(node, name, value) {
  if (name === "key" || name === "mount") return;
  if (name.startsWith("on")) {
    node[name] = value && redrawing(value);
  } else if (name === "style") {
    node.style.cssText = "";
    Object.assign(node.style, value);
  } else if (LIVE.has(name)) {
    if (node[name] !== value) node[name] = value ?? "";
  } else if (value == null || (value === false && !name.startsWith("aria-"))) {
    node.removeAttribute(name);
  } else {
    node.setAttribute(name, value);
  }
}

const redrawing = (handler) => async (event) => {
  const finished = handler(event);
  redraw();
  if (finished instanceof Promise) await finished.finally(redraw);
};

let draw;
let scheduled = false;

/** Keeps `root` showing what `view` describes. */
export function mount(root, view) {
  let shown = [];
  draw = () => {
    scheduled = false;
    const focused = document.activeElement;
    const wanted = views([view()]);
    patchChildren(root, shown, wanted);
    shown = wanted;
    // Moving a row takes the focus from it.
    if (document.activeElement === document.body) focused?.focus({ preventScroll: true });
  };
  redraw();
}

/** Event handlers redraw by themselves. Anything else that changes state calls this. */
export function redraw() {
  if (scheduled) return;
  scheduled = true;
  queueMicrotask(draw);
}
