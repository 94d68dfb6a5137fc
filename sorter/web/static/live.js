import { acting, bars, button, call, command, field, fill, get, h, repeat, row, section, select, toast } from "./dom.js";

export function camera(signal, showsClipped = false) {
  const image = h("img", { alt: "The camera's picture", draggable: false });
  const frame = h("div", { className: "camera" }, image);
  const show = async () => {
    const blob = await (await call(`/live.jpg?clipped=${showsClipped}`, { signal })).blob();
    const before = image.src;
    image.src = URL.createObjectURL(blob);
    await image.decode().finally(() => URL.revokeObjectURL(before));
    frame.classList.remove("stale");
  };
  repeat(signal, 150, show, () => frame.classList.add("stale"));
  return frame;
}

export function feeder({ simulated_kinds: kinds }) {
  if (!kinds.length) return null;
  const choice = select([["?", "Choose"], ["*", "Its usual mix"], ["", "Nothing"], ...kinds.map((kind) => [kind, kind])]);
  choice.firstChild.disabled = true;
  choice.onchange = acting(() => command("feed", { kind: choice.value === "*" ? null : choice.value }));
  return row(field("The simulated belt carries", choice));
}

export async function live({ signal, onStatus }) {
  const [figures, bins, classes] = [h("div", { className: "figures" }), h("div"), h("div", { id: "classes" })];
  const lot = h("input", { maxLength: 200 });
  onStatus((status) => {
    const figure = (value, text) => h("p", {}, h("b", {}, value), text);
    const { passed, late, conflict, cancelled } = status.outcomes;
    fill(
      figures,
      figure(status.counted.toLocaleString(), "items"),
      figure(status.items_per_min.toFixed(0), "a minute"),
      figure(status.speed_mm_s?.toFixed(0) ?? "?", "mm/s"),
      figure(late + conflict + cancelled, "not fired"),
    );
    const end = status.counted - status.in_flight - Object.values(status.bins).reduce((a, b) => a + b, 0);
    fill(bins, bars([...Object.entries(status.bins).sort(), ["end of the belt", Math.max(end, passed)]]));
    const rejects = Object.entries(status.reasons).map(([reason, count]) => [`reject: ${reason}`, count]);
    fill(classes, bars([...Object.entries(status.labels).sort(), ...rejects]));
    lot.placeholder = status.lot || "None";
  });
  const startLot = async () => {
    const status = await command("set_lot", { name: lot.value });
    toast(status.lot ? `Recording as lot ${status.lot}.` : "The lot has ended.");
  };
  return [
    h("section", {}, camera(signal), feeder(await get("/api/machine")), row(field("Lot", lot), button("Start lot", startLot))),
    h("div", { className: "stack" }, h("section", {}, figures), section("Bins", bins), section("Decisions", classes)),
  ];
}
