// A place to drop or choose files. It holds their paths, and keeps them over a reload.

import { button, counted, fill, h, icon, note, thumbnail } from "./dom.js";
import { pick } from "./picker.js";
import { call, GONE, request } from "./server.js";

const LIMITS = "A drop takes up to 5,000 files and 8 GB. Choosing has no limit.";

/** Every file in what was dropped, as [relative name, File]. */
async function filesOf(entries, prefix = "") {
  const found = [];
  for (const entry of entries) {
    const name = prefix + entry.name;
    if (entry instanceof File) found.push([name, entry]);
    else if (entry.isFile) found.push([name, await new Promise(entry.file.bind(entry))]);
    else {
      const reader = entry.createReader();
      for (let part; (part = await new Promise(reader.readEntries.bind(reader))).length;) {
        found.push(...(await filesOf(part, `${name}/`)));
      }
    }
  }
  return found;
}

/** Hand the files to the server, and return the drop. Nothing stays of one that fails. */
async function send(files, signal, report) {
  const size = files.reduce((sum, [, file]) => sum + file.size, 0);
  const id = await call("begin_drop", { files: files.length, size });
  const stay = (event) => event.preventDefault();
  let reading;
  addEventListener("beforeunload", stay);
  try {
    for (const [number, [name, body]] of files.entries()) {
      reading = name;
      report(number);
      await request(`drop/${id}?${new URLSearchParams({ name })}`, { method: "PUT", body, signal });
    }
    return await call("end_drop", { id });
  } catch (error) {
    await call("discard_drop", { id }); // if this is answered, the file failed and not the server
    throw error.message === GONE ? new Error(`The browser could not read ${reading}.`) : error;
  } finally {
    removeEventListener("beforeunload", stay);
  }
}

/**
 * `name` keys the stored choice, `kind`, `several` and `filesOnly` go to the picker, and a `small` one is a
 * single row. Returns the element, with `paths()`, `clear()` and `take(dataTransfer)`.
 */
export function chooser({
  name,
  kind,
  several,
  filesOnly,
  title,
  prompt,
  hint,
  small,
  onchange = () => {},
}) {
  let chosen = JSON.parse(sessionStorage[name] ?? "[]");
  let sending = null;
  const element = h(small ? "div.zone.small" : "div.zone", { role: "group", "aria-label": title });
  element.paths = () => chosen.map((entry) => entry.path);
  element.clear = () => set([]);

  function set(entries) {
    chosen = entries;
    sessionStorage[name] = JSON.stringify(entries);
    show();
    onchange();
  }

  async function browse() {
    const entries = await pick({ title, kind, several, filesOnly });
    if (!entries.length) return;
    set(entries);
    element.querySelector("button").focus();
  }

  function show(problem) {
    const warning = problem && h("div", { role: "alert" }, note("bad", problem));
    element.classList.toggle("filled", chosen.length > 0);
    if (!chosen.length) {
      const sheets =
        !small &&
        h("div.sheets", h("i"), h("i"), h("i", icon(kind === "model" ? "cube" : "picture")));
      const words = h(
        "div",
        h("p.prompt", prompt),
        hint && h("small", hint),
        !small && h("small", LIMITS),
      );
      return fill(element, sheets, words, button("Choose…", browse), warning);
    }
    const names =
      chosen.length > 3 ? counted(chosen.length, "item") : chosen.map((e) => e.name).join(", ");
    const [strip, count] = [h("div.strip"), h("small")];
    const actions = h(
      "div.row",
      button("Change…", browse),
      button("Remove", element.clear, ".plain"),
    );
    fill(
      element,
      !small && strip,
      h("div.bar", h("div", small && h("small", title), h("p.prompt", names), count), actions),
      warning,
    );
    if (kind !== "pictures") return;
    call("preview", { paths: element.paths() }).then(
      (preview) => {
        fill(strip, preview.thumbnails.map(thumbnail));
        fill(count, preview.count);
      },
      (error) => fill(count, error.message),
    );
  }

  element.take = async (transfer) => {
    const items = [...transfer.items].filter((item) => item.kind === "file");
    const entries = items.map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
    if (sending || !entries.length) return;
    if (!several && entries.length > 1) return show("Drop one at a time here.");
    sending = new AbortController();
    const [bar, words] = [h("progress", { "aria-label": "Reading" }), h("p.prompt", "Reading")];
    fill(
      element,
      words,
      bar,
      button("Cancel", () => sending.abort()),
    );
    try {
      const files = await filesOf(entries);
      if (!files.length) throw new Error("That folder is empty.");
      set(
        await send(files, sending.signal, (done) => {
          if (files.length > 1) Object.assign(bar, { value: done, max: files.length });
          fill(words, `Reading ${done + 1} of ${files.length}`);
        }),
      );
    } catch (error) {
      show(error.name !== "AbortError" && error.message);
    }
    sending = null;
  };

  show();
  return element;
}
