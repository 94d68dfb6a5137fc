// A recipe's draft: what differs, what to expect of it, and putting it in force.

import { ask } from "./dialogs.js";
import { button, fill, get, h, hint, post, row, section, sentence, settle, table, toast } from "./dom.js";
import { thumbnail } from "./tiles.js";

export const list = (lines) => h("ul", {}, lines.map((line) => h("li", {}, line)));

// Filled when the station has trained it. It goes below the buttons of its box, as it grows.
export function later(waiting, content) {
  const box = h("div", {}, hint(waiting));
  const show = (made) => {
    fill(box, made);
    if (box.isConnected) settle();
  };
  content.then(show, (error) => show(h("p", { className: "warning" }, sentence(error.message))));
  return box;
}

export const expectation = (report) => [h("p", {}, report.accuracy), report.advice.map((text) => hint(text))];

async function preview(title) {
  const { tried, changes } = await get("/api/recipes/preview", { title });
  const fate = (label, bin) => `${label ?? "reject"} (${bin ?? "no gate"})`;
  const changed = (c) => [thumbnail(`/items/${c.id}.png`, `Item ${c.id}`), fate(c.old_class, c.old_bin), fate(c.new_class, c.new_bin)];
  return h("details", {}, h("summary", {}, `${changes.length} of the last ${tried} items would change class or bin.`), table(["Item", "Now", "Then"], changes.map(changed)));
}

export function draftBox({ name, draft: title, active, current, differences }, report, onChange, more) {
  const isSwitch = active && active !== current;
  const use = () => post("/api/draft/use", { title }).then(() => toast(`${title} is in force.`)).finally(onChange);
  const confirmUse = () => ask(`Switch to ${name}?`, hint(`The line is sorting with ${active}.`), "Switch", use);
  const discard = () => ask("Discard the draft?", list(differences), "Discard it", () => post("/api/draft/discard", { title }).finally(onChange));
  const box = section(
    `Draft of ${name}, not in force`,
    list(differences),
    row(button("Put in force", isSwitch ? confirmUse : use, "main"), button("Discard", discard), more),
    later("Judging it", report.then(expectation)),
    later("Trying it on the last items", report.then(() => preview(title), () => null)),
  );
  return Object.assign(box, { id: "draft" });
}

// After a change made on another page.
export async function showDraft(name) {
  const working = await get("/api/recipes/working", { name });
  if (!working.draft) return toast("That changes nothing.");
  const report = get("/api/recipes/report", { title: working.draft });
  const dialog = h("dialog", { onclose: () => (document.body.append(document.getElementById("toast")), dialog.remove()) });
  const close = () => dialog.close();
  const unrouted = working.classes.filter((one) => !one.routes.length && !one.line_routes.length && !one.is_bad);
  fill(
    dialog,
    draftBox(working, report, close, button("Keep as a draft", close)),
    unrouted.length > 0 && hint(`No route takes ${unrouted.map((one) => one.label).join(", ")}. `, h("a", { href: "#teach", onclick: () => sessionStorage.setItem("recipe", working.name) }, "Give it one under Teach.")),
  );
  document.body.appendChild(dialog).showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
}
