// Bar charts over time.

import { h, svg } from "./dom.js";
import { moment } from "./format.js";

/**
 * @typedef {object} Series
 * @property {string} label
 * @property {string} tone
 * @property {(bucket: Bucket) => number} height
 * @property {(bucket: Bucket) => number} [value] if it is not the height
 */

/**
 * Draws a bar for each bucket and series. Later series stand in front of earlier ones, so each
 * must be the smaller.
 * @param {Bucket[]} buckets
 * @param {Series[]} series
 * @param {(value: number) => string} format
 * @param {number} root above 1, it bends the scale so that one tall bar does not flatten the rest
 */
export function chart(buckets, series, format, root = 1) {
  const top = ceiling(Math.max(...buckets.map(series[0].height)));
  const bars = buckets.map((bucket, x) => {
    const values = series.map(({ label, height, value = height }) => `${label} ${format(value(bucket))}`);
    const rects = series.map(({ tone, height }) => {
      const size = height(bucket) && Math.max(0.015, (height(bucket) / top) ** (1 / root));
      return svg("rect", { class: tone, x: x + 0.14, width: 0.72, y: 1 - size, height: size });
    });
    return svg(
      "g",
      {},
      svg("title", {}, [moment(bucket.start), ...values].join("\n")),
      svg("rect", { class: "slot", x, width: 1, height: 1 }),
      rects,
    );
  });
  const label = `${series.map((each) => each.label).join(" and ")} over time, up to ${format(top)}`;
  return h(
    "figure",
    "chart",
    h(
      "div",
      "scale",
      [top, top / 2 ** root, 0].map((value) => h("span", {}, format(value))),
    ),
    svg(
      "svg",
      { viewBox: `0 0 ${buckets.length} 1`, preserveAspectRatio: "none", role: "img", "aria-label": label },
      bars,
    ),
    h(
      "figcaption",
      {},
      h("span", {}, moment(buckets[0].start)),
      h(
        "span",
        "legend",
        series.toReversed().map((each) => h("span", each.tone, each.label)),
      ),
      h("span", {}, "now"),
    ),
  );
}

/**
 * Rounds up to a figure whose half is round too.
 * @param {number} most
 */
function ceiling(most) {
  if (most <= 2) return 2;
  const unit = 10 ** Math.floor(Math.log10(most));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= most) ?? 10);
}
