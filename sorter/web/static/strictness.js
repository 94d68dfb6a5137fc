import { button, field, fill, get, h, hint, post, query, row, section, select, table } from "./dom.js";

const share = (value) => (value === null ? "not measured" : `${(100 * value).toFixed(0)}%`);

export function strictnessBox(active, onReport) {
  const [name, figures] = [select(active.classes.map((label) => [label, label])), h("div")];
  const steps = Array.from({ length: 21 }, (_, i) => i / 2 - 5);
  const [kind, strictness] = [select([["good", "Good items"], ["bad", "Flawed items, to reject"]]), select(steps.map((s) => [s, String(s)]))];
  name.onchange = () => {
    const own = Object.hasOwn(active.options, name.value) ? active.options[name.value] : {};
    [kind.value, strictness.value] = [own.is_bad ? "bad" : "good", Math.round(2 * (own.strictness ?? 0)) / 2];
    fill(figures);
  };
  name.onchange();
  const measure = async () => {
    const label = name.value;
    const own = (await get("/api/recipes/strictness")).classes.find((one) => one.label === label);
    if (!own) return fill(figures, hint("A bad class has no strictness. Choose a good one."));
    const line = (s) => [String(s.strictness), share(s.good_lost), share(s.flawed_passed), share(s.recent_rejected)];
    fill(
      figures,
      h("img", { className: "plot", alt: "The table as a plot", src: `/api/recipes/strictness.png${query({ label, title: active.title })}` }),
      table(["Strictness", "Good lost", "Flawed passed", "Recent rejected"], own.settings.map(line)),
      hint(`From ${own.good} good, ${own.flawed} flawed and ${own.recent} recent items.`),
    );
  };
  const save = async () => onReport(await post("/api/recipes/class", { label: name.value, is_bad: kind.value === "bad", strictness: strictness.value }));
  return section(
    "How strict each class is",
    row(field("Which class", name), field("Its examples are", kind), field("Its strictness", strictness)),
    row(button("Show what each costs", measure), button("Review this class", save)),
    figures,
  );
}
