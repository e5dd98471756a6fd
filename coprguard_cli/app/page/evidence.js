// The report and the notice, under the result of a check.

import { chooser } from "./chooser.js";
import { button, disclosure, field, fill, form, grid, h, note, submitButton, tile } from "./dom.js";
import { call, refresh } from "./server.js";
import { taskScreen } from "./task.js";

const input = (name, properties) => h("input", { name, ...properties });
const area = (name, placeholder = "") =>
  h("textarea", { name, placeholder, rows: 2, spellcheck: false });
const linesOf = (control) =>
  control?.value
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean) ?? [];

function notice({ name, text }) {
  const said = h("span.quiet", { role: "status" });
  const copy = () => navigator.clipboard.writeText(text).then(() => fill(said, "Copied."));
  const box = h("textarea", { value: text, readOnly: true, rows: 16, "aria-label": name });
  return disclosure(name, box, h("div.row", button("Copy the text", copy), said));
}

const result = (view, task, back) => [
  h("p", view.advice),
  view.notes.length > 0 &&
    note(
      "warning",
      h(
        "ul",
        view.notes.map((text) => h("li", text)),
      ),
    ),
  h(
    "div.row",
    view.archive &&
      h("a.button.primary", { href: view.archive, download: "" }, "Save everything, as a ZIP"),
    h(
      view.archive ? "a.button" : "a.button.primary",
      { href: view.report, download: "" },
      "Save the report",
    ),
    button("Change the details", back),
  ),
  view.notices.map(notice),
  view.comparisons.length > 0 &&
    h(
      "div.pairs",
      grid(view.comparisons, (image) => tile(image)),
    ),
];

/** Returns a function that gives the panel for one finished check of this screen. */
export function evidencePanel(screen) {
  let check;
  let stored = {};
  const shown = chooser({
    name: `${screen} shown`,
    kind: "pictures",
    several: true,
    filesOnly: true,
    small: true,
    title: "Pictures of yours to show",
    prompt: "Pictures of yours to show (optional)",
    hint: "Protected pictures that you have published.",
  });

  async function submit(controls) {
    const details = Object.fromEntries(
      Object.keys(stored).map((name) => [name, controls[name].value]),
    );
    const [addresses, works, prompts] = [controls.addresses, controls.works, controls.prompts].map(
      linesOf,
    );
    await call("make_evidence", {
      ...check,
      details,
      addresses,
      works,
      prompts,
      shown: shown.paths(),
    });
    await refresh();
  }

  const entries = form(
    submit,
    h("p.quiet", "All of these are optional. Your own details are remembered for next time."),
    h(
      "div.fields",
      field("Your name", input("name"), "A pen name will do."),
      field("Email", input("email", { inputMode: "email" })),
      field("Website", input("website")),
    ),
    h(
      "div.fields",
      field("Where you found it", area("addresses", "https://"), "One address on each line."),
      field(
        "Where you published your work",
        area("works", "https://"),
        "One address on each line.",
      ),
      screen === "images" &&
        field("Prompts", area("prompts"), "If you generated the images. One on each line."),
    ),
    shown,
    disclosure(
      "For a DMCA notice",
      h(
        "div.fields",
        field("Legal name", input("legal_name")),
        field("Postal address", input("address")),
        field("Phone", input("phone")),
      ),
    ),
    submitButton("Make the report"),
  );
  const title = h("summary");
  const failure = h("div.stack");
  const panel = h(
    "details.card.evidence",
    title,
    h(
      "div.stack",
      failure,
      taskScreen(`${screen}_evidence`, entries, result, () => (panel.open = true)),
    ),
  );

  return (task, { answers }) => {
    const isDetected = answers.some(({ verdict }) => verdict === "detected");
    fill(title, "Make a signed report", isDetected && ", and a takedown notice");
    if (check) {
      panel.open = false;
      entries.reset(); // the addresses were another suspect's
    }
    check = task;
    call("details").then(
      (details) => {
        stored = details;
        for (const name in details) entries.elements[name].value = details[name];
      },
      (error) => fill(failure, note("bad", error.message)),
    );
    return panel;
  };
}
