// Gates, routes, batches and signals, edited while paused.

import { ask, questioned } from "./dialogs.js";
import { button, command, fill, get, h, hint, repeat, row, section, tabs, toast } from "./dom.js";
import { editor, UNITS } from "./fields.js";

export const setupTabs = () => tabs(["#setup", "Camera and calibration"], ["#setup/machine", "Machine"]);
export const ROUTE_FIRST = ["class", "gate", "angle_deg", "bin"];

const inWords = (values) =>
  Object.entries(values)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => {
      const [end, unit] = UNITS.find(([one]) => key.endsWith(one) && key !== "mm_per_px") ?? ["", ""];
      const text = value?.constructor === Object ? inWords(value) : [value ?? "none"].flat().join(" ");
      return `${key.replace(end, "").replaceAll("_", " ")} ${text} ${unit}`.trim();
    })
    .join(", ");
const LISTS = {
  gates: ["Gates", "gate", "name", ["name", "pin", "kind", "distance_mm", "lag_ms"], "None yet. On a belt, set the scale first."],
  batches: ["Boxes filled in turn", "batch", "name", ["name", "gates", "items", "grams"], "None."],
  routes: ["Routes for every recipe", "route", "class", ROUTE_FIRST, "None. A recipe's own routes are set under Teach, and come first."],
};
const GROUPS = { belt: "Belt", stop: "Stop and look", signals: "Signals" };

export async function machine({ signal, onStatus }) {
  const [box, notice] = [h("div", { className: "stack" }), h("div", { className: "wide" })];
  const { properties, $defs: definitions } = await get("/api/machine/schema");
  let now, isPaused, undoing;
  const load = async () => {
    const latest = await get("/api/machine");
    if (latest.revision !== now?.revision || latest.undo !== now?.undo) show((now = latest));
  };

  // A form keeps the revision that it was opened on, so that it cannot erase another's change.
  const edit = async (title, schema, values, options, changes, note, removal) => {
    if (!isPaused) throw new Error("pause sorting first");
    const { revision, gates } = now;
    const { active } = await get("/api/recipes").catch(() => ({}));
    const form = editor(schema, definitions, values, { gates: gates.map((gate) => gate.name), classes: active?.classes, ...options });
    const save = (made, said) => questioned("set_machine", { values: made, revision, note: said.slice(0, 200) }).finally(load);
    const remove = removal && ["Remove", () => save(removal, `removing ${note(values)}`)];
    if (await ask(title, form.element, "Save", () => save(changes(form.read()), note(form.read())), remove)) toast("Saved.");
  };
  const line = (words, action) => h("div", { className: "row between" }, h("span", {}, words), button("Edit", action));

  const list = (values, [key, [title, noun, naming, first, none]]) => {
    const entries = values[key] ?? [];
    const note = (entry) => `${noun} ${entry[naming]}`;
    const open = (entry, place) => () => {
      const changes = (made) => ({ [key]: entries.toSpliced(place, 1, made) });
      const removal = place < entries.length && { [key]: entries.toSpliced(place, 1) };
      return edit(removal ? `Edit the ${noun}` : `A new ${noun}`, properties[key].items, entry, { first, omit: ["former_names"] }, changes, note, removal);
    };
    const shown = (entry, place) => line([h("b", {}, entry[naming]), `: ${inWords({ ...entry, [naming]: undefined, former_names: undefined })}`], open(entry, place));
    return section(title, entries.length ? entries.map(shown) : hint(none), row(button(`Add a ${noun}`, open({}, entries.length))));
  };
  const group = (values, [key, title]) => {
    const open = () => edit(title, properties[key], values[key], { omit: ["region"] }, (made) => ({ [key]: made }), () => `the ${key} settings`);
    return section(title, line(inWords(values[key] ?? {}) || "As usual.", open));
  };
  const show = ({ values, revision, undo }) => {
    const omit = [...Object.keys(LISTS), ...Object.keys(GROUPS)];
    const own = Object.keys(properties).filter((key) => !omit.includes(key));
    const changes = (made) => Object.fromEntries(own.map((key) => [key, made[key] ?? null]));
    const openWay = () => edit("Way of working", { properties }, values, { omit }, changes, () => "the way of working");
    const back = () => {
      undoing = command("undo_machine", { revision });
      return undoing.then(load).then(() => toast(`Undone: ${undo}.`)).finally(() => (undoing = null));
    };
    const undoButton = Object.assign(button("Undo", () => undoing ?? back()), { disabled: !undo });
    const groups = Object.entries(GROUPS).filter(([key]) => key !== "stop" || values.mode === "stop");
    fill(
      box,
      h("section", { className: "row between" }, h("span", {}, undo ? `Last changed: ${undo}.` : "There is no change to undo."), undoButton),
      Object.entries(LISTS).map((one) => list(values, one)),
      section("Way of working", line(inWords({ mode: "belt", reject_gate: null, ...Object.fromEntries(Object.entries(values).filter(([key]) => own.includes(key))) }), openWay)),
      groups.map((one) => group(values, one)),
    );
  };
  onStatus((status) => {
    if (isPaused !== (isPaused = status.paused)) fill(notice, !isPaused && h("p", { className: "warning" }, "Pause to change the machine."));
  });
  await load();
  repeat(signal, 1500, load);
  return [setupTabs(), notice, box];
}
