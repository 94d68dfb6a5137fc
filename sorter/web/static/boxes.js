import { command, toast } from "./dom.js";

const DOUBLE_TAP_MS = 1500;
let changedAt = -Infinity;

// Says that the box at this gate is empty again. The page then moves under the finger, so a second
// tap could land on the button of a box that is still full.
export async function changeBox(gate, partial = false) {
  if (performance.now() - changedAt < DOUBLE_TAP_MS) return;
  changedAt = Infinity;
  try {
    await command("acknowledge_batch", { name: gate, partial });
    toast(`The box at ${gate} now counts as empty.`);
  } finally {
    changedAt = performance.now();
  }
}
