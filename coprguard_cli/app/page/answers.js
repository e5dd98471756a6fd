// The parts of a result that checking images and checking a model share.

import { h, note, paragraphs } from "./dom.js";

export const answerCards = ({ answers, notes }) => [
  h(
    "div.columns",
    answers.map(({ question, verdict, title, sentences }) =>
      h(
        `article.card.answer.${verdict}`,
        h("h3", question),
        h("p.verdict", title),
        paragraphs(sentences),
      ),
    ),
  ),
  notes.map((text) => note("warning", text)),
];

export const nextSteps = ({ steps }) =>
  steps.length > 0 &&
  h(
    "div.stack.close",
    h("h2", "What to do next"),
    h(
      "ul",
      steps.map((step) => h("li", step)),
    ),
  );
