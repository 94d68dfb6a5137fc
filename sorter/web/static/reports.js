import { acting, bars, field, fill, get, h, percent, query, row, section, select, table } from "./dom.js";

const MOST_PERIODS = 48;
const known = (share) => (share === null ? "not recorded" : percent(share));

function columns(periods) {
  const most = Math.max(...periods.map((period) => period.items));
  const column = ({ period, items, yield: sorted, accepted_share: accepted }) => {
    const [whole, good] = [h("div", { title: `${period}: ${items} items` }), h("i")];
    whole.style.height = `${(100 * items) / most}%`;
    good.style.height = `${100 * (accepted ?? sorted)}%`;
    whole.append(good);
    return whole;
  };
  return h("div", { className: "columns", role: "img", ariaLabel: "Items in each period" }, periods.map(column));
}

function charts({ periods, all }) {
  if (!all.items) return h("section", { className: "wide" }, "No item was recorded then.");
  const latest = periods.slice(-MOST_PERIODS);
  const lines = latest.map((p) => [p.period || "no lot", p.items.toLocaleString(), known(p.accepted_share), known(p.defect_share), percent(p.yield)]).reverse();
  const sizes = [...Object.entries(all.sizes), ...Object.entries(all.grade_sizes)].map(([name, size]) => [
    h("h3", {}, `${name}: about ${size.mean_length_mm} × ${size.mean_width_mm} mm`),
    bars(size.lengths.map((step) => [`${step.from_mm} to ${step.to_mm} mm`, step.items])),
  ]);
  return [
    h(
      "div",
      { className: "stack" },
      section(`${all.items.toLocaleString()} items: accepted ${known(all.accepted_share)}, defects ${known(all.defect_share)}`, columns(latest), h("p", { className: "hint" }, "Green was accepted; red was rejected, ejected or not fired. Yield is what went where its class is routed."), table(["Period", "Items", "Accepted", "Defects", "Yield"], lines)),
      sizes.length > 0 && section("Lengths", sizes),
    ),
    h("div", { className: "stack" }, [["Classes", all.classes], ["Grades", all.grades], ["Reject reasons", all.reasons], ["Bins", all.bins], ["Outcomes", all.outcomes]].map(([title, counts]) => section(title, bars(Object.entries(counts), "None.")))),
  ];
}

export async function reports() {
  const weekAgo = new Date(Date.now() - 6 * 864e5).toLocaleDateString("sv");
  const [since, until] = [h("input", { type: "date", value: weekAgo }), h("input", { type: "date" })];
  const [by, lot] = [select(["hour", "day", "month", "lot"].map((name) => [name, name]), "day"), h("select")];
  const [download, box] = [h("a", {}, "Download CSV"), h("div", { className: "contents" })];
  const everyItem = h("a", {}, "Download every item");
  const load = async () => {
    const values = { by: by.value, lot: lot.value, since: since.value && `${since.value}T00:00`, until: until.value && `${until.value}T23:59:59` };
    const report = await get("/api/report", values);
    fill(lot, [h("option", { value: "" }, "All"), report.lots.map((name) => h("option", { value: name, selected: name === values.lot }, name))]);
    download.href = `/report.csv${query(values)}`;
    everyItem.href = `/items.csv${query({ ...values, by: null })}`;
    fill(box, charts(report));
  };
  for (const input of [since, until, by, lot]) input.onchange = acting(load);
  await load();
  return [h("section", { className: "wide" }, row(field("By", by), field("Lot", lot), field("From", since), field("To", until), download, everyItem)), box];
}
