// The camera's picture, and what a simulated belt carries.

import { acting, call, command, field, h, repeat, row, select } from "./dom.js";

export function camera(signal, showsClipped = false) {
  const image = h("img", { alt: "", draggable: false });
  const frame = h("div", { className: "camera", role: "img", ariaLabel: "The camera's picture" }, image);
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
