// All the cases of a file together. Long work goes a part at a time, so that it shows progress and can stop.
import { useEffect, useMemo, useRef, useState } from "./vendor/hooks.js";
import { cellsOf, groupings, idColumn, labelOf } from "./cases.js";
import { call, keep, recall, useKept, useResult } from "./service.js";
import { capital, count, Field, html, percent, Problem, save, STATUSES, Table } from "./words.js";

const NOTHING = { outcomes: [], blockers: null, levers: null };
const FIRST_PART = 25, PART_MS = 4000, WORK_A_ROW = 10;

const rowsWith = (outcomes, ...statuses) => [...outcomes.keys()].filter((row) => statuses.includes(outcomes[row].status));

/** It lives above the screens, so that the work goes on while the officer looks at a case. */
export function usePortfolio(about, file) {
  const [held, setKnown] = useState(() => (file ? recall("portfolio", NOTHING) : NOTHING));
  const known = held.run === about.run ? held : { ...NOTHING, run: about.run }; // A restart may have brought other rules.
  const [job, setJob] = useState({});
  const stop = useRef();
  const mostRows = () => {
    const { max_rows: rows, max_work: work, max_body_bytes: bytes } = about.limits;
    const longest = file.rows.reduce((most, row) => Math.max(most, JSON.stringify(row).length), 0);
    return Math.max(1, Math.floor(Math.min(rows, work / WORK_A_ROW, bytes / (2 * (longest + JSON.stringify(about.columns).length)))));
  };
  const bodyOf = (rows) => ({ rows: rows.map((row) => cellsOf(about, file, row)) });

  async function run(name, total, work) {
    stop.current?.abort();
    const { signal } = (stop.current = new AbortController());
    let latest = known, done = 0;
    const learn = (change) => (signal.throwIfAborted(), setKnown((latest = { ...latest, ...change(latest) })));
    const inParts = async (rows, ask) => {
      for (let size = FIRST_PART, most = mostRows(); done < rows.length; ) {
        const part = rows.slice(done, done + Math.min(size, most)), started = performance.now();
        await ask(part);
        size = performance.now() - started < PART_MS ? 2 * part.length : part.length;
        setJob({ name, total, done: (done += part.length) });
      }
    };
    setJob({ name, total, done });
    try {
      await work({ signal, learn, inParts });
      setJob({});
    } catch (error) {
      if (!signal.aborted) setJob({ failed: name, problem: error.message });
    }
    if (signal.reason !== "closed") keep("portfolio", latest);
  }

  const assess = () => {
    const rows = [...file.rows.keys()].slice(known.outcomes.length);
    return run("assess", rows.length, ({ signal, learn, inParts }) => inParts(rows, async (part) => {
      const { results } = await call("explain", { ...bodyOf(part), reasons: about.has_reasons ? 4 : 0 }, signal);
      const own = results.map(({ status, reason, cost, money, months, chance, plan, reasons }, at) =>
        file.problems[part[at]] ? { status: "invalid_input", reason: file.problems[part[at]], cost: null, reasons: [] }
          : { status, reason: status === "found" || status === "accepted" ? "" : reason, cost, money, months, chance, plan, reasons: reasons.map((one) => one.text) });
      learn(({ outcomes }) => ({ outcomes: [...outcomes, ...own] }));
    }));
  };
  const findBlockers = () => {
    const rows = rowsWith(known.outcomes, "impossible", "not_found"), sums = new Map();
    return run("blockers", rows.length, async ({ signal, learn, inParts }) => {
      await inParts(rows, async (part) => {
        for (const { text, freed } of (await call("blockers", bodyOf(part), signal)).results) sums.set(text, (sums.get(text) ?? 0) + freed);
      });
      learn(() => ({ blockers: [...sums].filter(([, freed]) => freed).sort((one, other) => other[1] - one[1]) }));
    });
  };
  const findLevers = () => {
    const refused = rowsWith(known.outcomes, "found", "impossible", "not_found"), size = Math.min(refused.length, mostRows());
    const rows = Array.from({ length: size }, (_, at) => refused[Math.floor((at * refused.length) / size)]);
    return run("levers", 0, async ({ signal, learn }) => {
      const { results } = await call("levers", bodyOf(rows), signal);
      learn(() => ({ levers: { results, size, isSample: size < refused.length } }));
    });
  };
  const cancel = (why) => (stop.current?.abort(why), setJob({}));
  const clear = () => (cancel("closed"), setKnown(NOTHING), keep("portfolio", NOTHING));
  useEffect(() => () => cancel("closed"), [about.run]);
  return { ...known, job, assess, findBlockers, findLevers, cancel, clear };
}

/** One button starts the work and cancels it, so that the keyboard's place is never lost. */
function Job({ portfolio: { job, cancel }, name, start, label, isDone }) {
  const isRunning = job.name === name;
  return html`<div class="job">
    ${!isDone && html`<button class=${isRunning ? "" : "primary"} onClick=${() => (isRunning ? cancel() : start())}>${isRunning ? "Cancel" : label}</button>`}
    ${isRunning && html`<progress aria-label="Progress" ...${job.total ? { max: job.total, value: job.done } : {}}></progress>`}
    <span role="status">${isRunning ? (job.total ? `${job.done.toLocaleString("en")} of ${count(job.total, "case")}` : "Working…") : isDone && html`<span class="unseen">Done.</span>`}</span>
  </div>
  <${Problem} text=${job.failed === name && job.problem} />`;
}

