// A picture with its layers. Each is one square of a strip, as strips.py wrote them.

import { element } from "./dom.js";
import { run } from "./run.js";

/** The whole strip, placed so that its frame shows only this square. */
export function squareOf(strips, square, layer = "") {
  if (!strips || square == null) return null;
  const { folder, suffix, count, per_strip: perStrip, side, margin } = strips;
  const file = Math.floor(square / perStrip);
  const [squares, stride] = [Math.min(perStrip, count - file * perStrip), side + 2 * margin];
  const src = `${folder}/${file}.${suffix}`;
  const strip = element(`img.${layer}`, { alt: "", decoding: "async", draggable: false, src });
  strip.style.height = `${(100 * squares * stride) / side}%`;
  strip.style.top = `${(-100 * ((square % perStrip) * stride + margin)) / side}%`;
  return strip;
}

export const framed = (...squares) => element("span.picture", {}, squares);

/** `shown` says which of heat, lungs and regions to draw. The heat is the `trial`'s. */
export function pictureOf(sample, trial = null, shown = {}) {
  const layer = (name) => squareOf(run.layers[name]?.strips, run.layers[name]?.squares.get(sample), name);
  return framed(
    layer("images"),
    Boolean(shown.heat) && squareOf(trial?.heat, sample, "heat"),
    Boolean(shown.lungs) && layer("lungs"),
    Boolean(shown.regions) && layer("regions"),
  );
}
