// Requests. Addresses are relative, so each carries the secret in the page's own.

export const GONE = "coprguard has stopped. Start it again to get a new window.";

export async function request(address, options) {
  const response = await fetch(address, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(GONE);
  });
  if (response.status === 403) throw new Error(GONE);
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export const call = (name, values = {}) =>
  request(`do/${name}`, { method: "POST", body: JSON.stringify(values) });

const POLL_MS = { busy: 400, idle: 5000 };
const watchers = [];
let timer;
let asked = 0;

/** Hear of the server's status from now on: its tasks and reminders, or null if it is gone. */
export const watch = (watcher) => watchers.push(watcher);

export async function refresh() {
  clearTimeout(timer);
  const turn = ++asked;
  const status = await call("status").catch(() => null);
  if (turn !== asked) return;
  timer = setTimeout(refresh, status?.busy ? POLL_MS.busy : POLL_MS.idle);
  watchers.forEach((watcher) => watcher(status));
}
