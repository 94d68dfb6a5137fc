// Groups of unknown items, and teaching from the history.

import { field, fill, form, get, h, hint, number, offer, percent, post, section } from "./dom.js";
import { showDraft } from "./draft.js";
import { tabs } from "./review_tabs.js";
import { tickList } from "./tiles.js";

const knownClasses = async (name) => (await get("/api/recipes/working", { name })).classes.map((one) => one.label);
const teachAs = (ids, label, recipe) => post("/api/confirm", { ids, label, recipe, activate: false });

// The recipe that sorted an item or, if the station has no such recipe, the one in force.
async function recipeOf(item) {
  const { name, names } = await get("/api/recipes/standing");
  return names.find((one) => one === item.recipe?.slice(0, item.recipe.lastIndexOf("@"))) ?? name;
}

// The rows in an item's dialog that teach it. `close` shuts the dialog.
export function teachRow(item, close) {
  const [grams, where] = [number({ min: 0, required: true }), hint("That goes into the draft.")];
  const label = h("input", { value: item.label ?? "", maxLength: 200, required: true });
  const into = (change) => async () => {
    const recipe = await recipeOf(item);
    await change(recipe);
    close();
    await showDraft(recipe);
  };
  const weigh = (recipe) => post("/api/draft/weight", { recipe, item: item.id, label: item.label, weight_g: grams.value });
  const box = h(
    "div",
    {},
    form("Teach it", into((recipe) => teachAs([item.id], label.value, recipe)), field("It is really", label)),
    item.label && item.length_mm > 0 && form("Keep the weight", into(weigh), field("It weighs, g", grams)),
    where,
  );
  const describe = async (recipe) => {
    fill(where, `That goes into the draft of ${recipe}.`);
    offer(label, await knownClasses(recipe));
  };
  recipeOf(item).then(describe).catch(() => {}); // the buttons say so, if it lasts
  return box;
}

export async function unknown() {
  const box = h("div", { className: "stack wide" });
  const load = async () => {
    const { groups, recipe } = await get("/api/unknown");
    const classes = await knownClasses(recipe);
    fill(box, groups.length ? groups.slice(0, 20).map((group) => groupBox(group, recipe, classes)) : h("section", {}, hint("No unknown item is waiting.")));
  };
  const groupBox = ({ ids, label, confidence, looks_new: looksNew }, recipe, classes) => {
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
      form("Teach the ticked", () => teachAs(pictures.ticked(), name.value, recipe).then(() => showDraft(recipe)).then(load), field("Class, old or new", name, classes)),
    );
  };
  await load();
  return [tabs(), box];
}
