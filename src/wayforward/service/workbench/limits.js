// What the person says that they can and cannot do, and the rules for one request that follow from it.
import { useEffect, useRef, useState } from "./vendor/hooks.js";
import { amount, capital, count, Field, html, isBlank, typedNumber } from "./words.js";

/** `most` has pairs of a column and how far it may move. */
export const NO_LIMITS = { closed: [], hard: [], most: [], money: null, months: null };
const HARD = 3, MONTHS_OFFERED = 36, PAUSE_MS = 500;

export const leversIn = (about) => [...about.actions, ...about.features].filter((one) => one.actionable);

export function withLever(limits, lever, how) {
  const list = (key) => [...limits[key].filter((name) => name !== lever), ...(key === how ? [lever] : [])];
  return { ...limits, closed: list("closed"), hard: list("hard") };
}

/** For a plan that was made under other limits, until the new ones come. */
export const keeps = (plan, limits) =>
  !plan.steps.some((step) => limits.closed.includes(step.lever)) && plan.months <= (limits.months ?? Infinity) && plan.spent <= (limits.money ?? Infinity);

/** A number past the lender's own would be refused, so the lender's stands in its place. */
export function rulesOf(about, limits) {
  const within = (own, fitted) => (typeof fitted === "number" ? Math.min(own, Math.abs(fitted)) : own);
  const levers = leversIn(about), rules = {};
  const most = limits.most.filter(([name]) => levers.some((one) => one.name === name));
  if (limits.closed.length) rules.actionable = levers.map((one) => one.name).filter((name) => !limits.closed.includes(name));
  if (limits.hard.length) rules.costs = Object.fromEntries(levers.filter((one) => limits.hard.includes(one.name)).map((one) => [one.name, HARD * one.weight]));
  if (limits.money !== null && about.has_money) rules.max_money = within(limits.money, about.rules.max_money);
  if (limits.months !== null && about.has_time) rules.max_months = within(limits.months, about.rules.max_months);
  if (most.length) {
    const sides = (name, size) => [-1, 1].map((way, side) => way * within(size, about.rules.max_change?.[name]?.[side]));
    rules.max_change = Object.fromEntries(most.map(([name, size]) => [name, sides(name, size)]));
  }
  return Object.keys(rules).length ? rules : null;
}

/** It takes effect after a pause in the typing, or on leaving it. */
function Size({ id, label, hint, value, set }) {
  const [text, setText] = useState(null);
  const size = isBlank(text) ? null : typedNumber(text), isSound = size === null || size >= 0;
  const commit = useRef(); // The pause may end after other limits were set.
  commit.current = () => text !== null && isSound && size !== value && set(size);
  useEffect(() => {
    const timer = setTimeout(() => commit.current(), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  useEffect(() => void (size !== value && setText(null)), [value]);
  return html`<${Field} ...${{ id, label, hint }} problem=${!isSound && "Type a number from 0 up, such as 2000."}
    control=${(own) => html`<input ...${own} inputmode="decimal" autocomplete="off" placeholder="Any" value=${text ?? value ?? ""}
      onInput=${(event) => setText(event.target.value)} onChange=${() => commit.current()} />`} />`;
}

function monthAhead(months) {
  const today = new Date();
  return new Date(today.getFullYear(), today.getMonth() + months).toLocaleDateString("en", { month: "long", year: "numeric" });
}

function Lever({ lever, place, limits, setLimits }) {
  const how = ["closed", "hard"].find((key) => limits[key].includes(lever.name)) ?? "open";
  const others = limits.most.filter(([name]) => name !== lever.name);
  return html`<div class="lever">
    <${Field} id="lever-${place}" label=${capital(lever.label)}
      control=${(own) => html`<select ...${own} class=${how} value=${how} onChange=${(event) => setLimits(withLever(limits, lever.name, event.target.value))}>
        <option value="open">I can do this</option><option value="hard">It’s hard for me</option><option value="closed">I can’t do this</option>
      </select>`} />
    ${lever.kind === "number" && how !== "closed" && html`<${Size} id="most-${place}" label=${html`<span class="unseen">${capital(lever.label)}: </span>by at most`}
      value=${limits.most.find(([name]) => name === lever.name)?.[1] ?? null}
      set=${(size) => setLimits({ ...limits, most: size === null ? others : [...others, [lever.name, size]] })} />`}
  </div>`;
}

export function Limits({ about, limits, setLimits, undo }) {
  const { max_money: money, max_months: months } = about.rules, sign = about.money_unit?.before;
  const offered = Array.from({ length: 1 + Math.floor(typeof months === "number" ? months : MONTHS_OFFERED) }, (_, at) => at);
  const isClear = JSON.stringify(limits) === JSON.stringify(NO_LIMITS);
  return html`<section class="card limits" aria-labelledby="limits">
    <div class="heading">
      <h2 id="limits">Talk it through</h2>
      <button aria-disabled=${!undo} onClick=${() => undo && undo()}>Undo</button>
      <button aria-disabled=${isClear} onClick=${() => isClear || setLimits(NO_LIMITS)}>Clear all</button>
    </div>
    <p class="quiet">The plans follow what the person tells you. The lender’s own rules always still apply.</p>
    <div class="levers">
      ${about.has_money && html`<${Size} id="money" label="I have at most${sign ? ` (${sign})` : ""}" value=${limits.money}
        hint=${typeof money === "number" && `The lender allows ${amount(money, about.money_unit)}.`} set=${(size) => setLimits({ ...limits, money: size })} />`}
      ${about.has_time && html`<${Field} id="months" label="I need it by"
        control=${(own) => html`<select ...${own} value=${limits.months ?? ""} onChange=${({ target }) => setLimits({ ...limits, months: target.value === "" ? null : Number(target.value) })}>
          <option value="">Any time</option>
          ${offered.map((ahead) => html`<option value=${ahead}>${ahead ? `${monthAhead(ahead)} (${count(ahead, "month")})` : "Now"}</option>`)}
        </select>`} />`}
      ${leversIn(about).map((lever, place) => html`<${Lever} ...${{ lever, place, limits, setLimits }} />`)}
    </div>
  </section>`;
}
