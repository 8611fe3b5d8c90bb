// Changes of the officer's own choosing, and what they would do.
import { useResult } from "./service.js";
import { capital, Field, html, isBlank, Problem, score, shownValue, Table, typedAmount, typedNumber } from "./words.js";

const levelsOf = (lever) => lever.choices?.filter((one) => "level" in one);

/** A sign makes it a change, unless it could be the sign of the value itself. */
function valueOf(lever, text, person) {
  if (lever.has_amount === false) return true;
  if (isBlank(text)) return undefined;
  if (lever.choices) return levelsOf(lever)[text]?.level;
  if (!lever.kind) return typedNumber(text);
  if (/^\s*[-+].*%\s*$/.test(text)) return text;
  const value = typedAmount(text, lever.unit), own = person[lever.columns[0]];
  if (!text.includes("+") && !(value < 0 && lever.low >= 0)) return value;
  return typeof own === "number" ? Number((own + value).toPrecision(15)) : NaN;
}

function Change({ lever, place, text, person, set, remove }) {
  const label = lever.kind ? `${capital(lever.label)} becomes` : capital(lever.label);
  const control = lever.choices
    ? (own) => html`<select ...${own} value=${text} onChange=${(event) => set(event.target.value)}>
        <option value="">Choose…</option>${levelsOf(lever).map((one, at) => html`<option value=${at}>${one.label}</option>`)}
      </select>`
    : (own) => html`<input ...${own} autocomplete="off" value=${text} placeholder=${lever.kind ? "A value, +500 or -10%" : "An amount"} onInput=${(event) => set(event.target.value)} />`;
  return html`<div class="change">
    ${lever.has_amount === false ? html`<p>${label}</p>`
      : html`<${Field} id="change-${place}" ...${{ label, control }} problem=${Number.isNaN(valueOf(lever, text, person)) && (lever.kind ? "Type a value, or a change to a known one, such as +500 or -10%." : "Type a number.")} />`}
    <button class="link" aria-label="Remove ${lever.label}" onClick=${remove}>Remove</button>
  </div>`;
}

function Outcome({ about, person, result, cutoff }) {
  if (result.status === "invalid_input") return html`<${Problem} text=${result.reason} />`;
  const lines = about.features.map((one) => [one.label, shownValue(one, person), shownValue(one, result.after)]).filter(([, old, now]) => old !== now);
  const answer = result.accepted ? "yes" : "no";
  return html`<p>The answer would be <b class=${answer}>${about.outcome[answer] ?? answer}</b>.
      ${cutoff.some((end) => end !== null) && ` The score goes from ${score(result.score_before, about, cutoff)} to ${score(result.score_after, about, cutoff)}.`}</p>
    ${lines.length > 0 && html`<${Table} label="What would change" head=${["What", "Now", "Then"]}>
      ${lines.map(([label, old, now]) => html`<tr><th scope="row">${capital(label)}</th><td>${old}</td><td>${now}</td></tr>`)}
    <//>`}
    ${result.broken.length > 0 && html`<div class="notice"><b>This is against the rules:</b><ul>${result.broken.map((text) => html`<li>${text}</li>`)}</ul></div>`}
    ${result.notes.map((text) => html`<p><small>${text}</small></p>`)}`;
}

/** `changes` has pairs of a name and what was typed for it. */
export function WhatIf({ about, person, rules, cutoff, changes, setChanges }) {
  const levers = [...about.actions, ...about.features.filter((one) => one.kind !== "opaque")];
  const own = changes.map(([name, text]) => [levers.find((one) => one.name === name), text]).filter(([lever]) => lever);
  const values = own.map(([lever, text]) => [lever.name, valueOf(lever, text, person)]).filter(([, value]) => value !== undefined);
  const isReady = values.length > 0 && !values.some(([, value]) => Number.isNaN(value));
  const tried = useResult("simulate", isReady ? { rows: [person], changes: Object.fromEntries(values), rules } : null);
  const add = (event) => {
    event.preventDefault();
    const lever = levers[event.target.elements["lever"].value];
    if (lever) setChanges([...changes, [lever.name, ""]]);
    event.target.reset();
    setTimeout(() => document.getElementById(`change-${own.length}`)?.focus());
  };
  const options = (isAction) => levers.map((one, at) => !one.kind === isAction && !own.some(([lever]) => lever === one) && html`<option value=${at}>${capital(one.label)}</option>`);
  const remove = (lever) => {
    setChanges(changes.filter(([name]) => name !== lever.name));
    document.getElementById("try").focus();
  };
  return html`<section class="card" aria-labelledby="what-if">
    <h2 id="what-if">What if</h2>
    ${own.map(([lever, text], place) => html`<${Change} key=${lever.name} ...${{ lever, place, text, person }} remove=${() => remove(lever)}
      set=${(typed) => setChanges(changes.map(([name, last]) => [name, name === lever.name ? typed : last]))} />`)}
    <form class="change" onSubmit=${add}>
      <${Field} id="try" label="Try a change" control=${(tied) => html`<select ...${tied} name="lever">
        <option value="">Choose…</option>
        ${about.actions.length > 0 && html`<optgroup label="Take an action">${options(true)}</optgroup>`}
        <optgroup label="Change a detail">${options(false)}</optgroup>
      </select>`} />
      <button>Add</button>
    </form>
    <${Problem} text=${tried.error} />
    <div role="status" class="stack ${tried.isWaiting ? "stale" : ""}">
      ${isReady && !tried.error && tried.last && html`<${Outcome} ...${{ about, person, cutoff }} result=${tried.last} />`}
    </div>
  </section>`;
}
