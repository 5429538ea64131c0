// Views describe their markup with `h`, and `render` changes only what differs, so focus and scrolling survive.
// Strings only ever become text nodes or attribute values.

const SVG_TAGS = new Set(["svg", "path"]);
const described = new WeakMap();

/** `h("a.button.small", {href}, "text")`. A child may also be a list, nothing, or an element that looks after itself. */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  return { tag, props: { ...props, class: [...classes, props?.class].filter(Boolean).join(" ") || null }, children };
}

export function render(parent, ...children) {
  const wanted = children.flat(Infinity).filter((child) => child || child === 0);
  const keys = new Set(wanted.map((child) => child.props?.key));
  let present = parent.firstChild;
  for (const child of wanted) {
    while (present && !keys.has(keyOf(present)) && keyOf(present) !== undefined) present = drop(present);
    const node = fits(present, child) ? present : create(child);
    if (node === present) present = present.nextSibling;
    else parent.insertBefore(node, present);
    update(node, child);
  }
  while (present) present = drop(present);
  return parent;
}

/** An element for a part that keeps state of its own. */
export function element(description) {
  const node = create(description);
  update(node, description);
  described.delete(node);
  return node;
}

function keyOf(node) {
  return described.get(node)?.props.key;
}

function drop(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

function fits(node, child) {
  if (!node || child instanceof Node) return node === child;
  if (typeof child !== "object") return node.nodeType === Node.TEXT_NODE;
  return described.get(node)?.tag === child.tag && keyOf(node) === child.props.key;
}

function create(child) {
  if (child instanceof Node) return child;
  if (typeof child !== "object") return document.createTextNode("");
  if (SVG_TAGS.has(child.tag)) return document.createElementNS("http://www.w3.org/2000/svg", child.tag);
  return document.createElement(child.tag);
}

function update(node, child) {
  if (child instanceof Node) return;
  if (typeof child !== "object") {
    if (node.data !== String(child)) node.data = child;
    return;
  }
  const before = described.get(node)?.props ?? {};
  described.set(node, { tag: child.tag, props: child.props });
  render(node, child.children);
  for (const name in { ...before, ...child.props }) {
    if (before[name] !== child.props[name]) setProperty(node, name, child.props[name]);
  }
}

function setProperty(node, name, value) {
  if (name === "key") return;
  if (name.startsWith("on") || name === "checked") node[name] = value;
  else if (name === "value") node.value = value ?? "";
  else if (name === "style") node.style.cssText = value ?? "";
  else if (value == null || (value === false && !name.startsWith("aria-"))) node.removeAttribute(name);
  else node.setAttribute(name, value);
}
