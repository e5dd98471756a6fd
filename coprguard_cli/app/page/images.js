// Check images

import { answerCards, nextSteps } from "./answers.js";
import { chooser } from "./chooser.js";
import {
  button,
  check,
  counted,
  disclosure,
  form,
  grid,
  h,
  heading,
  icon,
  note,
  paragraphs,
  submitButton,
  table,
  thumbnail,
  tile,
} from "./dom.js";
import { evidencePanel } from "./evidence.js";
import { call, refresh } from "./server.js";
import { taskScreen } from "./task.js";

const repost = (image) =>
  h("div.pair", [
    tile(image),
    image.original &&
      h(
        "div.tile",
        thumbnail(image.original),
        h("span.name", image.copy_of),
        h("small", "Your original"),
      ),
  ]);

function result(view, evidence, back) {
  const [reposts, others] = [true, false].map((wanted) =>
    view.images.filter((i) => i.is_repost === wanted),
  );
  const rows = view.images.map(({ name, row }) => [name, ...row]);
  return [
    button([icon("left"), "Check other images"], back, ".back"),
    answerCards(view),
    view.left_out.length > 0 &&
      note(
        "warning",
        h("p", "Left out:"),
        h(
          "ul",
          view.left_out.map((line) => h("li", line)),
        ),
      ),
    reposts.length > 0 &&
      h("div.stack.close.pairs", h("h2", "Your pictures, found"), grid(reposts, repost)),
    nextSteps(view),
    evidence,
    disclosure(
      "The statistics",
      h("div", paragraphs(view.figures)),
      table(["Image", "Score", "p, for it alone", "Flagged"], rows),
    ),
    others.length > 0 &&
      h(
        "div.stack.close.many",
        h("h2", counted(others.length, reposts.length ? "other image" : "image")),
        grid(others, (image) => tile(image)),
      ),
  ];
}

export function imagesScreen() {
  const evidence = evidencePanel("images");
  const start = submitButton("Check");
  const generated = check(
    "generated",
    "A generator made every one of these, from text alone",
    "Tick this only if you know it, say because you prompted it yourself. Your report will state it.",
  );
  function changed() {
    start.disabled = !suspects.paths().length;
    generated.control.checked = false; // it was said of other images
  }
  const suspects = chooser({
    name: "suspects",
    kind: "pictures",
    several: true,
    title: "Images to check",
    prompt: "Drop images, a folder or a ZIP here",
    hint: "Give all that you collected, without picking.",
    onchange: changed,
  });
  const baseline = chooser({
    name: "baseline",
    kind: "pictures",
    small: true,
    title: "Images from the base model",
    prompt: "Images from the base model (optional)",
    hint: "A folder of them, from the same prompts. The base model's own bias is then subtracted.",
  });
  changed();

  async function submit() {
    const values = {
      paths: suspects.paths(),
      baseline: baseline.paths()[0],
      generated: generated.control.checked,
    };
    await call("audit_images", values);
    await refresh();
  }

  const settings = disclosure("Settings", baseline);
  settings.open = baseline.paths().length > 0;
  return [
    heading(
      "Check images",
      "Are they reposts of your pictures, or from a model that learned your mark?",
    ),
    taskScreen("images", form(submit, suspects, generated, settings, start), (view, task, back) =>
      result(view, evidence(task, view), back),
    ),
  ];
}
