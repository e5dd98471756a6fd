// A screen with three faces: its form, the progress of its work, and the result.

import { button, fill, h, note } from "./dom.js";
import { call, refresh, watch } from "./server.js";

const STOPPED = "Cancelled. What was finished is kept.";

/**
 * The server holds the task, so any page that opens shows it where it stands. `render` gets the
 * task's view, its {screen, id}, and a function that goes back to the form. `ontask` hears that
 * there is a task to show.
 */
export function taskScreen(screen, form, render, ontask = () => {}) {
  let shown = null;
  let current;
  const [outcome, result, notices] = [
    h("div.stack", { role: "alert" }),
    h("div.stack.result"),
    h("div.stack"),
  ];
  const [stage, count] = [h("h2", { role: "status" }), h("p.quiet")];
  const bar = h("progress", { "aria-label": "Progress" });
  const act = (name) => call(name, current).finally(refresh);
  const cancel = button("Cancel", () => act("cancel"));
  const about = h("p.quiet", "You can reload this page or go to another screen. The work goes on.");
  const working = h("div.card.working", { hidden: true }, stage, bar, count, cancel, about);
  const element = h("div.stack", outcome, form, working, notices, result);
  form.hidden = true;

  function advance(task) {
    const text = task.state === "cancelling" ? "Stopping…" : task.stage;
    if (stage.textContent !== text) fill(stage, text);
    if (task.total) Object.assign(bar, { max: task.total, value: task.done });
    else bar.removeAttribute("value");
    fill(
      count,
      task.total > 0 && `${task.done.toLocaleString("en")} of ${task.total.toLocaleString("en")}`,
    );
  }

  watch(async (status) => {
    if (!status) return;
    const task = status.tasks[screen];
    const isWorking = ["running", "cancelling"].includes(task?.state);
    if (isWorking) advance(task);
    fill(notices, isWorking && task.notices.map((text) => note("plain", text)));
    const face = `${task?.id} ${isWorking || task?.state}`;
    if (face === shown) return;
    const hadFocus = element.contains(document.activeElement);
    shown = face;
    current = task && { screen, id: task.id };
    const view = task?.state === "done" && (await call("outcome", current));
    if (face !== shown) return;
    if (task) ontask();
    working.hidden = !isWorking;
    form.hidden = isWorking || Boolean(view);
    fill(
      outcome,
      task?.error && note("bad", task.error),
      task?.state === "cancelled" && note("plain", STOPPED),
    );
    fill(result, view && render(view, current, () => act("forget")));
    const title = element.closest("details, section")?.querySelector("summary, h1");
    if (hadFocus) (isWorking ? cancel : title).focus();
  });
  return element;
}