/** A spreadsheet shows what follows an apostrophe, and never runs it. */
function csvCell(cell) {
  if (typeof cell !== "string") return String(cell ?? "");
  return `"${(/^\s*[-+=@＝＋－＠]|^[\t\r]/.test(cell) ? `'${cell}` : cell).replaceAll('"', '""')}"`;
}

function download(about, file, outcomes) {
  const id = idColumn(about, file);
  const lines = outcomes.map((one, row) => [id < 0 ? row + 1 : file.rows[row][id], STATUSES[one.status], one.reasons.join("; "), one.plan, one.money, one.months, one.chance, one.reason]);
  const head = [id < 0 ? "case" : file.columns[id], "answer", "reasons", "plan", "money", "months", "chance", "why no plan"];
  save("plans.csv", `\ufeff${[head, ...lines].map((line) => `${line.map(csvCell).join(",")}\r\n`).join("")}`, "text/csv;charset=utf-8");
}

function Groups({ about, file, outcomes }) {
  const [name, setName] = useKept("groups", "");
  const columns = useMemo(() => groupings(file), [file]), column = columns.find((one) => one.name === name);
  const body = useMemo(() => column && {
    groups: file.rows.map((row) => row[column.at]),
    statuses: outcomes.map((one) => one.status),
    costs: outcomes.map((one) => one.cost && Number(one.cost.toPrecision(6))),
  }, [column, outcomes]);
  const { result, error, retry } = useResult("audit", body);
  return html`<section class="card" aria-labelledby="groups">
    <h2 id="groups">Do groups fare alike?</h2>
    <div class="change"><${Field} id="group" label="Compare by" control=${(own) => html`<select ...${own} value=${column?.name ?? ""} onChange=${({ target }) => setName(target.value)}>
      <option value="">Choose…</option>${columns.map((one) => html`<option value=${one.name}>${labelOf(about, one.name)}</option>`)}</select>`} /></div>
    <${Problem} text=${error} retry=${retry} />
    <div role="status">${result && html`<ul>${result.findings.map((text) => html`<li>${text}</li>`)}</ul>`}</div>
    ${result && html`<${Table} label="Groups" head=${["Group", "Cases", "Refused", "Of those, with a plan", "Effort of a plan"]}>
        ${result.groups.map((one) => html`<tr><th scope="row">${one.group}</th><td>${one.rows.toLocaleString("en")}</td><td>${percent(one.rejected)}</td><td>${percent(one.with_plan)}</td><td>${one.cost?.toFixed(2) ?? "–"}</td></tr>`)}
      <//>
      <small>Effort, or cost, is on the lender’s own scale. A gap does not show its cause.</small>`}
  </section>`;
}

export function Portfolio({ about, file, portfolio }) {
  if (!file) return html`<div class="heading"><h1>Portfolio</h1></div><p class="card quiet">First <a href="#cases">open a file of cases</a>.</p>`;
  const { outcomes, blockers, levers } = portfolio, isDone = outcomes.length === file.rows.length;
  const tally = (...statuses) => rowsWith(outcomes, ...statuses).length, stuck = tally("impossible", "not_found");
  return html`<div class="heading"><h1>Portfolio: ${file.name}</h1>
      ${isDone && html`<button onClick=${() => download(about, file, outcomes)}>Download all plans</button>`}</div>
    <section class="card" aria-labelledby="who">
      <h2 id="who">Who has a way to a yes?</h2>
      <${Job} ...${{ portfolio, isDone }} name="assess" start=${portfolio.assess} label=${outcomes.length ? "Go on with the rest" : `Assess ${count(file.rows.length, "case")}`} />
      ${outcomes.length > 0 && html`<dl class="tiles">${Object.entries(STATUSES).map(([status, label]) => tally(status) > 0 && html`<div class=${status}><dt>${label}</dt><dd>${tally(status).toLocaleString("en")}</dd></div>`)}</dl>`}
      ${outcomes.length > 0 && !isDone && html`<small>So far, ${outcomes.length.toLocaleString("en")} of ${count(file.rows.length, "case")}.</small>`}
    </section>
    ${isDone && html`<div class="pair">
      <section class="card" aria-labelledby="blockers">
        <h2 id="blockers">What leaves people with no plan?</h2>
        ${stuck ? html`<${Job} portfolio=${portfolio} name="blockers" start=${portfolio.findBlockers} label="Try lifting each limit" isDone=${Boolean(blockers)} />` : html`<p>Everyone who was refused has a plan.</p>`}
        ${blockers && (blockers.length ? html`<${Table} label="Limits" head=${["If this were lifted", `Of ${stuck.toLocaleString("en")}, would get a plan`]}>
          ${blockers.map(([text, freed]) => html`<tr><th scope="row">${capital(text)}</th><td>${freed.toLocaleString("en")}</td></tr>`)}<//>` : html`<p>Lifting any one limit would help nobody.</p>`)}
      </section>
      <section class="card" aria-labelledby="levers">
        <h2 id="levers">Which changes would help the most people?</h2>
        <${Job} portfolio=${portfolio} name="levers" start=${portfolio.findLevers} label="Find shared changes" isDone=${Boolean(levers)} />
        ${levers && (levers.results.length ? html`<${Table} label="Shared changes" head=${["Change", `Of ${levers.size.toLocaleString("en")}, would get a yes`]}>
          ${levers.results.map((one) => html`<tr><th scope="row">${one.text}</th><td>${one.covered.toLocaleString("en")}</td></tr>`)}<//>
          <small>Each person counts once.${levers.isSample && " This is an even sample of those who were refused."}</small>` : html`<p>No single change is enough for anybody.</p>`)}
      </section>
    </div>
    <${Groups} ...${{ about, file, outcomes }} />`}`;
}
