// The history, and searching it by picture.

import { acting, button, field, fill, get, h, hint, post, query, row, select } from "./dom.js";
import { explain } from "./item.js";
import { tabs } from "./review_tabs.js";
import { thumbnail } from "./tiles.js";

export { unknown } from "./unknown.js";

const OUTCOMES = ["fired", "passed", "late", "conflict", "cancelled"];
const REASONS = ["unknown", "flawed", "ambiguous", "untaught", "touching", "cut off"];
const PAGE = 48;
const anyOf = (values) => select([["", "Any"], ...values.map((value) => [value, value])]);
const wide = (element) => Object.assign(element, { className: "wide" });

export async function review() {
  const moment = () => h("input", { type: "datetime-local" });
  const filters = { label: h("input"), outcome: anyOf(OUTCOMES), reason: anyOf(REASONS), lot: h("input"), since: moment(), until: moment() };
  const names = { label: "Class", outcome: "Outcome", reason: "Reject reason", lot: "Lot", since: "From", until: "Until" };
  const photo = h("input", { type: "file", accept: "image/*" });
  const [heading, tiles, footer] = [h("h2"), h("div", { className: "tiles", id: "results" }), h("div", { className: "row" })];
  let like = null;
  let marks = new Map();

  const wanted = () => Object.fromEntries(Object.entries(filters).map(([key, input]) => [key, input.value.trim()]));
  const marked = (value) => [...marks].filter(([, mark]) => mark === value).map(([id]) => id);
  const findSimilar = (example) => {
    [like, marks] = [example, new Map()];
    return load();
  };
  const tile = (item) => {
    const votes = [["relevant", "Yes"], ["irrelevant", "No"]].map(([mark, text]) =>
      button(text, () => {
        marks.get(item.id) === mark ? marks.delete(item.id) : marks.set(item.id, mark);
        votes.forEach((vote) => (vote.ariaPressed = marks.get(item.id) === vote.className));
      }, mark),
    );
    const caption = h("span", { className: item.label ? "" : "reject" }, item.label ?? item.reason ?? "unlabelled");
    const open = button([thumbnail(`/items/${item.id}.png`, `Item ${item.id}`), caption], () => explain(item, findSimilar), "open");
    return h("div", { className: "tile" }, open, like && h("div", { className: "votes" }, votes));
  };
  const load = async (before) => {
    const search = { ...wanted(), relevant: marked("relevant"), irrelevant: marked("irrelevant") };
    const { items } = await (like instanceof Blob
      ? post(`/api/search${query(search)}`, like)
      : like ? get("/api/search", { ...search, like }) : get("/api/items", { ...wanted(), before, top: PAGE }));
    if (!before) fill(tiles);
    tiles.append(...items.map(tile));
    fill(heading, like ? `Most like ${like.name ?? `item ${like}`}${marks.size ? `, refined by ${marks.size} marks` : ""}` : "Newest first");
    fill(
      footer,
      !tiles.children.length && hint("Nothing was found."),
      like && [button("Refine by my marks", () => load(), "main"), button("Back to the history", () => findSimilar(null))],
      !like && items.length === PAGE && button("Older", () => load(items.at(-1).id)),
    );
  };
  photo.onchange = acting(() => findSimilar(photo.files[0] ?? null));
  await load();
  const form = row(Object.entries(filters).map(([key, input]) => field(names[key], input)), field("Like this photo", photo), button("Show", () => load(), "main"));
  return [tabs(), wide(h("section", {}, form)), wide(h("section", {}, heading, tiles, footer))];
}
