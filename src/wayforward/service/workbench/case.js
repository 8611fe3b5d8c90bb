// One person: their details, the answer, and all that follows from it.
import { useEffect, useRef, useState } from "./vendor/hooks.js";
import { Letter } from "./letter.js";
import { Limits, NO_LIMITS, rulesOf } from "./limits.js";
import { NoPlan, Plans } from "./plans.js";
import { useResult } from "./service.js";
import { WhatIf } from "./what-if.js";
import { amount, capital, choiceIn, Field, html, isBlank, Problem, score, typedAmount } from "./words.js";

/** `opened` came from a file, with its `flaw`; `typed` is in the form; `sent` was last assessed. The last of `limits` are in force. */
export const NEW_CASE = { turn: 0, title: "New case", opened: {}, flaw: "", typed: {}, sent: null, limits: [NO_LIMITS], plan: 0, changes: [], locale: null };
const N_PLANS = 3, N_REASONS = 4;

export const hasWork = (own) => own.limits.length > 1 || own.changes.length > 0 || JSON.stringify(own.typed) !== JSON.stringify(own.opened);
const formOf = (about, cells) => Object.fromEntries(about.columns.map((name) => [name, Object.hasOwn(cells, name) ? cells[name] : ""]));

/** A derived cell that the form leaves empty is not sent, so the service works it out. */
function rowOf(about, cells) {
  const pairs = about.features.flatMap((feature) => feature.columns.map((name) => [name, cells[name], feature]));
  const read = (cell, { kind, unit }) => (kind === "number" && typeof cell === "string" && !Number.isNaN(typedAmount(cell, unit)) ? typedAmount(cell, unit) : cell);
  const given = pairs.filter(([, cell, feature]) => cell !== "" || !feature.inputs.length);
  return Object.fromEntries(given.map(([name, cell, feature]) => [name, isBlank(cell) ? null : read(cell, feature)]));
}

/** The columns that are worked out from a feature, directly or through others. */
const following = (about, feature) =>
  about.features.filter((one) => one.inputs.includes(feature.name)).flatMap((one) => [...one.columns, ...following(about, one)]);

function Detail({ feature, place, cells, person, problem, set }) {
  const [first] = feature.columns;
  const fill = (values) => set(Object.fromEntries(feature.columns.map((name, at) => [name, values[at] ?? ""])));
  if (!feature.choices) {
    const unit = feature.unit && (feature.unit.is_share ? "as a share: 0.35 is 35%" : `${feature.unit.before}${feature.unit.after}`.trim());
    const hints = [feature.formula && `Equal to ${feature.formula}`, feature.special.length && `Codes: ${feature.special.join(", ")}`];
    return html`<${Field} id="detail-${place}" label=${capital(feature.label) + (unit ? ` (${unit})` : "")} hint=${hints.filter(Boolean).join(". ")} problem=${problem}
      control=${(own) => html`<input ...${own} autocomplete="off" value=${cells[first] ?? ""} placeholder=${feature.inputs.length ? person?.[first] ?? "Worked out" : ""} onInput=${(event) => fill([event.target.value])} />`} />`;
  }
  const chosen = feature.choices.indexOf(choiceIn(feature, cells));
  const isOther = chosen < 0 && feature.columns.some((name) => !isBlank(cells[name]));
  return html`<${Field} id="detail-${place}" label=${capital(feature.label)} problem=${problem}
    control=${(own) => html`<select ...${own} value=${isOther ? "other" : chosen} onChange=${(event) => fill(feature.choices[event.target.value]?.cells ?? [])}>
      <option value="-1">${feature.inputs.length ? "Worked out" : "Not known"}</option>
      ${isOther && html`<option value="other">${feature.columns.map((name) => cells[name]).join(", ")}</option>`}
      ${feature.choices.map((one, at) => html`<option value=${at}>${one.label}</option>`)}
    </select>`} />`;
}

