// Making elements, and bringing those on the page up to date.

const $ = (selector) => document.querySelector(selector);
const number = (n) => n.toLocaleString("en");
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const compareText = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
const byID = (a, b) => compareText(a.id, b.id);

// printable writes out the characters that would hide or reorder text.
const printable = (text) => text.replace(/(?!\n)[\p{C}\p{Zl}\p{Zp}]/gu, (c) => `\\u${c.codePointAt(0).toString(16).padStart(4, "0")}`);

// el is the only maker of elements. Strings become text nodes, so no name is ever read as markup.
function el(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of nodesOf(children)) element.append(child);
  return element;
}

const nodesOf = (children) => children.flat(Infinity).filter(Boolean).map((child) => (typeof child === "string" ? new Text(printable(child)) : child));

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, printable(String(value)));
  return element;
}

// keyed lets an element keep its focus and its open parts when others come and go around it.
const keyed = (key, element) => set(element, { "data-key": key });

// leading makes a click on an element change the view.
function leading(change, element) {
  element.dataset.go = JSON.stringify(change);
  return element;
}

const button = (className, ...children) => set(el("button", className, ...children), { type: "button" });
const choice = (className, change, ...children) => leading(change, button(className, ...children));

// breakable lets a long name wrap after its punctuation, as it does after its hyphens.
const breakable = (name) => name.split(/(?<=[./=:,{])(?=[\w"{[])/).flatMap((part, i) => [i > 0 && el("wbr"), part]);

function details(key, open, summary, ...body) {
  return Object.assign(keyed(key, el("details", "", el("summary", "", summary), ...body)), { open });
}

// copyable gives each line an element, so that one which wraps is indented, and each word, so that it does not wrap at a hyphen.
function copyable(text, className = "", classOf = () => "") {
  const lines = text.split(/(?<=\n)/).map((line) => el("span", classOf(line), line.split(/(\s+)/).map((part, i) => (i % 2 ? part : part && el("span", "word", breakable(part))))));
  return el("div", "code", el("pre", className, lines), set(button("link", "Copy"), { "data-copy": "" }));
}

// copy also selects the text, since a browser lets only some pages write to the clipboard.
async function copy(source) {
  const text = source.previousSibling;
  getSelection().selectAllChildren(text);
  const copied = await navigator.clipboard?.writeText(text.textContent).then(() => true, () => false);
  source.textContent = copied ? "Copied" : "Ctrl+C";
  setTimeout(() => (source.textContent = "Copy"), 2000);
}

// How many items each long list shows, once the reader has asked for more.
const lengths = new Map(), MORE = 30;

// some draws the first items of a list, and then a button for more.
function some(list, items, first, draw) {
  const length = lengths.get(list) ?? first, rest = items.length - length;
  const more = rest > 0 && keyed(`more ${list}`, button("link", rest > MORE ? `Show ${MORE} more of ${number(rest)}` : `Show ${rest} more`));
  if (more) more.dataset.more = JSON.stringify([list, length + MORE]);
  return [items.slice(0, length).map(draw), more];
}

// show gives a parent these children. It changes only what differs, which keeps the focus, the scrolling and selected text.
function show(parent, ...children) {
  const byKey = new Map(), others = [];
  for (const child of parent.childNodes) {
    if (child.dataset?.key) byKey.set(child.dataset.key, child);
    else others.push(child);
  }
  let next = 0;
  const wanted = nodesOf(children).map((fresh) => {
    const key = fresh.dataset?.key, old = key ? byKey.get(key) : others[next++];
    byKey.delete(key);
    return old?.nodeName === fresh.nodeName ? update(old, fresh) : fresh;
  });
  const kept = new Set(wanted);
  for (const child of [...parent.childNodes]) if (!kept.has(child)) child.remove();
  let place = parent.firstChild;
  for (const child of wanted) {
    if (child === place) place = place.nextSibling;
    else parent.insertBefore(child, place);
  }
}

function update(old, fresh) {
  if (old.isEqualNode(fresh) || old.dataset?.copy !== undefined && fresh.dataset.copy !== undefined) return old;
  if (old instanceof Text) return Object.assign(old, { data: fresh.data });
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue; // What is open is the reader's choice.
    if (value === null) old.removeAttribute(name);
    else if (name === "style") old.style.cssText = value; // The page's policy forbids the attribute.
    else old.setAttribute(name, value);
  }
  show(old, [...fresh.childNodes]);
  return old;
}
