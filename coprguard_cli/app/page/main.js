// The frame: the list of screens, dropping anywhere, the theme, and quitting.

import { fill, h, icon, note } from "./dom.js";
import { imagesScreen } from "./images.js";
import { keysScreen } from "./keys.js";
import { libraryScreen } from "./library.js";
import { modelScreen } from "./model.js";
import { protectScreen } from "./protect.js";
import { GONE, refresh, request, watch } from "./server.js";

const main = document.querySelector("main");
const gone = h("div", { role: "alert" });
const screens = [
  ["protect", "Protect", "brush", protectScreen],
  ["images", "Check images", "search", imagesScreen],
  ["model", "Check a model", "cube", modelScreen],
  ["library", "My pictures", "picture", libraryScreen],
  ["keys", "Key and backup", "key", keysScreen],
].map(([name, title, symbol, build]) => {
  const section = h("section.stack", { hidden: true });
  const flag = h("span.flag");
  const link = h("a", { href: `#${name}` }, icon(symbol), title, flag);
  return { name, title, link, flag, section: fill(section, build(section)) };
});
fill(
  document.querySelector("nav"),
  screens.map((screen) => screen.link),
);
fill(
  main,
  gone,
  screens.map((screen) => screen.section),
);

function route(event) {
  const current = screens.find((screen) => `#${screen.name}` === location.hash) ?? screens[0];
  for (const screen of screens) {
    screen.section.hidden = screen !== current;
    screen.link.ariaCurrent = screen === current ? "page" : null;
  }
  document.title = `${current.title} · coprguard`;
  current.section.dispatchEvent(new Event("shown"));
  if (event) current.section.querySelector("h1").focus();
}
addEventListener("hashchange", route);
route();

let isBusy = false;
watch((status) => {
  if (gone.hasChildNodes() !== !status) fill(gone, !status && note("warning", GONE));
  isBusy = status?.busy;
  for (const { name, flag } of screens) {
    const isWorking = status?.tasks[name]?.state === "running";
    fill(flag, isWorking && "working", name === "keys" && status?.backup_due && "due");
  }
});
refresh();

// A file dropped beside a zone goes to the screen's first, or the browser would leave the page.
const zoneAt = ({ target }) =>
  !document.querySelector("dialog") &&
  (target.closest?.(".zone") ??
    [...main.querySelectorAll(".zone")].find((z) => z.checkVisibility()));
const highlight = (zone) =>
  main.querySelectorAll(".zone").forEach((each) => each.classList.toggle("over", each === zone));
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  event.dataTransfer.dropEffect = zoneAt(event) ? "copy" : "none";
  highlight(zoneAt(event));
});
addEventListener("dragleave", (event) => event.relatedTarget || highlight(null));
addEventListener("drop", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  highlight(null);
  zoneAt(event)?.take?.(event.dataTransfer);
});
// A thumbnail dragged to a site would be a small copy, and of an original an unmarked one.
addEventListener("dragstart", (event) => event.target.matches?.("img") && event.preventDefault());

const { style } = document.documentElement;
style.colorScheme = sessionStorage.theme ?? "";
document.querySelector("#theme").onclick = () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = sessionStorage.theme =
    (style.colorScheme || system) === "dark" ? "light" : "dark";
};

document.querySelector("#quit").onclick = async () => {
  if (isBusy && !confirm("Work is still going on. Cancel it and quit?")) return;
  await request("quit", { method: "POST" }).catch(() => {});
  fill(document.body, h("p.closed", "coprguard has stopped. You can close this tab."));
};
