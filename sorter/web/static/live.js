import { changeBox } from "./boxes.js";
import { camera, feeder } from "./camera.js";
import { ask } from "./dialogs.js";
import { bars, button, command, field, fill, form, get, h, hint, row, section, toast } from "./dom.js";

const sum = (counts) => Object.values(counts).reduce((a, b) => a + b, 0);

// Redraws only on a change, so that a button never goes from under a finger.
function whenChanged(draw) {
  let shown;
  return (...values) => shown !== (shown = JSON.stringify(values)) && draw(...values);
}

function lotBox(onStatus) {
  const [now, name] = [h("div", { className: "row between" }), h("input", { maxLength: 200, required: true })];
  const show = whenChanged((lot) => {
    const end = () => ask(`End lot ${lot}?`, hint("Items are then recorded under no lot."), "End it", () => command("set_lot", { name: "", seen: lot }));
    fill(now, h("p", { id: "lot" }, lot ? ["Lot ", h("b", {}, lot), " is running."] : "No lot is running."), lot && button("End lot", end));
  });
  onStatus((status) => show(status.lot));
  const start = async () => {
    if (!name.value.trim()) throw new Error("give the lot a name");
    show((await command("set_lot", { name: name.value })).lot);
    toast(`Recording as lot ${name.value.trim()}.`);
    name.value = "";
  };
  return h("section", {}, now, form("Start lot", start, field("Next lot", name)));
}

function machineBox(onStatus) {
  const [look, boxes] = [h("section", { hidden: true }), h("section", { hidden: true })];
  const verdict = h("p", { id: "verdict", role: "status" });
  const lookNow = async () => {
    fill(verdict);
    const { item } = await command("trigger");
    const what = item.class ? [h("b", {}, item.class), item.grade && `, ${item.grade}`] : [h("b", { className: "reject" }, `Rejected as ${item.reason}`), item.detail && `: ${item.detail}`];
    fill(verdict, what, item.bin ? `. Its bin is ${item.bin}.` : ".");
  };
  const showLook = whenChanged((mode) => {
    look.hidden = mode !== "stop";
    fill(look, row(button("Look now", lookNow, "main")), verdict);
  });
  const counts = new Map();
  const showBoxes = whenChanged((batches) => {
    boxes.hidden = !batches.length;
    const line = ([gate, isFull]) => {
      const change = () => changeBox(gate, !isFull);
      const changeEarly = () => ask(`The box at ${gate} is not full`, hint("Its count starts again from nothing."), "It is changed", change);
      counts.set(gate, h("span"));
      return h("div", { className: "row between" }, counts.get(gate), button("Box changed", isFull ? change : changeEarly, isFull ? "main" : ""));
    };
    fill(boxes, h("h2", {}, "Boxes"), batches.map(line));
  });
  onStatus(({ mode, batches = [] }) => {
    showLook(mode);
    showBoxes(batches.map((box) => [box.gate, box.is_full]));
    for (const box of batches) {
      const state = box.is_doubtful ? ", count it by hand" : box.is_full ? ", full" : box.is_filling ? ", filling" : "";
      const held = box.unit === "grams" ? Math.round(box.grams) : box.count;
      fill(counts.get(box.gate), h("b", {}, box.gate), `: ${held} of ${box.size} ${box.unit}${state}`);
    }
  });
  return [look, boxes];
}

export async function live({ signal, onStatus }) {
  const [covers, figures, bins, classes] = [h("h2"), h("div", { className: "figures" }), h("div"), h("div", { id: "classes" })];
  onStatus((status) => {
    const counts = status.lot_counts ?? { ...status, classes: status.labels };
    const figure = (value, text) => h("p", {}, h("b", {}, value), text);
    const { late = 0, conflict = 0, cancelled = 0 } = counts.outcomes;
    fill(covers, status.lot_counts ? `In lot ${status.lot}` : "Since the station started");
    fill(
      figures,
      figure((status.lot_counts ? sum(counts.outcomes) : status.counted).toLocaleString(), "items"),
      figure(late + conflict + cancelled, "not fired"),
      figure(status.items_per_min.toFixed(0), "a minute now"),
      status.mode !== "stop" && figure(status.speed_mm_s?.toFixed(0) ?? "?", "mm/s now"),
    );
    const rest = status.mode === "stop" ? "no gate" : "end of the belt";
    fill(bins, bars([...Object.entries(counts.bins).sort(), [rest, sum(counts.outcomes) - sum(counts.bins)]]));
    const rejects = Object.entries(counts.reasons).map(([reason, count]) => [`reject: ${reason}`, count]);
    fill(classes, bars([...Object.entries(counts.classes).sort(), ...rejects]));
  });
  return [
    h("div", { className: "stack" }, h("section", {}, camera(signal), feeder(await get("/api/machine"))), machineBox(onStatus), lotBox(onStatus)),
    h("div", { className: "stack" }, h("section", { id: "counts" }, covers, figures), section("Bins", bins), section("Decisions", classes)),
  ];
}
