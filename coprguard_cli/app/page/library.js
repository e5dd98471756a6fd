// My pictures

import { compare } from "./compare.js";
import {
  counted,
  fill,
  form,
  grid,
  h,
  heading,
  note,
  paragraphs,
  submitButton,
  tile,
} from "./dom.js";
import { call, refresh } from "./server.js";

const day = new Intl.DateTimeFormat("en-GB", { dateStyle: "long" });
const clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "short" });

export function libraryScreen(section) {
  let pictures = [];
  const [list, timestamp] = [h("div.stack"), h("div.stack")];
  const count = h("p.quiet", { role: "status" });
  const search = h("input.search", {
    type: "search",
    placeholder: "Search by name or folder",
    "aria-label": "Search",
    oninput: show,
  });

  function show() {
    const found = pictures.filter(({ place }) =>
      place.toLowerCase().includes(search.value.toLowerCase()),
    );
    const dayOf = (index) => found[index] && day.format(new Date(found[index].time));
    const render = (picture, index) => [
      dayOf(index) !== dayOf(index - 1) && h("h2", dayOf(index)),
      tile({ ...picture, detail: clock.format(new Date(picture.time)) }, () =>
        compare(found, index),
      ),
    ];
    search.hidden = !pictures.length;
    fill(count, pictures.length > 0 && counted(found.length, "protected picture"));
    if (pictures.length) fill(list, grid(found, render));
    else
      fill(
        list,
        h(
          "div.card.working",
          h("h2", "Nothing is protected yet"),
          h("a.button.primary", { href: "#protect" }, "Protect your pictures"),
        ),
      );
  }

  async function send() {
    const { lines } = await call("stamp", { send: true });
    fill(timestamp, h("div", { role: "status" }, note("good", paragraphs(lines))));
    refresh();
  }

  async function load() {
    pictures = await call("library");
    show();
    if (!pictures.length) return;
    const { due, lines } = await call("stamp", { send: false });
    const offer = h(
      "div.card.offer",
      form(
        send,
        h(
          "div.bar",
          h(
            "div",
            h("h3", "Get a date that others can trust, before you publish"),
            h("small", lines.join(" ")),
          ),
          submitButton("Get a timestamp"),
        ),
      ),
    );
    fill(timestamp, due ? offer : h("div.quiet", paragraphs(lines)));
  }

  section.addEventListener("shown", () =>
    load().catch((error) => fill(timestamp, note("bad", error.message))),
  );
  return [
    heading("My pictures", "What you protected, and when."),
    timestamp,
    h("div.bar", search, count),
    list,
  ];
}
