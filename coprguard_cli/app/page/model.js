// Check a model

import { answerCards, nextSteps } from "./answers.js";
import { chooser } from "./chooser.js";
import {
  button,
  disclosure,
  facts,
  field,
  fill,
  form,
  grid,
  h,
  heading,
  icon,
  note,
  paragraphs,
  select,
  submitButton,
  table,
  tile,
} from "./dom.js";
import { evidencePanel } from "./evidence.js";
import { call, refresh } from "./server.js";
import { taskScreen } from "./task.js";

export function modelScreen() {
  const evidence = evidencePanel("model");
  const leads = h("div.stack", { role: "status" });
  const model = chooser({
    name: "model",
    kind: "model",
    title: "The model to check",
    prompt: "Drop a model file here",
    hint: "A LoRA or a checkpoint, as a .safetensors file.",
    onchange: read,
  });
  const base = chooser({
    name: "base",
    kind: "model",
    small: true,
    title: "The base model",
    prompt: "The base model",
    hint: "The checkpoint that it was trained from.",
  });
  const originals = chooser({
    name: "originals",
    kind: "folder",
    small: true,
    title: "Your originals",
    prompt: "Your originals (optional)",
    hint: "Needed only if they have moved since you protected them.",
  });
  const hub = h("div.stack");
  const samples = [
    ["", "The usual number"],
    ["0", "None: only probe it"],
    ["128", "128: slower, and more sensitive"],
  ];
  const test = h(
    "div.card",
    h("h2", "Test it for your mark"),
    h("p.quiet", "This needs the base model, and a good graphics card."),
    base,
    hub,
    disclosure(
      "Settings",
      originals,
      h(
        "div.fields",
        field("Images to generate", select("samples", samples)),
        field(
          "Prompt",
          h("input", { name: "prompt" }),
          "By default, from the model's own trigger words.",
        ),
      ),
    ),
    submitButton("Test the model"),
  );

  async function read() {
    const [path] = model.paths();
    test.hidden = true;
    fill(leads, path && h("p.quiet", "Reading the file…"));
    if (!path) return;
    const view = await call("model_leads", { path }).catch((error) => ({ error }));
    if (path !== model.paths()[0]) return;
    if (view.error) return fill(leads, note("bad", view.error.message));
    fill(
      leads,
      h(
        "div.card",
        h("h2", "What the file says about itself"),
        facts(view.facts),
        h("p.quiet", view.caution),
      ),
      note(view.too_early ? "warning" : "plain", view.timing),
      view.notes.map((text) => note("warning", text)),
    );
    const download = h("input", { type: "checkbox", name: "download", value: view.usual_base });
    fill(
      hub,
      view.usual_base &&
        h(
          "label.check",
          download,
          h(
            "span",
            `Or download the usual base, ${view.usual_base}`,
            h("small", "Several GB, from Hugging Face."),
          ),
        ),
    );
    test.hidden = !view.can_be_tested;
  }
  read();

  async function submit({ download, samples, prompt }) {
    const values = { base: base.paths()[0], hub_base: download?.checked ? download.value : null };
    await call("audit_model", {
      ...values,
      path: model.paths()[0],
      originals: originals.paths()[0],
      samples: samples.value || null,
      prompt: prompt.value.trim() || null,
    });
    await refresh();
  }

  const pictures = (title, items) =>
    items.length > 0 &&
    h(
      "div.stack.close.many",
      h("h2", title),
      grid(items, (item) => tile(item)),
    );
  const result = (view, task, back) => [
    button([icon("left"), "Check another model"], back, ".back"),
    answerCards(view),
    nextSteps(view),
    evidence(task, view),
    disclosure("The statistics", table(view.tests.headings, view.tests.rows), facts(view.facts)),
    pictures("Your pictures that it learned", view.proven),
    pictures("What the model drew", view.samples),
  ];

  return [
    heading(
      "Check a model",
      "Find out whether a model file was trained on your protected pictures.",
    ),
    taskScreen("model", form(submit, model, leads, test), result),
  ];
}
