// The plans side by side, or what stands in the way of one.
import { useState } from "./vendor/hooks.js";
import { keeps, withLever } from "./limits.js";
import { useResult } from "./service.js";
import { capital, count, html, Problem, score } from "./words.js";

const chance = (share) => (share > 0.975 ? "Over 95%" : `About ${Math.floor(100 * share + 1e-9)}%`);

function Steps({ plan, span, controls }) {
  return html`<ol class="steps">${plan.steps.map((step) => html`<li>
    ${step.when && html`<span class="when">${step.when.replace(/\s?:$/, "")}</span>`}
    ${span > 0 && html`<span class="track" aria-hidden="true"><span style=${{ left: `${(96 * step.month) / span}%`, width: `${4 + (96 * step.months) / span}%` }}></span></span>`}
    <b>${step.text}</b>
    ${step.notes.length > 0 && html`<span class="range">${step.notes.join(" ")}</span>`}
    ${step.effects.length > 0 && html`<small>${step.effects.join(" ")}</small>`}
    ${controls?.(step)}
  </li>`)}</ol>`;
}

export function Plans({ about, result, plan, choose, limits, setLimits, isStale }) {
  const plans = result.parts.plans, span = Math.max(...plans.map((one) => one.months));
  const mark = (lever, how) => {
    setLimits(withLever(limits, lever, how));
    document.getElementById("plans").focus({ preventScroll: true }); // The button is about to go.
  };
  const controls = (step) => html`<span class="asides">
    <button class="link" aria-label="Can’t do this: ${step.text}" onClick=${() => mark(step.lever, "closed")}>Can’t do this</button>
    ${!limits.hard.includes(step.lever) && html`<button class="link" aria-label="It’s hard: ${step.text}" onClick=${() => mark(step.lever, "hard")}>It’s hard</button>`}
  </span>`;
  return html`<h2 id="plans" tabindex="-1">Ways to a yes</h2>
    <div class="plans ${isStale ? "stale" : ""}" role="radiogroup" aria-labelledby="plans">
      ${plans.map((one, rank) => (!isStale || keeps(one, limits)) && html`<div key=${rank} class="plan ${rank === plan ? "chosen" : ""}">
        <label class="title"><input type="radio" name="plan" checked=${rank === plan} onChange=${() => choose(rank)} /> Plan ${rank + 1}
          ${rank === 0 && html` <span class="tag good">${result.optimal ? "Least effort possible" : "Least effort found"}</span>`}</label>
        <${Steps} plan=${one} ...${{ span, controls }} />
        <dl class="figures">
          ${about.has_money && html`<div><dt>Money</dt><dd>${one.money || "None"}</dd></div>`}
          ${about.has_time && html`<div><dt>Time</dt><dd>${one.months ? count(one.months, "month") : "At once"}</dd></div>`}
          ${one.chance !== null && html`<div><dt>Chance</dt><dd>${chance(one.chance)}</dd></div>`}
        </dl>
      </div>`)}
    </div>
    ${isStale && html`<p class="quiet">Finding plans for the new limits…</p>`}
    <small>Each plan was checked against the assessment as it is today. None is a promise.
      ${plans[0].chance !== null && " The chance is an estimate, which takes each step to work for this person as it does for others."}</small>`;
}

function Blockers({ asked }) {
  const { result, error, retry, isWaiting } = useResult("blockers", { rows: asked.rows, rules: asked.rules });
  if (isWaiting) return html`<p class="working" role="status">Trying each limit on its own…</p>`;
  return error ? html`<${Problem} text=${error} retry=${retry} />`
    : html`<p role="status">${result?.freed ? `It would be enough to lift ${result.text}.` : "Lifting any one limit would not be enough."}</p>`;
}

export function NoPlan({ about, asked, result, isStale }) {
  const [triesEach, setTriesEach] = useState(false);
  const { closest, blocked_by: blockers } = result;
  return html`<div class="stack ${isStale ? "stale" : ""}">
    <h2 id="plans" tabindex="-1">${result.status === "impossible" ? "No plan is possible" : "No plan was found"}</h2>
    ${blockers.length > 0
      ? html`<h3>What stands in the way</h3>
          <p>There would be a plan without ${blockers.length > 1 ? "these limits, or perhaps only some of them" : "this limit"}:</p>
          <ul>${blockers.map((text) => html`<li>${capital(text)}</li>`)}</ul>`
      : html`<p>${closest?.is_unsafe ? "Some changes would give a yes, but not reliably enough to recommend." : "The changes that are open to this person do not seem to be enough."}</p>`}
    ${blockers.length !== 1 && (triesEach ? html`<${Blockers} asked=${asked} />` : html`<p><button onClick=${() => setTriesEach(true)}>Try lifting each limit on its own</button></p>`)}
    ${closest && html`<h3>The closest attempt</h3>
      <div class="plan">
        <p>${closest.is_unsafe ? "This gives a yes today, but it is too unsure to recommend." : `This is not enough. It brings the score to ${score(closest.score, about, result.cutoff)}, and the answer is still no.`}</p>
        <${Steps} plan=${closest} span=${closest.months} />
      </div>`}
  </div>`;
}
