// Building nodes. A string always becomes a text node: nothing here or elsewhere parses HTML.

/** `h("a.row", {href, onclick}, ...children)`. What is false, null or undefined is left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  if (classes.length) node.className = classes.join(" ");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (name === "value") node.value = value;
    else node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, rest);
}

export function fill(node, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child !== false && child != null && child !== "") fragment.append(child);
  }
  node.replaceChildren(fragment);
  return node;
}

const TAGS = new Set(
  "p br hr em strong s code pre span mark blockquote ul ol li table thead tbody tr th td".split(
    " ",
  ),
);

/** The nodes of a tree from the server. Its tags and links are checked again here. */
export function tree(nodes) {
  return nodes.map((node) => {
    if (typeof node === "string") return node;
    const [tag, { href, kind, start }, ...rest] = node;
    const children = tree(rest);
    if (tag === "a" && /^https?:\/\//i.test(href)) {
      const outside = { href, title: href, target: "_blank", rel: "noopener noreferrer" };
      return h("a", outside, rest.length ? children : href);
    }
    if (/^h[1-6]$/.test(tag)) return h(`p.heading.${tag}`, children); // not of the page's outline
    const made = h(TAGS.has(tag) ? tag : "span", { "data-kind": kind, start }, children);
    return tag === "table" ? h(".scrolls", { tabindex: 0 }, made) : made;
  });
}

/** One of our own sentences, with what is between backticks as code. */
export function sentence(text) {
  return text.split("`").map((piece, n) => (n % 2 ? h("code", piece) : piece));
}

export function debounced(act, milliseconds, signal) {
  let timer;
  signal.addEventListener("abort", () => clearTimeout(timer));
  return () => {
    clearTimeout(timer);
    timer = setTimeout(act, milliseconds);
  };
}

/** Whether a key is a shortcut, and not something being typed. */
export function isShortcut(event) {
  const isTaken = event.target.closest("input, textarea, select, dialog");
  return !(isTaken || event.ctrlKey || event.metaKey || event.altKey);
}
