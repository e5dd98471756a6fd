// Key and backup

import { chooser } from "./chooser.js";
import {
  button,
  disclosure,
  field,
  fill,
  form,
  h,
  heading,
  note,
  paragraphs,
  submitButton,
  table,
} from "./dom.js";
import { pick } from "./picker.js";
import { call, refresh, watch } from "./server.js";

const secret = (name) => h("input", { type: "password", name, autocomplete: "off" });
const told = ({ lines, problems }) => [
  note("good", paragraphs(lines)),
  problems.length > 0 && note("bad", paragraphs(problems)),
];

export function keysScreen(section) {
  const [due, list, about] = [h("div.stack"), h("div.stack.close"), h("small")];

  async function load() {
    const view = await call("keys");
    const use = (fingerprint) => call("use_key", { fingerprint }).then(load);
    const rows = view.keys.map(({ name, created, fingerprint }) => [
      name,
      created.slice(0, 10),
      fingerprint,
      fingerprint === view.marking
        ? "Marks your new pictures"
        : button("Mark with this", () => use(fingerprint)),
    ]);
    fill(
      list,
      view.damaged.map((text) => note("bad", text)),
      rows.length
        ? table(["Name", "Made", "Fingerprint (safe to publish)", "Use"], rows)
        : h(
            "p.quiet",
            "There is no key here yet. Protecting makes one. If you have a backup, restore it first.",
          ),
    );
    fill(about, view.about);
    refresh();
  }

  async function backUp({ passphrase, again }) {
    if (passphrase.value !== again.value) throw new Error("The two passphrases differ.");
    const [folder] = await pick({
      title: "Where to save the backup",
      kind: "folder",
      confirm: "Save here",
    });
    if (!folder) return null;
    const result = await call("back_up", {
      folder: folder.path,
      passphrase: passphrase.value || null,
    });
    passphrase.value = again.value = "";
    await load();
    return told(result);
  }

  const file = chooser({
    name: "backup",
    kind: "backup",
    filesOnly: true,
    small: true,
    title: "The backup to restore",
    prompt: "Drop a backup here",
  });
  async function restore({ passphrase }) {
    if (!file.paths().length) throw new Error("Choose the backup first.");
    const result = await call("restore", {
      file: file.paths()[0],
      passphrase: passphrase.value || null,
    });
    passphrase.value = "";
    file.clear();
    await load();
    return told(result);
  }

  async function create({ keyName }) {
    await call("new_key", { name: keyName.value.trim() });
    keyName.value = "";
    await load();
  }

  const report = chooser({
    name: "report",
    kind: "report",
    filesOnly: true,
    small: true,
    title: "The report to be checked",
    prompt: "Drop the report here",
  });
  async function exportSeed() {
    if (!report.paths().length) throw new Error("Choose the report first.");
    const [folder] = await pick({
      title: "Where to save the seed",
      kind: "folder",
      confirm: "Save here",
    });
    return (
      folder && told(await call("export_seed", { report: report.paths()[0], folder: folder.path }))
    );
  }

  const repair = submitButton("Repair", "");
  async function diagnose(controls, pressed) {
    const found = await call("diagnose", { repair: pressed === repair });
    await load();
    return told(found);
  }

  watch((status) =>
    fill(
      due,
      status?.backup_due &&
        note("warning", "A backup is due. Without your key, your mark can never be found again."),
    ),
  );
  section.addEventListener("shown", () =>
    load().catch((error) => fill(list, note("bad", error.message))),
  );
  return [
    heading(
      "Key and backup",
      "Your mark comes from a private key. One backup holds it, and all your records.",
    ),
    due,
    h(
      "div.columns",
      h(
        "div.card",
        h("h2", "Back up"),
        form(
          backUp,
          h("p.quiet", "Save it off this computer, such as on a USB stick."),
          field(
            "Passphrase (optional)",
            secret("passphrase"),
            "It locks the backup. Nobody can recover a forgotten one.",
          ),
          field("The passphrase again", secret("again")),
          submitButton("Save a backup…"),
        ),
      ),
      h(
        "div.card",
        h("h2", "Restore"),
        form(
          restore,
          h("p.quiet", "A backup adds to what is here. Nothing is lost."),
          file,
          field("Its passphrase, if it has one", secret("passphrase")),
          submitButton("Restore", ""),
        ),
      ),
    ),
    h("h2", "Your keys"),
    list,
    disclosure(
      "Make a new key",
      form(
        create,
        h(
          "p.quiet",
          "You need one only for another pen name, or once you have handed a key over. Checks go on trying the older ones.",
        ),
        field("A name for it", h("input.search", { name: "keyName", required: true })),
        submitButton("Make the key", ""),
      ),
    ),
    disclosure(
      "Let an arbiter check a report",
      form(
        exportSeed,
        h(
          "p.quiet",
          "A person whom both sides trust can work a report's verdict out again from its key's seed. The seed also lets them weaken or imitate your mark, and cannot be taken back.",
        ),
        report,
        submitButton("Save the seed…", ""),
      ),
    ),
    disclosure(
      "Something is not working",
      form(
        diagnose,
        h(
          "p.quiet",
          "Repair rebuilds a damaged ledger and sets damaged files aside. It deletes nothing.",
        ),
        h("div.row", submitButton("Check this installation", ""), repair),
      ),
    ),
    about,
  ];
}