function Details({ about, current, person, problems, update }) {
  const form = useRef(), typed = formOf(about, current.typed);
  // On a phone the answer would otherwise begin several screens down.
  const [isOpen, setOpen] = useState(() => !current.sent || matchMedia("(min-width: 56rem)").matches);
  useEffect(() => {
    if (!Object.keys(problems ?? {}).length) return;
    form.current.parentElement.open = true;
    form.current.querySelector("[aria-invalid=true]")?.focus();
  }, [problems]);
  const submit = (event) => {
    event.preventDefault();
    update((last) => ({ sent: formOf(about, last.typed), flaw: "", plan: 0 }));
  };
  const problemOf = (feature) => feature.columns.map((name) => typed[name] === current.sent?.[name] && problems?.[name]).find((one) => typeof one === "string");
  return html`<details class="card details" open=${isOpen} onToggle=${(event) => setOpen(event.target.open)}>
    <summary><h2>Details</h2></summary>
    <form ref=${form} onSubmit=${submit}>
      <div class="fields">
        ${about.features.map((feature, place) => html`<${Detail} ...${{ feature, place, person }} cells=${typed} problem=${problemOf(feature)}
          set=${(cells) => update((last) => ({ typed: { ...last.typed, ...cells, ...Object.fromEntries(following(about, feature).map((name) => [name, ""])) } }))} />`)}
      </div>
      <button class="primary">Assess</button> <small>Leave blank what is not known.</small>
    </form>
  </details>`;
}

function Gauge({ about, value, cutoff }) {
  const [low, high] = cutoff, known = [value, low, high].filter((one) => one !== null);
  const spare = (Math.max(...known) - Math.min(...known) || Math.abs(value) || 1) / 2;
  const [start, end] = about.is_probability ? [0, 1] : [Math.min(...known) - spare, Math.max(...known) + spare];
  const at = (one) => `${(100 * (one - start)) / (end - start)}%`;
  const stated = (one) => amount(one, { is_share: about.is_probability, after: about.is_probability ? "%" : "" });
  const needs = low === null ? `at most ${stated(high)}` : high === null ? `at least ${stated(low)}` : `from ${stated(low)} to ${stated(high)}`;
  return html`<div class="gauge" aria-hidden="true">
      <span class="enough" style=${{ left: at(low ?? start), right: `calc(100% - ${at(high ?? end)})` }}></span>
      <span class="mark" style=${{ left: at(value) }}></span>
    </div>
    <p>The score is <b>${score(value, about, cutoff)}</b>. A yes needs ${needs}.</p>`;
}

function Answer({ about, result }) {
  const isYes = result.status === "accepted", name = about.outcome[isYes ? "yes" : "no"];
  return html`<section class="card answer" aria-labelledby="answer">
    <div class="stack">
      <h2 id="answer">The answer is <span class=${isYes ? "yes" : "no"}>${name ?? (isYes ? "yes" : "no")}</span></h2>
      ${result.cutoff.some((end) => end !== null) && html`<${Gauge} about=${about} value=${result.score_before} cutoff=${result.cutoff} />`}
      ${isYes && html`<p>Nothing has to change.</p>`}
    </div>
    ${result.reasons.length > 0 && html`<div class="stack">
      <h3>Main reasons</h3>
      <ol>${result.reasons.map((one) => html`<li>${one.text}
        ${one.shortfall === null && html` <span class="tag warn">Policy not met</span>`}
        ${!one.changeable && html` <span class="tag">Not open to change</span>`}</li>`)}</ol>
    </div>`}
  </section>`;
}

