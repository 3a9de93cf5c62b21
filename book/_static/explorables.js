// Puts a figure that the reader can work in the place of each still picture from xdrift.plots.explorables.
// All numbers come with the page. Names are only ever set as text, never as markup.
(() => {
  const fill = (node, attributes, children) => {
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children);
    return node;
  };
  const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
  const svg = (tag, attributes = {}, ...children) =>
    fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
  const signed = (text) => text.replace("-", "−");
  const percentage = (share) => `${(100 * share).toFixed(1)}%`;

  const slider = (count, value) => html("input", { type: "range", min: 0, max: count - 1, value });
  const choice = (names) => html("select", {}, ...names.map((name, value) => html("option", { value }, name)));
  const labelled = (words, control) => html("label", {}, html("span", {}, words), control);

  // Rows of [name, length from 0 to 1, figure, highlighted].
  const bars = (title, rows) =>
    html("div", {}, html("p", { class: "xd-title" }, title), html("div", { class: "xd-bars" },
      ...rows.flatMap(([name, length, figure, highlighted]) => [
        html("span", {}, name),
        html("span", {}, html("i", { class: highlighted ? "xd-yes" : "", style: `width:${100 * length}%` })),
        html("span", {}, figure),
      ])));

  // Entries of [the class of a mark, its meaning].
  const legend = (entries) =>
    html("p", { class: "xd-legend" },
      ...entries.map(([look, meaning]) => html("span", {}, html("i", { class: look }), meaning)));

  // Axes drawn at their true size, so that text is as large on a phone as anywhere.
  function chart(width, count, values, title, asPercent) {
    const [height, left, top, bottom] = [230, 52, 8, 40];
    const known = values.filter((value) => value !== null);
    let [low, high] = known.length ? [Math.min(...known), Math.max(...known)] : [0, 0];
    const pad = 0.08 * (high - low) || 1;
    [low, high] = [low - pad, high + pad];
    const x = (i) => left + ((width - left) * (i + 0.5)) / count;
    const y = (value) => top + ((height - top - bottom) * (high - value)) / (high - low);
    const unit = 10 ** Math.floor(Math.log10((high - low) / 5));
    const step = unit * [1, 2, 5, 10].find((times) => (high - low) / (unit * times) <= 6);
    const root = svg("svg", { viewBox: `0 0 ${width} ${height}`, "aria-hidden": true });
    const add = (...shape) => root.appendChild(svg(...shape));
    for (let i = Math.ceil(low / step); i * step <= high; i++) {
      const tick = +(i * step * (asPercent ? 100 : 1)).toPrecision(6);
      add("line", { x1: left, x2: width, y1: y(i * step), y2: y(i * step), class: i ? "xd-grid" : "xd-zero" });
      add("text", { x: left - 10, y: y(i * step) + 4, "text-anchor": "end" }, signed(`${tick}${asPercent ? "%" : ""}`));
    }
    const below = (i, words, line = 0) =>
      add("text", { x: x(i), y: height - bottom + 17 + 15 * line, "text-anchor": "middle" }, words);
    return { x, y, add, below, left, node: html("div", {}, html("p", { class: "xd-title" }, title), root) };
  }

  // Each kind gives its controls, and a function from the room at hand to its panels and a sentence.
  const kinds = {
    decay(data) {
      const [decay, feature] = [slider(data.decays.length, data.start), choice(data.features)];
      const least = Math.min(...data.scores.flat());
      const floor = least - 0.1 * (1 - least) - 1e-9;
      const draw = (width) => {
        const [d, f] = [+decay.value, +feature.value];
        const [values, trend, name] = [data.values[f], data.trends[d][f], data.features[f]];
        const { x, y, add, below, node } = chart(
          width, values.length, values, `The importance of ${name} by window`);
        node.append(legend([["", "one window"], ["xd-line xd-yes", "the trend"], ["xd-stroke xd-unclear", "the gap that is charged"]]));
        add("polyline", { points: trend.map((value, i) => `${x(i)},${y(value)}`).join(" "), class: "xd-yes" });
        values.forEach((value, i) => {
          add("line", { x1: x(i), x2: x(i), y1: y(value), y2: y(trend[i]), class: "xd-unclear" });
          add("circle", { cx: x(i), cy: y(value), r: 4 });
          if (i % Math.ceil((45 * values.length) / width) === 0) below(i, data.windows[i]);
        });
        const shown = data.scores[d].map((score) => signed(score.toFixed(4)));
        decay.setAttribute("aria-valuetext", data.decays[d]);
        return [
          `At a decay of ${data.decays[d].toFixed(2)}, ${name} has a stability score of ${shown[f]}.`,
          node,
          bars(`Stability score (bars run from ${signed(floor.toFixed(3))} to 1)`,
            data.scores[d].map((score, i) => [data.features[i], (score - floor) / (1 - floor), shown[i], i === f])),
        ];
      };
      return [[labelled("Drag the decay", decay), labelled("Feature", feature)], draw];
    },

    paths(data) {
      const [row, tree] = [choice(data.rows.map((each) => each.name)), slider(data.rows[0].paths.length, 0)];
      const most = Math.max(...data.rows.map((each) => each.importance[0][1])) || 1;
      const draw = () => {
        const { name, score, importance, paths } = data.rows[+row.value];
        const [cuts, number] = [paths[+tree.value], +tree.value + 1];
        const leader = importance[0][0];
        tree.setAttribute("aria-valuetext", `tree ${number}`);
        return [
          `${name}: the score is ${signed(score.toFixed(3))}, and ${leader} leads with ${percentage(importance[0][1])}. ` +
            `In tree ${number}, the row meets ${cuts.length === 1 ? "one cut" : `${cuts.length} cuts`}.`,
          bars("Importance, over all trees",
            importance.map(([feature, share]) => [feature, share / most, percentage(share), feature === leader])),
          bars(`The credit of each cut in tree ${number}: rows before / rows after`,
            cuts.map((cut) => [`${cut.feature} ${cut.test}`, cut.credit / Math.max(...cuts.map((each) => each.credit)),
              `${cut.before}/${cut.after} = ${cut.credit.toFixed(1)}`, cut.feature === leader])),
          legend([["xd-line xd-yes", `${leader}, which leads`], ["xd-line xd-unclear", "other features"]]),
        ];
      };
      return [[labelled("Pick a row", row), labelled("Tree", tree)], draw];
    },

    draws({ draws, label, margin, percent, words }) {
      const step = slider(draws.length, Math.max(draws.findIndex((each) => each.real), 0));
      const groups = [...new Set(draws.map((each) => each.group))];
      const place = draws.map((each, i) => i + 2 * groups.indexOf(each.group));
      const button = (name, by) => {
        const node = html("button", { type: "button" }, name);
        node.onclick = () => {
          step.value = (+step.value + by + draws.length) % draws.length;
          step.dispatchEvent(new Event("input", { bubbles: true }));
        };
        return node;
      };
      const draw = (width) => {
        const now = draws[+step.value];
        const { x, y, add, below, left, node } = chart(
          width, place.at(-1) + 1, [margin, -margin, ...draws.flatMap((each) => each.limits)], label, percent);
        add("rect", { x: left, width: width - left, y: y(margin), height: y(-margin) - y(margin), class: "xd-band" });
        draws.forEach((each, i) => {
          const [[low, value, high], at] = [each.limits, x(place[i])];
          const look = { class: `xd-${each.verdict} ${each === now ? "xd-now" : "xd-other"}` };
          if (value === null) return;
          if (low !== null) add("line", { x1: at, x2: at, y1: y(low), y2: y(high), ...look });
          add("circle", { cx: at, cy: y(value), r: each === now ? 5 : 2.5, ...look });
          if (each.real) add("circle", { cx: at, cy: y(value), r: 9, class: "xd-ring" });
        });
        for (const group of groups) {
          const own = place.filter((_, i) => draws[i].group === group);
          const lines = own.length * width > 8 * group.length * place.length ? [group] : group.split(/ (.*)/, 2);
          lines.forEach((text, line) => below((own[0] + own.at(-1)) / 2, text, line));
        }
        node.append(legend([
          ...Object.keys(words).filter((verdict) => draws.some((each) => each.verdict === verdict))
            .map((verdict) => [`xd-${verdict}`, words[verdict]]),
          ...(draws.some((each) => each.real) ? [["xd-ring", "the real one"]] : []),
          ...(margin ? [["xd-band", "too small to matter"]] : []),
        ]));
        const peers = draws.filter((each) => each.group === now.group);
        const name = `${now.group[0].toUpperCase()}${now.group.slice(1)}: ${now.name}${now.real ? " (the real one, ringed)" : ""}`;
        step.setAttribute("aria-valuetext", name);
        return [
          html("span", {}, `${name}. The estimate is ${now.text}: `,
            html("b", { class: `xd-${now.verdict}` }, `${words[now.verdict]}.`),
            ` In this group ${peers.filter((each) => each.verdict === "yes").length} of ${peers.length} are marked “${words.yes}”.`),
          node,
        ];
      };
      return [[labelled("Step through the draws", step), button("Previous", -1), button("Next", 1)], draw];
    },
  };

  addEventListener("DOMContentLoaded", () => {
    for (const figure of document.querySelectorAll("figure[data-explorable]")) {
      const data = JSON.parse(figure.dataset.explorable);
      const [controls, draw] = kinds[data.kind](data);
      const [panels, sentence] = [html("div", { class: "xd-panels" }), html("p", { role: "status" })];
      const about = { class: "xd-explorable", role: "group", "aria-label": figure.querySelector("img").alt };
      const box = html("div", about, html("div", { class: "xd-controls" }, ...controls), panels, sentence);
      let width;
      const update = () => {
        width = panels.clientWidth;
        const [words, ...parts] = draw(width || 600);
        sentence.replaceChildren(words);
        panels.replaceChildren(...parts);
      };
      figure.prepend(box);
      box.addEventListener("input", update);
      new ResizeObserver(() => box.clientWidth && panels.clientWidth !== width && requestAnimationFrame(update)).observe(box);
      update();
    }
  });
})();
