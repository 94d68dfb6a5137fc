// One item of the history, and why it went where it did.

import { button, fill, h, row, table } from "./dom.js";
import { thumbnail } from "./tiles.js";
import { teachRow } from "./unknown.js";

export function explain(item, findSimilar) {
  const times = (on, off) => on != null && `${on.toFixed(1)} to ${off?.toFixed(1)} ms after the middle`;
  const facts = [
    ["Seen", new Date(item.time).toLocaleString()],
    ["File", item.file],
    ["Lot", item.lot],
    ["Labelled", item.confirmed],
    ["Size", item.length_mm ? `${item.length_mm} × ${item.width_mm} mm` : `${item.length_px} × ${item.width_px} px`],
    ["Recipe", item.recipe],
    ["Planned pulse", times(item.planned_on_ms, item.planned_off_ms)],
    ["Real pulse", times(item.real_on_ms, item.real_off_ms)],
  ];
  const dialog = h("dialog", { onclose: () => dialog.remove() });
  const closing = (action) => () => action().then(() => dialog.close());
  fill(
    dialog,
    h("h2", {}, `Item ${item.id}`),
    thumbnail(`/items/${item.id}.png`, `Item ${item.id}`),
    h("p", {}, item.why),
    table([], facts.filter(([, value]) => value)),
    row(button("Find similar", closing(() => findSimilar(item.id)), "main"), button("Close", () => dialog.close())),
    teachRow(item, () => dialog.close()),
  );
  document.body.appendChild(dialog).showModal();
}
