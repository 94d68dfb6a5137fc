import { acting, bars, field, fill, get, h, percent, query, row, section, select, table } from "./dom.js";

const MOST_PERIODS = 48;

function columns(periods) {
  const most = Math.max(...periods.map((period) => period.items));
  const column = ({ period, items, yield: share }) => {
    const [whole, good] = [h("div", { title: `${period}: ${items} items` }), h("i")];
    whole.style.height = `${(100 * items) / most}%`;
    good.style.height = `${100 * share}%`;
    whole.append(good);
    return whole;
  };
  return h("div", { className: "columns", role: "img", ariaLabel: "Items in each period" }, periods.map(column));
}

function charts({ periods, all }) {
  if (!all.items) return h("section", { className: "wide" }, "No item was recorded then.");
  const latest = periods.slice(-MOST_PERIODS);
  const lines = latest.map((p) => [p.period || "no lot", p.items.toLocaleString(), percent(p.yield)]).reverse();
  const sizes = Object.entries(all.sizes).map(([name, size]) => [
    h("h3", {}, `${name}: about ${size.mean_length_mm} × ${size.mean_width_mm} mm`),
    bars(size.lengths.map((step) => [`${step.from_mm} to ${step.to_mm} mm`, step.items])),
  ]);
  return [
    h(
      "div",
      { className: "stack" },
      section(`${all.items.toLocaleString()} items, yield ${percent(all.yield)}`, columns(latest), h("p", { className: "hint" }, "Green was sorted as taught; red was rejected or not fired."), table(["Period", "Items", "Yield"], lines)),
      sizes.length > 0 && section("Lengths", sizes),
    ),
    h("div", { className: "stack" }, [["Classes", all.classes], ["Reject reasons", all.reasons], ["Bins", all.bins], ["Outcomes", all.outcomes]].map(([title, counts]) => section(title, bars(Object.entries(counts), "None.")))),
  ];
}

export async function reports() {
  const weekAgo = new Date(Date.now() - 6 * 864e5).toLocaleDateString("sv");
  const [since, until] = [h("input", { type: "date", value: weekAgo }), h("input", { type: "date" })];
  const [by, lot] = [select(["hour", "day", "month", "lot"].map((name) => [name, name]), "day"), h("select")];
  const [download, box] = [h("a", {}, "Download CSV"), h("div", { className: "contents" })];
  const load = async () => {
    const values = { by: by.value, lot: lot.value, since: since.value && `${since.value}T00:00`, until: until.value && `${until.value}T23:59:59` };
    const report = await get("/api/report", values);
    fill(lot, [h("option", { value: "" }, "All"), report.lots.map((name) => h("option", { value: name, selected: name === values.lot }, name))]);
    download.href = `/report.csv${query(values)}`;
    fill(box, charts(report));
  };
  for (const input of [since, until, by, lot]) input.onchange = acting(load);
  await load();
  return [h("section", { className: "wide" }, row(field("By", by), field("Lot", lot), field("From", since), field("To", until), download)), box];
}
