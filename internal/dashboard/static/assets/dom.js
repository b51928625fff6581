// Describes elements as data and makes the page match, keeping focus, selection and typing.
// A string only ever becomes a text node or an attribute's value, never markup.

const SVG = "http://www.w3.org/2000/svg";
const drawnWith = new WeakMap();

/**
 * h("td.number", {title}, ...children) describes an element. Among its properties, `key` names it among
 * its siblings, `on…` are handlers and `vars` are CSS variables. A false or missing child is left out.
 */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const className = [...classes, props?.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: className || undefined }, children };
}

export function draw(parent, description) {
  const children = [description].flat(Infinity).filter((child) => child || child === 0);
  const unused = Map.groupBy(parent.childNodes, (node) => identity(node.localName, drawnWith.get(node)));
  const nodes = children.map((child) => unused.get(identity(child.tag, child.props))?.shift() ?? create(parent, child));
  for (const node of [...unused.values()].flat()) node.remove();

  let next = parent.firstChild;
  nodes.forEach((node, i) => {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    update(node, children[i]);
  });
}

const identity = (tag, props) => `${tag} ${props?.key}`;

function create(parent, { tag }) {
  if (!tag) return new Text();
  return document.createElementNS(tag === "svg" ? SVG : parent.namespaceURI, tag);
}

function update(node, child) {
  if (node instanceof Text) {
    if (node.data !== String(child)) node.data = child;
    return;
  }
  const before = drawnWith.get(node) ?? {};
  drawnWith.set(node, child.props);
  for (const name in { ...before, ...child.props }) {
    if (name !== "key" && child.props[name] !== before[name]) set(node, name, child.props[name]);
  }
  draw(node, child.children);
}

function set(element, name, value) {
  // The result is dropped, since a handler that returned false would cancel its event.
  if (name.startsWith("on")) element[name] = value && ((event) => void value(event));
  else if (name === "vars") for (const v in value) element.style.setProperty(`--${v}`, value[v]);
  else if (value === false || value == null) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}
