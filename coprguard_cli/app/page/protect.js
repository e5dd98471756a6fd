// Protect

import { chooser } from "./chooser.js";
import { compare } from "./compare.js";
import {
  button,
  check,
  disclosure,
  field,
  fill,
  form,
  grid,
  h,
  heading,
  icon,
  note,
  select,
  submitButton,
  tile,
} from "./dom.js";
import { pick } from "./picker.js";
import { call, refresh } from "./server.js";
import { taskScreen } from "./task.js";

function section({ tone, text, items, link }) {
  const words = h("p", text, link && [" ", h("a", { href: link.href }, link.label)]);
  const list =
    items.length > 0 &&
    h(
      "ul",
      items.map((item) => h("li", item)),
    );
  if (tone === "bad") return note(tone, words, list);
  const folded = list ? disclosure(text, list) : words;
  return tone === "plain" ? folded : note(tone, folded);
}

export function protectScreen() {
  const start = submitButton("Protect");
  const art = chooser({
    name: "art",
    kind: "pictures",
    several: true,
    title: "Pictures to protect",
    prompt: "Drop pictures or a folder here",
    onchange: recall,
  });

  let output, wasShrunk;
  const where = h("div.row");
  function saveIn(folder) {
    output = folder;
    const change = async () =>
      saveIn((await pick({ title: "Where the copies go", kind: "folder" }))[0] ?? output);
    fill(
      where,
      h(
        "span",
        output
          ? `The copies go in “${output.name}”.`
          : "The copies go beside a folder that you choose. Those of dropped pictures go in your Pictures folder.",
      ),
      button("Another folder…", change),
      output && button("The usual place", () => saveIn(null), ".plain"),
    );
  }
  saveIn(null);

  async function submit({ strength, size, format, optOut, force, remark, onlyNew }) {
    await call("protect", {
      paths: art.paths(),
      output: output?.path,
      strength: strength.value || null,
      max_size: size.value || (wasShrunk ? 0 : null), // full size only if it was chosen
      format: format.value || null,
      opt_out: optOut.checked,
      force: force.checked,
      remark: remark.checked,
      only_new: onlyNew.checked,
    });
    strength.value = ""; // these are for one run
    force.checked = remark.checked = onlyNew.checked = false;
    wasShrunk = Boolean(size.value);
    await refresh();
  }

  const strengths = [
    ["", "As before; standard if new"],
    ["subtle", "Subtle: harder to see"],
    ["standard", "Standard"],
    ["strong", "Strong: easier to detect"],
  ];
  const sizes = [
    ["", "As the original"],
    ...[1080, 1600, 2048, 3000, 4096].map((side) => [side, `At most ${side} px`]),
  ];
  const formats = [
    ["", "As the original"],
    ["jpeg", "JPEG"],
    ["png", "PNG"],
    ["webp", "WebP"],
    ["avif", "AVIF"],
  ];
  const settings = disclosure(
    "Settings",
    h(
      "div.card",
      h(
        "div.fields",
        field("Strength", select("strength", strengths)),
        field("Longer side", select("size", sizes)),
        field("Format", select("format", formats)),
      ),
      check("optOut", "Add the “no AI training” statement", null, true),
      check(
        "onlyNew",
        "Only new pictures",
        "Leave the copies that exist as they are, whatever settings made them.",
      ),
      check(
        "remark",
        "Renew older marks",
        "Redo copies that were made with an older key or an older version of the mark.",
      ),
      check(
        "force",
        "Move files that are in the way",
        "A file that has a copy's name is set aside. Originals are never touched.",
      ),
      where,
    ),
  );

  function result(view, task, back) {
    const failure = h("div.stack", { role: "alert" });
    const show = (number) =>
      call("show_copies", { id: task.id, number }).catch((error) =>
        fill(failure, note("bad", error.message)),
      );
    const label = (name) =>
      view.folders.length > 1 ? `Open ${name}` : "Open the folder of copies";
    const [main, aside] = [true, false].map((wanted) =>
      view.sections.filter((one) => one.is_main === wanted),
    );
    const mixed = new Set(view.pictures.map((picture) => picture.badge)).size > 1;
    const tiles = grid(view.pictures, (picture, index) =>
      tile({ ...picture, badge: mixed && picture.badge }, () => compare(view.pictures, index)),
    );
    return [
      h("div.stack.close", main.map(section)),
      h(
        "div.row",
        view.folders.map(
          ({ name, exists }, number) =>
            exists && button([icon("folder"), label(name)], () => show(number), ".primary"),
        ),
        button("Protect more", back),
      ),
      failure,
      h(
        "div.beside",
        view.pictures.length > 0 &&
          h(
            "div.stack.close",
            h("h2", "Judge the mark by eye"),
            h("p.quiet", "Open a picture to flip between the original and its copy."),
            tiles,
          ),
        h("aside.stack.close", aside.map(section)),
      ),
    ];
  }

  const entries = form(submit, art, settings, start);

  /** Start from the settings that these pictures had, or their copies would all be made again. */
  async function recall() {
    const paths = art.paths();
    start.disabled = true;
    if (!paths.length) return;
    const earlier = await call("earlier_settings", { paths }).catch(() => null);
    if (String(paths) !== String(art.paths())) return;
    start.disabled = false;
    wasShrunk = Boolean(earlier?.size);
    if (!earlier) return;
    const { size, format, optOut } = entries.elements;
    if (![...size.options].some(({ value }) => value === earlier.size))
      size.add(new Option(`At most ${earlier.size} px`, earlier.size));
    [size.value, format.value, optOut.checked] = [earlier.size, earlier.format, earlier.opt_out];
    if (earlier.size || earlier.format || !earlier.opt_out) settings.open = true;
  }
  recall();

  return [
    heading(
      "Protect your pictures",
      "Make copies to upload, with your invisible mark. Your originals never change.",
    ),
    taskScreen("protect", entries, result),
  ];
}
