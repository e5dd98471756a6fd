// Building blocks. Every string becomes a text node or a property, so no name is ever markup.

/** Make an element. `tag` may carry classes, as in "p.quiet". False children are left out. */
export function h(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(properties)) {
    if (key.includes("-") || key === "role") element.setAttribute(key, value);
    else element[key] = value;
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

const ICONS = {
  brush: "M20 4c-4 1-8 5-10.5 9l2 2C15 12 19 8 20 4ZM9.5 13C6 13 7 18 3.5 19.5c4 1.5 8.5 0 8-4.5",
  search: "M17 10.5a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0ZM15.3 15.3 20.5 20.5",
  cube: "M12 3l8 4.5v9L12 21l-8-4.5v-9ZM4 7.5l8 4.5 8-4.5M12 12v9",
  picture: "M4 5h16v14H4ZM4 16l5-5 4 4 2.5-2.5L20 17M15.5 9h.01",
  key: "M12 15.5a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0ZM10.8 12.2 20 3M16.5 6.5l3 3M13.5 9.5l2 2",
  folder: "M3 6h6l2 2.5h10V19H3Z",
  file: "M6 3h8l4 4v14H6ZM14 3v4h4",
  up: "M12 19V5M6 11l6-6 6 6",
  left: "M15 5l-7 7 7 7",
  right: "M9 5l7 7-7 7",
  close: "M6 6l12 12M18 6 6 18",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

export const button = (label, onclick, style = "") =>
  h(`button${style}`, { type: "button", onclick }, label);

export const iconButton = (name, label, onclick) =>
  h("button.icon", { type: "button", title: label, "aria-label": label, onclick }, icon(name));

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const paragraphs = (lines) => lines.map((line) => h("p", line));

export const heading = (title, about) => [h("h1", { tabIndex: -1 }, title), h("p.about", about)];

export const note = (tone, ...children) => h(`div.note.${tone}`, children);

export const field = (label, control, help) =>
  h("label.field", h("span", label), control, help && h("small", help));

export const check = (name, label, help, checked = false) =>
  h(
    "label.check",
    h("input", { type: "checkbox", name, checked }),
    h("span", label, help && h("small", help)),
  );

export const select = (name, options) =>
  h(
    "select",
    { name },
    options.map(([value, label]) => h("option", { value }, label)),
  );

export const disclosure = (summary, ...children) => h("details", h("summary", summary), children);

export const facts = (rows) =>
  h(
    "dl.facts",
    rows.map(([label, value]) => [h("dt", label), h("dd", value)]),
  );

export const table = (headings, rows) =>
  h(
    "table",
    h(
      "thead",
      h(
        "tr",
        headings.map((text) => h("th", text)),
      ),
    ),
    h(
      "tbody",
      rows.map((row) =>
        h(
          "tr",
          row.map((text) => h("td", text)),
        ),
      ),
    ),
  );

/** A picture that loads when it is scrolled to, and leaves an icon if it cannot be shown. */
export function thumbnail(src) {
  const onerror = (event) => event.target.replaceWith(icon("picture"));
  return h("span.thumbnail", h("img", { loading: "lazy", alt: "", onerror, src }));
}

/** A picture with its name. With `onclick` it is a button. */
export function tile({ name, thumbnail: src, badge, tone, detail }, onclick) {
  return h(
    onclick ? "button.tile" : "div.tile",
    onclick ? { type: "button", title: name, onclick } : { title: name },
    thumbnail(src),
    badge && h(`span.badge.${tone ?? "plain"}`, badge),
    h("span.name", name),
    detail && h("small", detail),
  );
}

const TILES_AT_ONCE = 96;

/** A grid that grows on request, since a portfolio can hold thousands of pictures. */
export function grid(items, render) {
  const list = h("div.grid");
  const more = button("", () => grow()?.focus());
  let shown = 0;
  function grow() {
    const next = items.slice(shown, shown + TILES_AT_ONCE);
    const tiles = next.flatMap((item) => render(item, shown++)).filter(Boolean);
    list.append(...tiles);
    const left = items.length - shown;
    Object.assign(more, { hidden: !left, textContent: `Show more (${left.toLocaleString("en")})` });
    return tiles[0];
  }
  grow();
  return h("div.stack", list, more);
}

/** A form whose `submit` gets the controls. It shows what that returns, or why it failed. */
export function form(submit, ...children) {
  const outcome = h("div.stack", { role: "status" });
  let busy = false;
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    element.ariaBusy = busy = true;
    fill(outcome);
    try {
      fill(outcome, await submit(element.elements, event.submitter));
    } catch (error) {
      fill(outcome, note("bad", error.message));
    }
    element.ariaBusy = busy = false;
  }
  const element = h("form.stack", { onsubmit }, children, outcome);
  return element;
}

export const submitButton = (label, style = ".primary") =>
  h(`button${style}`, { type: "submit" }, label);

/** Show a modal dialog, which leaves the page when it closes. */
export function modal(dialog) {
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}
