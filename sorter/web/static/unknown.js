// Groups of unknown items, and teaching from the history.

import { button, field, fill, get, h, hint, percent, post, row, section, toast } from "./dom.js";
import { tabs } from "./review_tabs.js";
import { tickList } from "./tiles.js";

async function teachAs(ids, label) {
  const report = await post("/api/confirm", { ids, label });
  toast(`Taught. ${report.recipe} is in force. A new class gets its gate under Teach.`);
}

// The row in an item's dialog that teaches it. `close` shuts the dialog.
export function teachRow(item, close) {
  const label = h("input", { value: item.label ?? "", maxLength: 200 });
  return row(field("It is really", label), button("Teach it", () => teachAs([item.id], label.value).then(close)));
}

export async function unknown() {
  const box = h("div", { className: "stack wide" });
  const load = async () => {
    const [{ groups }, { active }] = await Promise.all([get("/api/unknown"), get("/api/recipes")]);
    const classes = h("datalist", { id: "known" }, (active?.classes ?? []).map((value) => h("option", { value })));
    fill(box, classes, groups.length ? groups.slice(0, 20).map(groupBox) : h("section", {}, hint("No unknown item is waiting.")));
  };
  const groupBox = ({ ids, label, confidence, looks_new: looksNew }) => {
    const pictures = tickList();
    ids.slice(0, 40).forEach((id) => pictures.add(id, `/items/${id}.png`, true));
    const name = h("input", { value: looksNew ? "" : label, maxLength: 200 });
    name.setAttribute("list", "known");
    const proposal = looksNew
      ? `Looks like a new class.${label ? ` The nearest known one is ${label}.` : ""}`
      : `Proposed: ${label}, with ${percent(confidence)} of the votes.`;
    return section(
      `${ids.length} alike`,
      h("p", {}, proposal),
      pictures.element,
      row(field("Class, old or new", name), button("Teach the ticked", () => teachAs(pictures.ticked(), name.value).then(load), "main")),
    );
  };
  await load();
  return [tabs(), box];
}
