import { acting, button, field, fill, get, h, hint, percent, post, query, row, section, select, table, toast } from "./dom.js";
import { thumbnail, tickList } from "./tiles.js";

const OUTCOMES = ["fired", "passed", "late", "conflict", "cancelled"];
const REASONS = ["unknown", "flawed", "ambiguous", "untaught", "touching", "cut off"];
const PAGE = 48;
const anyOf = (values) => select([["", "Any"], ...values.map((value) => [value, value])]);
const wide = (element) => Object.assign(element, { className: "wide" });

function tabs() {
  const tab = (hash, text) => h("a", { href: hash, ariaCurrent: location.hash === hash ? "page" : null }, text);
  return h("div", { className: "tabs wide" }, tab("#review", "History and search"), tab("#review/unknown", "Unknown items"));
}

async function teachAs(ids, label) {
  const report = await post("/api/confirm", { ids, label });
  toast(`Taught. ${report.recipe} is in force. A new class gets its gate under Teach.`);
}

function explain(item, findSimilar) {
  const label = h("input", { value: item.label ?? "", maxLength: 200 });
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
    row(field("It is really", label), button("Teach it", closing(() => teachAs([item.id], label.value)))),
  );
  document.body.appendChild(dialog).showModal();
}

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

export async function unknown() {
  const box = h("div", { className: "stack wide" });
  const load = async () => {
    const [{ groups }, { active }] = await Promise.all([get("/api/unknown"), get("/api/recipes")]);
    const classes = h("datalist", { id: "known" }, (active?.classes ?? []).map((value) => h("option", { value })));
    fill(box, classes, groups.length ? groups.slice(0, 20).map(groupBox) : h("section", {}, hint("No unknown item is waiting.")));
  };
  const groupBox = ({ ids, label, confidence, looks_new: looksNew }) => {
    const pictures = tickList();
    ids.slice(0, 40).forEach((id) => pictures.add(id, `/items/${id}.png`, true));
    const name = h("input", { value: looksNew ? "" : label, maxLength: 200 });
    name.setAttribute("list", "known");
    const proposal = looksNew
      ? `Looks like a new class.${label ? ` The nearest known one is ${label}.` : ""}`
      : `Proposed: ${label}, with ${percent(confidence)} of the votes.`;
    return section(
      `${ids.length} alike`,
      h("p", {}, proposal),
      pictures.element,
      row(field("Class, old or new", name), button("Teach the ticked", () => teachAs(pictures.ticked(), name.value).then(load), "main")),
    );
  };
  await load();
  return [tabs(), box];
}