export function Case({ about, current, setCurrent }) {
  const update = (change) => setCurrent((last) => ({ ...last, ...(typeof change === "function" ? change(last) : change) }));
  const checked = useResult("check", current.sent && { rows: [rowOf(about, current.sent)] });
  const person = checked.result?.cells;
  const typed = formOf(about, current.typed);
  const isEdited = current.sent && about.columns.some((name) => String(typed[name] ?? "") !== String(current.sent[name] ?? ""));
  const limits = current.limits.at(-1);
  const setLimits = (next) => update((last) => ({ limits: [...last.limits, next], plan: 0 }));
  // The reasons do not hang on the limits. The best plan comes first, since alternatives take several times as long.
  const reasons = about.has_reasons ? N_REASONS : 0, rules = rulesOf(about, limits);
  const asked = person && { rows: [person], rules, reasons: 0, locale: about.locales[0] };
  const first = useResult("letters", person && { ...asked, rules: null, reasons });
  const answer = first.result?.status === "invalid_input" ? null : first.result, isRefused = answer && answer.status !== "accepted";
  const limited = useResult("letters", isRefused && rules ? asked : null), best = isRefused && rules ? limited : first;
  const all = useResult("letters", best.result?.status === "found" ? { ...asked, n_plans: N_PLANS } : null);
  const result = all.result ?? best.result;
  const shown = useRef({});
  if (result) shown.current = { person, result };
  const standing = result ?? (shown.current.person === person ? shown.current.result : null);
  const isWaiting = checked.isWaiting || best.isWaiting;
  const plan = current.plan < (standing?.parts?.plans.length ?? 0) ? current.plan : 0;
  const news = isWaiting ? "Working it out…" : all.isWaiting ? "Looking for other plans…" : "";
  const summary = !result || !answer ? "" : result.status === "found" ? `The answer is no. Plans found: ${result.parts.plans.length}.` : result.status === "accepted" ? "The answer is yes." : "There is no plan.";
  return html`
    <div class="heading">
      <h1>${current.title}</h1>
      <p role="status">${news ? html`<span class="working">${news}</span>` : html`<span class="unseen">${summary}</span>`}</p>
      ${Object.keys(current.typed).length > 0 && html`<button onClick=${() => confirm("Clear this case, and start a new one?") && setCurrent({ ...NEW_CASE, turn: current.turn + 1 })}>New case</button>`}
    </div>
    <div class="case">
      <${Details} ...${{ about, current, update }} person=${isEdited ? null : person} problems=${checked.result?.problems} />
      <div class="results">
        <${Problem} text=${current.flaw && `This case could not be read from the file. ${current.flaw} Check every detail, and then press Assess.`} />
        ${!current.sent && !current.flaw && html`<p class="card quiet">Fill in the details and press Assess, or <a href="#cases">open a file of cases</a>.</p>`}
        <${Problem} text=${checked.error} retry=${checked.retry} />
        <${Problem} text=${checked.result && !person && "Some details cannot be read. They are marked in the form."} />
        <${Problem} text=${first.result && !answer && `This case could not be assessed. ${first.result.reason}`} />
        <${Problem} text=${best.error ?? all.error} retry=${best.error ? best.retry : all.retry} />
        ${isEdited && html`<p class="notice">The details have changed. Press Assess to bring this up to date.</p>`}
        ${answer && html`<${Answer} about=${about} result=${answer} />`}
        ${isRefused && standing && !best.error && html`<section class="card" aria-labelledby="plans" aria-busy=${!result}>
          ${standing.status === "found"
            ? html`<${Plans} ...${{ about, limits, setLimits, plan }} result=${standing} isStale=${!result} choose=${(own) => update({ plan: own })} />`
            : html`<${NoPlan} ...${{ about, asked }} result=${standing} isStale=${!result} />`}
        </section>`}
      </div>
      ${person && (isRefused || current.limits.length > 1) && html`<${Limits} ...${{ about, limits, setLimits }}
        undo=${current.limits.length > 1 && (() => update((last) => ({ limits: last.limits.slice(0, -1), plan: 0 })))} />`}
      <div class="further">
        ${answer && html`
          <${WhatIf} ...${{ about, person, rules }} cutoff=${answer.cutoff} changes=${current.changes} setChanges=${(changes) => update({ changes })} />
          <${Letter} about=${about} asked=${result && !all.isWaiting && !isEdited ? { ...asked, reasons, n_plans: all.result ? N_PLANS : 1, plan } : null}
            locale=${current.locale} setLocale=${(locale) => update({ locale })} />`}
      </div>
    </div>`;
}
