// A dialog for choosing files where they are. The browser's own would not tell their places.

import { button, counted, fill, grid, h, icon, iconButton, modal, note, thumbnail } from "./dom.js";
import { call } from "./server.js";

/** Resolves to the chosen {path, name}s, or to none. `kind` says which files are listed. */
export function pick({
  title,
  kind,
  several = false,
  filesOnly = false,
  confirm = "Choose this folder",
}) {
  const chosen = new Map();
  let here;
  let result = [];
  let asked = 0;
  const places = h("div.places");
  const contents = h("div.contents");
  const address = h("input", { "aria-label": "Folder", spellcheck: false });
  const up = iconButton("up", "Up one folder", () => open(here.parent));
  const done = button(
    confirm,
    () => finish(chosen.size ? [...chosen.values()] : [here]),
    ".primary",
  );

  function finish(entries) {
    result = entries.map(({ path, name }) => ({ path, name }));
    dialog.close();
  }

  function label() {
    done.hidden = filesOnly && !chosen.size;
    done.textContent = chosen.size ? `Choose ${counted(chosen.size, "file")}` : confirm;
  }

  function entry(item) {
    function onclick() {
      if (item.is_folder) return open(item.path, true);
      if (!several) return finish([item]);
      if (!chosen.delete(item.path)) chosen.set(item.path, item);
      element.ariaPressed = chosen.has(item.path);
      label();
    }
    const picture = item.thumbnail
      ? thumbnail(item.thumbnail)
      : h("span.thumbnail", icon(item.is_folder ? "folder" : "file"));
    const properties = { type: "button", title: item.name, onclick };
    const element = h("button.tile", properties, picture, h("span.name", item.name));
    if (several && !item.is_folder) element.ariaPressed = false;
    return element;
  }

  async function open(folder, takeFocus = false) {
    const turn = ++asked;
    const listing = await call("browse", { folder, kind }).catch((error) => ({ error }));
    if (turn !== asked) return;
    chosen.clear();
    label();
    done.disabled = Boolean(listing.error);
    if (listing.error) return fill(contents, note("bad", listing.error.message));
    if (listing.file) return finish([listing.file]);
    here = listing;
    sessionStorage.folder = here.path;
    address.value = here.address;
    up.disabled = !here.parent;
    fill(contents, here.entries.length ? grid(here.entries, entry) : h("p.quiet", here.empty));
    if (takeFocus) (contents.querySelector(".tile") ?? done).focus();
  }

  function go(event) {
    event.preventDefault();
    open(encodeURIComponent(address.value.trim().replace(/^"(.*)"$/, "$1")));
  }

  const dialog = h(
    "dialog.picker",
    { "aria-label": title },
    h(
      "div.bar",
      h("h2", title),
      iconButton("close", "Close", () => dialog.close()),
    ),
    places,
    h("form.address", { onsubmit: go }, up, address),
    contents,
    h(
      "div.end",
      button("Cancel", () => dialog.close()),
      done,
    ),
  );
  done.disabled = true;
  modal(dialog);
  address.focus();
  call("places").then((list) =>
    fill(
      places,
      list.map(({ path, name }) => button(name, () => open(path), ".plain")),
    ),
  );
  open(sessionStorage.folder ?? null);
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(result)));
}
