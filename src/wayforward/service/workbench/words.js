// Markup, numbers and small parts that every screen uses.
import { h } from "preact";
import htm from "./vendor/htm.js";

export const html = htm.bind(h);

export const STATUSES = {
  accepted: "Yes",
  found: "No, with a plan",
  impossible: "No, and no plan exists",
  not_found: "No, and no plan was found",
  invalid_input: "Could not be assessed",
};

export const capital = (text) => (/^.[A-Z]/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1));
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const percent = (share) => (share === null ? "–" : `${(100 * share).toFixed(0)}%`);
export const isBlank = (cell) => cell === null || cell === undefined || String(cell).trim() === "";

export function amount(value, unit) {
  if (typeof value !== "number") return String(value ?? "");
  const size = Math.abs(value) * (unit?.is_share ? 100 : 1);
  const least = unit?.decimals ?? (unit?.before && !Number.isInteger(size) ? 2 : 0);
  const digits = size.toLocaleString("en", {
    minimumFractionDigits: least,
    maximumFractionDigits: Math.max(least, size < 10 ? 4 : 2),
    useGrouping: Boolean(unit?.before) || size >= 10000,
  });
  return `${value < 0 ? "-" : ""}${unit?.before ?? ""}${digits}${unit?.after ?? ""}`;
}

/** A number as it is typed in English, perhaps with a currency sign, or else NaN. */
export function typedNumber(text) {
  const bare = String(text).replace(/[\p{Sc}\s]/gu, "");
  return /^[-+]?(\d{1,3}(,\d{3})+|\d*)(\.\d+)?$/.test(bare) && /\d/.test(bare) ? Number(bare.replaceAll(",", "")) : NaN;
}

/** The same for a number with a unit, so that 35% is 0.35 of a share. */
export function typedAmount(text, unit) {
  const bare = String(text).trim(), after = unit?.after.trim();
  if (!after || !bare.endsWith(after)) return typedNumber(bare);
  return Number(`${typedNumber(bare.slice(0, -after.length))}${unit.is_share ? "e-2" : ""}`);
}

/** With as many digits as it takes to tell it from the cutoff. */
export function score(value, about, cutoffs = []) {
  const scale = about.is_probability ? 100 : 1;
  const shown = (one, digits) => Number((one * scale).toPrecision(digits));
  let digits = about.is_probability ? 2 : 3;
  const isClear = (end) => end === null || Math.sign(shown(value, digits) - shown(end, 12)) === Math.sign(value - end);
  while (digits < 12 && !cutoffs.every(isClear)) digits++;
  return shown(value, digits).toLocaleString("en", { maximumSignificantDigits: 12 }) + (about.is_probability ? "%" : "");
}

/** The choice of a feature with levels that these cells stand for. */
export function choiceIn(feature, cells) {
  const same = (own, cell) => String(own).toLowerCase() === String(cell).toLowerCase() || (!isBlank(cell) && typeof own !== "string" && own == cell);
  const fits = (test) => feature.choices.find((one) => feature.columns.every((name, at) => test(one.cells[at], cells[name])));
  return fits((own, cell) => own === cell) ?? fits(same);
}

export function shownValue(feature, cells) {
  const cell = cells[feature.columns[0]];
  if (feature.choices) return choiceIn(feature, cells)?.label ?? String(cell ?? "not known");
  return isBlank(cell) ? "not known" : amount(cell, feature.unit);
}

export function save(name, text, type) {
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(new Blob([text], { type })) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

export function Problem({ text, retry }) {
  return text && html`<p class="problem" role="alert">${text} ${retry && html`<button onClick=${retry}>Try again</button>`}</p>`;
}

/** A label, its control and what is wrong with it. `control` is given the attributes that tie them together. */
export function Field({ id, label, hint, problem, control }) {
  const note = problem || hint;
  return html`<div class="field">
    <label for=${id}>${label}</label>
    ${control({ id, "aria-invalid": Boolean(problem), "aria-describedby": note ? `${id}-note` : undefined })}
    ${note && html`<small id="${id}-note" class=${problem ? "wrong" : ""}>${note}</small>`}
  </div>`;
}

export function Table({ label, head, children }) {
  return html`<div class="scroll" role="region" aria-label=${label} tabindex="0">
    <table>
      <thead><tr>${head.map((one) => (typeof one === "string" ? html`<th scope="col">${one}</th>` : one))}</tr></thead>
      <tbody>${children}</tbody>
    </table>
  </div>`;
}
