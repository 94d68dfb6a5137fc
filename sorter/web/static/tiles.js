import { h } from "./dom.js";

export function thumbnail(src, alt) {
  const image = h("img", { src, alt, loading: "lazy" });
  image.onerror = () => image.replaceWith(h("span", { className: "gone" }, "no picture"));
  return image;
}

// Pictures that a person ticks or unticks.
export function tickList() {
  const element = h("div", { className: "tiles" });
  const boxes = new Map();
  return {
    element,
    add(id, src, checked) {
      if (boxes.has(id)) return;
      boxes.set(id, h("input", { type: "checkbox", checked }));
      element.append(h("label", { className: "tile" }, thumbnail(src, `Item ${id}`), boxes.get(id)));
    },
    ticked: () => [...boxes].filter(([, box]) => box.checked).map(([id]) => id),
  };
}
