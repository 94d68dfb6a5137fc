// Groups of unknown items, and teaching from the history.

import { field, fill, form, get, h, hint, number, percent, post, section } from "./dom.js";
import { showDraft } from "./draft.js";
import { tabs } from "./review_tabs.js";
import { tickList } from "./tiles.js";

const knownClasses = async () => (await get("/api/recipes/working")).classes.map((one) => one.label);
const teachAs = (ids, label) => post("/api/confirm", { ids, label, activate: false });

// The rows in an item's dialog that teach it. `close` shuts the dialog.
export function teachRow(item, close) {
  const [box, grams] = [h("div"), number({ min: 0, required: true })];
  const label = h("input", { value: item.label ?? "", maxLength: 200, required: true });
  const into = (change) => () => change().then(close).then(showDraft);
  const weigh = () => post("/api/draft/weight", { item: item.id, label: item.label, weight_g: grams.value });
  const show = (classes) =>
    fill(
      box,
      form("Teach it", into(() => teachAs([item.id], label.value)), field("It is really", label, classes)),
      item.label && item.length_mm > 0 && form("Keep the weight", into(weigh), field("It weighs, g", grams)),
    );
  knownClasses().then(show, () => show([]));
  return box;
}

export async function unknown() {
  const box = h("div", { className: "stack wide" });
  const load = async () => {
    const [{ groups }, classes] = await Promise.all([get("/api/unknown"), knownClasses()]);
    fill(box, groups.length ? groups.slice(0, 20).map((group) => groupBox(group, classes)) : h("section", {}, hint("No unknown item is waiting.")));
  };
  const groupBox = ({ ids, label, confidence, looks_new: looksNew }, classes) => {
    const pictures = tickList();
    ids.slice(0, 40).forEach((id) => pictures.add(id, `/items/${id}.png`, true));
    const name = h("input", { value: looksNew ? "" : label, maxLength: 200, required: true });
    const proposal = looksNew
      ? `Looks like a new class.${label ? ` The nearest known one is ${label}.` : ""}`
      : `Proposed: ${label}, with ${percent(confidence)} of the votes.`;
    return section(
      `${ids.length} alike`,
      h("p", {}, proposal),
      pictures.element,
      form("Teach the ticked", () => teachAs(pictures.ticked(), name.value).then(showDraft).then(load), field("Class, old or new", name, classes)),
    );
  };
  await load();
  return [tabs(), box];
}
